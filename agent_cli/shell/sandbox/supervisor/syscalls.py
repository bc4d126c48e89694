"""The watched system calls: their numbers on each processor, and where their arguments stand."""

import os
import sys

# The kinds of call.
OPEN = 0
TRUNCATE = 1
CREATE = 2
REMOVE = 3
RENAME = 4
LINK = 5
MODE = 6
ATTRIBUTES = 7
CONNECT = 8
BIND = 9
SOCKET = 10
DESCRIBE = 11

# A path among the arguments: the place of its folder's descriptor, and of its name. Either may be
# missing.
Place = tuple[int | None, int | None]
_NAME: Place = (None, 0)
_AT: Place = (0, 1)
_DESCRIPTOR: Place = (0, None)


class Syscall:
    def __init__(
        self,
        kind: int,
        x86_64: int,
        aarch64: int | None,
        *paths: Place,
        flags: int | None = None,
        follows: bool = True,
    ) -> None:
        self.kind = kind
        self.numbers = {"x86_64": x86_64, "aarch64": aarch64}
        self.paths = paths
        self.flags = flags  # the argument that holds them
        self.follows = follows  # a link at the path's end, unless the flags say otherwise


SYSCALLS = {
    "open": Syscall(OPEN, 2, None, _NAME, flags=1),
    "creat": Syscall(OPEN, 85, None, _NAME),
    "openat": Syscall(OPEN, 257, 56, _AT, flags=2),
    "openat2": Syscall(OPEN, 437, 437, _AT),
    "truncate": Syscall(TRUNCATE, 76, 45, _NAME),
    "mkdir": Syscall(CREATE, 83, None, _NAME),
    "mkdirat": Syscall(CREATE, 258, 34, _AT),
    "mknod": Syscall(CREATE, 133, None, _NAME),
    "mknodat": Syscall(CREATE, 259, 33, _AT),
    "symlink": Syscall(CREATE, 88, None, (None, 1)),
    "symlinkat": Syscall(CREATE, 266, 36, (1, 2)),
    "rmdir": Syscall(REMOVE, 84, None, _NAME),
    "unlink": Syscall(REMOVE, 87, None, _NAME),
    "unlinkat": Syscall(REMOVE, 263, 35, _AT),
    "rename": Syscall(RENAME, 82, None, _NAME, (None, 1)),
    "renameat": Syscall(RENAME, 264, 38, _AT, (2, 3)),
    "renameat2": Syscall(RENAME, 316, 276, _AT, (2, 3)),
    "link": Syscall(LINK, 86, None, _NAME, (None, 1)),
    "linkat": Syscall(LINK, 265, 37, _AT, (2, 3), flags=4),
    "chmod": Syscall(MODE, 90, None, _NAME),
    "fchmodat": Syscall(MODE, 268, 53, _AT),
    "fchmodat2": Syscall(MODE, 452, 452, _AT, flags=3),
    "fchmod": Syscall(ATTRIBUTES, 91, 52, _DESCRIPTOR),
    "chown": Syscall(ATTRIBUTES, 92, None, _NAME),
    "fchown": Syscall(ATTRIBUTES, 93, 55, _DESCRIPTOR),
    "lchown": Syscall(ATTRIBUTES, 94, None, _NAME, follows=False),
    "fchownat": Syscall(ATTRIBUTES, 260, 54, _AT, flags=4),
    "utime": Syscall(ATTRIBUTES, 132, None, _NAME),
    "utimes": Syscall(ATTRIBUTES, 235, None, _NAME),
    "futimesat": Syscall(ATTRIBUTES, 261, None, _AT),
    "utimensat": Syscall(ATTRIBUTES, 280, 88, _AT, flags=3),
    "setxattr": Syscall(ATTRIBUTES, 188, 5, _NAME),
    "lsetxattr": Syscall(ATTRIBUTES, 189, 6, _NAME, follows=False),
    "fsetxattr": Syscall(ATTRIBUTES, 190, 7, _DESCRIPTOR),
    "setxattrat": Syscall(ATTRIBUTES, 463, 463, _AT, flags=2),
    "removexattr": Syscall(ATTRIBUTES, 197, 14, _NAME),
    "lremovexattr": Syscall(ATTRIBUTES, 198, 15, _NAME, follows=False),
    "fremovexattr": Syscall(ATTRIBUTES, 199, 16, _DESCRIPTOR),
    "removexattrat": Syscall(ATTRIBUTES, 466, 466, _AT, flags=2),
    "file_setattr": Syscall(ATTRIBUTES, 469, 469, _AT, flags=4),
    "connect": Syscall(CONNECT, 42, 203),
    "bind": Syscall(BIND, 49, 200),
    "socket": Syscall(SOCKET, 41, 198),
    "fstat": Syscall(DESCRIBE, 5, 80, _DESCRIPTOR),
    "newfstatat": Syscall(DESCRIBE, 262, 79, _AT),
}
AUDIT_NUMBERS = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
SECCOMP = {"x86_64": 317, "aarch64": 277}
IO_URING_SETUP = 425
# Stand-ins are opened under these numbers, so that only questions about them wait for the watcher.
STAND_IN_DESCRIPTORS = range(1008, 1024)


def by_number() -> dict[int, Syscall]:
    """Those that this processor has."""
    if sys.platform == "win32":  # the module is imported there, and so its types are checked
        return {}
    numbered = ((syscall.numbers[os.uname().machine], syscall) for syscall in SYSCALLS.values())
    return {number: syscall for number, syscall in numbered if number is not None}
