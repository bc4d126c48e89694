"""What a command may touch, said to bubblewrap, Landlock or Seatbelt."""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import ConfigError
from ...core.programs import find_program

CREDENTIALS = (
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".pypirc", ".npmrc",
    ".pgpass", ".my.cnf", ".env", ".vault-token", ".password-store", ".bash_history", ".zsh_history", ".aliyun",
    ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml", ".terraform.d",
    ".config/gh", ".config/gcloud", ".config/git/credentials", ".config/rclone", ".local/share/keyrings",
    ".cache/huggingface/token", ".codex", ".claude", ".mozilla", ".config/google-chrome", ".config/chromium",
    "Library/Keychains",
)  # fmt: skip
SEATBELT = "/usr/bin/sandbox-exec"
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/ptmx", "/dev/shm")


@dataclass
class Policy:
    root: Path
    temporary: Path
    writable: list[Path]
    read_only: list[Path]  # inside what is writable
    hidden: list[Path]
    network: bool


def credentials() -> list[Path]:
    return [Path(os.path.realpath(Path.home() / name)) for name in CREDENTIALS]


@dataclass(frozen=True)
class Sandbox:
    name: str = "off"
    program: str = ""

    @classmethod
    def find(cls, wanted: str, root: Path) -> "Sandbox":
        if (
            wanted in ("auto", "seatbelt")
            and sys.platform == "darwin"
            and _works([SEATBELT, "-p", "(version 1)(allow default)"])
        ):
            return cls("seatbelt", SEATBELT)
        if sys.platform == "linux":
            program = find_program("bwrap", root) if wanted in ("auto", "bubblewrap") else None
            if program and _works([program, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc"]):
                return cls("bubblewrap", program)
            from .supervisor import landlock_version

            if wanted in ("auto", "landlock") and landlock_version() >= 3:  # earlier ones let any file be truncated
                return cls("landlock")
        if wanted not in ("auto", "off"):
            raise ConfigError(
                'The sandbox {name} does not work here. Set sandbox = "auto" in config.toml.', name=wanted
            )
        return cls()

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        """The supervisor's arguments."""
        if self.name == "bubblewrap":
            return ["--", self.program, *_bubblewrap(policy), "--", *command]
        if self.name == "landlock":
            return [*_landlock(policy), "--", *command]
        if self.name == "seatbelt":
            return ["--", self.program, *_seatbelt(policy), *command]
        return ["--", *command]


def _works(wrapper: list[str]) -> bool:
    try:
        probe = subprocess.run(
            [*wrapper, "/bin/sh", "-c", ":"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return probe.returncode == 0


def _host_sockets() -> set[Path]:
    """The host's Unix sockets. A read-only mount does not keep anyone from connecting to them."""
    try:
        listing = os.fsdecode(Path("/proc/net/unix").read_bytes())
    except OSError:
        return set()
    named = {Path(os.path.realpath(path)) for path in set(re.findall(r"(?m)^\S+(?: +\S+){6} (/.*)$", listing))}
    return {path for path in named if os.path.exists(path) and path.is_socket()}


def _bubblewrap(policy: Policy) -> list[str]:
    arguments = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    if policy.network:
        arguments.append("--share-net")
    arguments += "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"
    arguments += "--bind", str(policy.temporary), "/tmp"
    # /tmp and /run are the command's own, so what it needs from the real ones is put back.
    needed = [policy.root, Path.home(), Path("/etc/resolv.conf"), *map(Path, [sys.prefix, *os.get_exec_path()])]
    kept = {Path("/run/current-system")}
    for path in (Path(os.path.realpath(path)) for path in needed):
        if path.parts[1:2] in (("tmp",), ("run",)):
            kept.add(Path(*path.parts[:3]) if path.parts[1] == "tmp" and len(path.parts) > 2 else path)
    for path in sorted(kept - {Path("/tmp")}):
        arguments += "--ro-bind-try", str(path), str(path)
    mounts = [*kept, *policy.writable]
    for flag, paths in (("--bind", [*policy.writable, policy.temporary]), ("--ro-bind-try", policy.read_only)):
        for path in paths:
            arguments += flag, str(path), str(path)
    covered: list[Path] = []
    for path in sorted({*policy.hidden, *_host_sockets()}):
        replaced = path.parts[1:2] in (("tmp",), ("run",), ("dev",)) and not any(map(path.is_relative_to, mounts))
        if os.path.exists(path) and not replaced and not any(map(path.is_relative_to, covered)):
            covered.append(path)
            empty_folder = ["--tmpfs", str(path), "--remount-ro", str(path)]
            arguments += empty_folder if path.is_dir() else ["--ro-bind", "/dev/null", str(path)]
    return [*arguments, "--chdir", str(policy.root)]


def _around(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """A folder in pieces that leave out what is hidden, because Landlock can only allow."""
    inside = [one for one in hidden if one.is_relative_to(path)]
    if not inside:
        yield path
    elif path not in inside:
        with contextlib.suppress(OSError):
            for child in list(path.iterdir()):
                yield from _around(child, [one for one in inside if one.parts[len(path.parts)] == child.name])


def _landlock(policy: Policy) -> list[str]:
    hidden = [path for path in policy.hidden if os.path.exists(path)]
    writable = [part for path in [*policy.writable, policy.temporary] for part in _around(path, hidden)]
    return [
        "landlock",
        *(["network"] if policy.network else []),
        *(f"read={path}" for path in _around(Path("/"), hidden)),
        *(f"write={path}" for path in [*writable, *_DEVICES]),
    ]


def _seatbelt(policy: Policy) -> list[str]:
    """The Seatbelt profile. Later rules win. Paths go in as parameters, so that none is read as a rule."""
    paths: list[Path] = []

    def rule(head: str, targets: list[Path]) -> str:
        first = len(paths)
        paths.extend(targets)
        return "".join(f'({head} (subpath (param "P{index}")))' for index in range(first, len(paths)))

    profile = "(version 1)(allow default)(deny file-write*)(deny network*)(deny appleevent-send)(deny lsopen)"
    profile += '(allow file-write* (regex #"^/dev/(null|zero|ptmx|fd/|dtracehelper)"))'
    profile += rule("allow file-write*", [*policy.writable, policy.temporary])
    profile += rule("allow network*", [policy.temporary])
    profile += rule("deny file-write*", policy.read_only) + rule("deny file-read* file-write*", policy.hidden)
    if policy.network:
        profile += (
            '(allow network* (local ip) (remote ip))(allow network-outbound (literal "/private/var/run/mDNSResponder"))'
        )
    return ["-p", profile, *(f"-DP{index}={path}" for index, path in enumerate(paths))]
