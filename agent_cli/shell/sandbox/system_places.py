"""What counts as the system, which every command can read."""

import contextlib
import functools
import os
import stat
import sys
from pathlib import Path

from .policy import Policy

_LINUX = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys",
    "/var/lib", "/var/cache", "/nix", "/gnu", "/snap", "/run/current-system", "/run/opengl-driver",
    "/home/linuxbrew/.linuxbrew",
    "/etc/resolv.conf",  # often a link to somewhere else
)  # fmt: skip
_MACOS = (
    "/usr", "/bin", "/sbin", "/etc", "/opt", "/nix", "/System", "/Library", "/Applications",
    "/var/db", "/var/select",
)  # fmt: skip
_KEYCHAINS = Path("/Library/Keychains")
_RUNNING_SERVICES = Path("/var/run")  # closed, but a granted socket is dialled by way of this link
_DEPTH_OF_PRIVATE_PARTS = {"/etc": 2, "/var/lib": 1, "/var/cache": 1, "/opt": 1}


def show_system(policy: Policy) -> None:
    for name in _MACOS if sys.platform == "darwin" else _LINUX:
        policy.show(Path(name))
    policy.follow(_RUNNING_SERVICES)
    for path in (_KEYCHAINS, *_only_for_root()):
        if path not in policy.places and not policy.root.is_relative_to(path):
            policy.close(path)


@functools.cache
def _only_for_root() -> list[Path]:
    """The parts of the system that only root can read, if this is root.

    The system is what any user can read. Root would also get /etc/shadow, the host's keys and their
    like.
    """
    if sys.platform != "linux" or os.geteuid() != 0:
        return []
    found = []
    for folder, depth in _DEPTH_OF_PRIVATE_PARTS.items():
        found += _private_parts(folder, depth)
    return found


def _private_parts(folder: str, depth: int) -> list[Path]:
    found = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            info = entry.stat(follow_symlinks=False)
            if not info.st_mode & stat.S_IROTH:
                if info.st_uid == 0 and info.st_size:
                    found.append(Path(entry.path))
            elif depth > 1 and stat.S_ISDIR(info.st_mode):
                found += _private_parts(entry.path, depth - 1)
    return found
