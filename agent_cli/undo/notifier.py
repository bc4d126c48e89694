"""Learning from Linux's inotify which entries have changed, to spare reading a large tree again."""

import ctypes
import os
import weakref
from pathlib import Path

# ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlay. On a shared file system, another machine's writes
# raise no event.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x01021994, 0x794C7630}


class Notifier:
    def __init__(self) -> None:
        """Raises OSError where there is no inotify."""
        # The rest of the user's watches are left to their editor and their dev server.
        self._most = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 4

        from inotify_simple import INotify, flags

        self._flags = flags
        self._changes = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
        self._changes |= flags.MOVED_FROM | flags.MOVED_TO | flags.CREATE | flags.DELETE
        self._libc = ctypes.CDLL(None)
        self._queue = INotify()
        weakref.finalize(self, self._queue.close)
        self._folders: dict[int, set[str]] = {}  # a folder that was moved has had several names

    def watch(self, path: str, folder: str) -> bool:
        """Starts to watch a folder, under the caller's name for it. False if that is unreliable."""
        if len(self._folders) >= self._most or not self._is_local(path):
            return False
        try:
            number = self._queue.add_watch(path, self._changes | self._flags.ONLYDIR)
        except OSError:
            return False
        self._folders.setdefault(number, set()).add(folder)
        return True

    def take(self) -> tuple[dict[str, set[str]], set[str]]:
        """What changed since the last call.

        That is the names by folder, and the folders to read anew with all below them.
        """
        names: dict[str, set[str]] = {}
        anew: set[str] = set()
        for event in self._queue.read(timeout=0):
            if event.mask & self._flags.Q_OVERFLOW:
                anew.add("")
            for folder in self._folders.get(event.wd, ()):
                if not event.name:
                    anew.add(folder)
                    continue
                names.setdefault(folder, set()).add(event.name)
                if event.mask & self._flags.ISDIR:
                    anew.add(f"{folder}{event.name}/")
            if event.mask & self._flags.IGNORED:
                self._folders.pop(event.wd, None)
        return names, anew

    def _is_local(self, path: str) -> bool:
        # A struct statfs, which starts with the file system's type.
        details = (ctypes.c_ulong * 32)()
        failed = self._libc.statfs(os.fsencode(path), details)
        return not failed and details[0] in _LOCAL
