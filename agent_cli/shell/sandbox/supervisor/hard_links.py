"""Giving a file bytes of its own before a write, if it shares them with a file outside.

The files that pnpm links from its store are an example.
"""

import errno
import os
import stat
import sys
import time

from .calls import Target

assert sys.platform == "linux"

_CLOCK_TICK_NS = 20_000_000


class HardLinks:
    def __init__(self, trees: list[str]) -> None:
        self._trees = trees
        self._names: dict[int, int] = {}  # how many each file has inside the trees, by its inode
        self._counted_at = 0

    def separate(self, target: Target) -> int:
        """Returns 0, or the error that the write must fail with."""
        info = target.info
        if not info or info.st_nlink < 2 or not stat.S_ISREG(info.st_mode):
            return 0
        if not any(target.path.startswith(f"{tree}/") for tree in self._trees):
            return 0
        if info.st_ctime_ns > self._counted_at - _CLOCK_TICK_NS:  # it may have got a name since
            self._count_names()
        if self._names.get(info.st_ino, 0) >= info.st_nlink:  # links within the project are meant
            return 0
        try:
            _replace_with_copy(target.path)
        except OSError as error:
            return error.errno or errno.EIO
        return 0

    def _count_names(self) -> None:
        self._counted_at = time.time_ns()
        self._names = {}
        folders = list(self._trees)
        while folders:
            try:
                with os.scandir(folders.pop()) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
                        else:
                            self._names[entry.inode()] = self._names.get(entry.inode(), 0) + 1
            except OSError:
                continue


def _replace_with_copy(path: str) -> None:
    """Puts a copy of a file in its place.

    This process has no sandbox, so it works in an open folder that it has seen to be the right one.
    """
    parent, name = os.path.split(path)
    folder = os.open(parent, os.O_PATH | os.O_DIRECTORY)
    draft = f".copy-{os.urandom(8).hex()}"
    try:
        if os.readlink(f"/proc/self/fd/{folder}") != parent:
            raise OSError(errno.EAGAIN, "the folder was swapped")
        reading = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        creating = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with (
            open(os.open(name, reading, dir_fd=folder), "rb") as source,
            open(os.open(draft, creating, 0o600, dir_fd=folder), "wb") as copy,
        ):
            try:
                _copy(source.fileno(), copy.fileno())
                os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                os.unlink(draft, dir_fd=folder)
                raise
    finally:
        os.close(folder)


def _copy(source: int, copy: int) -> None:
    info = os.fstat(source)
    while os.sendfile(copy, source, None, 1 << 30):
        pass
    if os.geteuid() == 0:
        os.fchown(copy, info.st_uid, info.st_gid)
    os.fchmod(copy, stat.S_IMODE(info.st_mode))
    os.utime(copy, ns=(info.st_atime_ns, info.st_mtime_ns))
