"""Learning from Linux's inotify which entries have changed, so that a large tree need not be read again.

The libraries for it deliver events some time later. Here, all that happened before a call must be in its answer.
"""

import contextlib
import ctypes
import os
import struct
import weakref
from pathlib import Path

_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200  # modify, attrib, close_write, moved from/to, create, delete
_ONLY_FOLDERS, _OVERFLOW, _GONE, _IS_FOLDER = 0x1000000, 0x4000, 0x8000, 0x40000000
_FLAGS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_CLOEXEC", 0)
_HEADER = struct.Struct("iIII")
# ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlay. On a shared file system, another machine's writes raise no event.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x01021994, 0x794C7630}


class Notifier:
    def __init__(self) -> None:
        """Raises OSError where there is no inotify."""
        # The rest of the user's watches are left to their editor and their dev server.
        self._most = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 4
        self._libc = ctypes.CDLL(None)
        self._queue: int = self._libc.inotify_init1(_FLAGS)
        if self._queue < 0:
            raise OSError
        weakref.finalize(self, os.close, self._queue)
        self._folders: dict[int, set[str]] = {}  # a folder that was moved has had several names

    def watch(self, path: str, folder: str) -> bool:
        """Starts to watch a folder, under a name of the caller's. False if it cannot be relied on."""
        raw, system = os.fsencode(path), (ctypes.c_ulong * 32)()
        if len(self._folders) >= self._most or self._libc.statfs(raw, system) or system[0] not in _LOCAL:
            return False
        number = self._libc.inotify_add_watch(self._queue, raw, _CHANGES | _ONLY_FOLDERS)
        if number >= 0:
            self._folders.setdefault(number, set()).add(folder)
        return bool(number >= 0)

    def take(self) -> tuple[dict[str, set[str]], set[str]]:
        """What changed since the last call: names by folder, and the folders to read anew with all below them."""
        data = b""
        with contextlib.suppress(BlockingIOError):
            while len(data) < 1 << 24:
                data += os.read(self._queue, 1 << 20)
            return {}, {""}  # something writes faster than this reads
        names: dict[str, set[str]] = {}
        anew, offset = set[str](), 0
        while offset < len(data):
            number, kind, _cookie, size = _HEADER.unpack_from(data, offset)
            offset += _HEADER.size + size
            name = os.fsdecode(data[offset - size : offset].rstrip(b"\0"))
            if kind & _OVERFLOW:
                anew.add("")
            for folder in self._folders.get(number, ()):
                if name:
                    names.setdefault(folder, set()).add(name)
                if not name or kind & _IS_FOLDER:
                    anew.add(f"{folder}{name}/" if name else folder)
            if kind & _GONE:
                self._folders.pop(number, None)
        return names, anew
