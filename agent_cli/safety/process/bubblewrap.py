"""A policy as bubblewrap's arguments. A later mount covers an earlier one."""

import os
import re
import sys
from pathlib import Path

from .policy import Policy

TRIAL = ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc"]


def arguments(policy: Policy) -> list[str]:
    words = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    if policy.network or policy.namespaces:  # the host's network, or the conversation's, which was joined
        words.append("--share-net")
    words += "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"
    words += "--bind", str(policy.temporary), "/tmp"
    put_back = _needed_from_tmp_and_run(policy)
    words += _mounts("--ro-bind-try", put_back)
    for cache, layer in policy.layers.items():
        words += "--bind", str(layer), str(cache)
    words += _mounts("--ro-bind", [policy.root])
    words += _mounts("--bind", sorted({*policy.writable, policy.temporary, *_holders_of_the_program(policy)}))
    words += _mounts("--ro-bind-try", [*policy.git_data, *policy.program])
    words += _covers(policy, [*put_back, *policy.writable, *policy.layers])
    return [*words, "--chdir", str(policy.root)]


def _mounts(flag: str, paths: list[Path]) -> list[str]:
    return [word for path in paths for word in (flag, str(path), str(path))]


def _needed_from_tmp_and_run(policy: Policy) -> list[Path]:
    """/tmp and /run are the command's own, so what it needs from the real ones is put back."""
    needed = [policy.root, *policy.visible, Path.home(), "/etc/resolv.conf", sys.prefix, *os.get_exec_path()]
    kept = {Path("/run/current-system")}
    for path in (Path(os.path.realpath(str(path))) for path in needed):
        if path.parts[1:2] in (("tmp",), ("run",)):
            kept.add(Path(*path.parts[:3]) if path.parts[1] == "tmp" else path)
    return sorted(kept - {Path("/tmp")})


def _holders_of_the_program(policy: Policy) -> list[Path]:
    """The writable folders above the program. As mounts, they cannot be moved aside for a copy."""
    above = {folder for path in policy.program for folder in path.parents}
    return [folder for folder in above if any(map(folder.is_relative_to, policy.writable))]


def _covers(policy: Policy, mounted: list[Path]) -> list[str]:
    words: list[str] = []
    covered: list[Path] = []
    for path in sorted({*policy.hidden, *policy.stand_ins, *_host_sockets()}):
        replaced = path.parts[1:2] in (("tmp",), ("run",), ("dev",)) and not any(map(path.is_relative_to, mounted))
        if os.path.exists(path) and not replaced and not any(map(path.is_relative_to, covered)):
            if path.is_dir():
                covered.append(path)
                words += "--tmpfs", str(path)
            else:
                words += "--ro-bind", str(policy.stand_ins.get(path, "/dev/null")), str(path)
    words += _mounts("--bind", policy.caches) + _mounts("--ro-bind", list(policy.stand_ins.values()))
    return words + [word for path in covered for word in ("--remount-ro", str(path))]


def _host_sockets() -> set[Path]:
    """The host's Unix sockets. A read-only mount does not keep anyone from connecting to them."""
    try:
        listing = os.fsdecode(Path("/proc/net/unix").read_bytes())
    except OSError:
        return set()
    named = {Path(os.path.realpath(path)) for path in set(re.findall(r"(?m)^\S+(?: +\S+){6} (/.*)$", listing))}
    return {path for path in named if os.path.exists(path) and path.is_socket()}
