"""The first copy of a large tree: its files end to end in one plain file.

Hashing and compressing them would take most of the time, so a file moves into the journal only once it changes.
Until then its state is `p:MODE:OFFSET:SIZE:CRC`.
"""

import bisect
import contextlib
import itertools
import os
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from ..core.threads import stop_if_abandoned
from .saving import MAX_SMALL_BYTES
from .scan import Scan
from .states import MAX_FILE_BYTES, State, file_state, read_state
from .store import Records

MAX_BASELINE_BYTES = MAX_SMALL_BYTES
PACKED_FROM = 16 << 20  # bytes, where each file counts for a block more
_BATCH_BYTES = 1 << 20

States = dict[str, dict[str, State]]  # by folder and name


def write_pack(root: str, scan: Scan, target: Path, tick: Callable[[int, int], None]) -> States:
    """Copies the scan's files, the smallest first as far as there is room. Empty if a pack is not worth making."""
    sizes = sorted(size for files in scan.files.values() for _name, size, _mode in files)
    totals = list(itertools.accumulate(sizes, initial=0))
    fitting = min(
        bisect.bisect(totals, MAX_BASELINE_BYTES) - 1, bisect.bisect(sizes, MAX_FILE_BYTES)
    )
    needed = totals[fitting]
    if (
        not fitting
        or needed + 4096 * fitting < PACKED_FROM
        or shutil.disk_usage(target.parent).free < 2 * needed
    ):
        return {}
    largest = sizes[fitting - 1]
    ties = fitting - bisect.bisect_left(sizes, largest)  # the room may end among files of one size
    states: States = {}
    done = 0
    target.touch(0o600)
    with open(target, "wb") as file, ThreadPoolExecutor(1) as thread:
        packer = _Packer(file, thread, largest)
        for folder, files in scan.files.items():
            tick(done, len(sizes))
            found, done = states.setdefault(folder, {}), done + len(files)
            with _opened(root + folder) as (prefix, handle):
                for name, size, mode in files:
                    if size > largest or (size == largest and (ties := ties - 1) < 0):
                        found[name] = read_state(root + folder + name, limit=0)
                    elif place := packer.add(prefix + name, handle, size):
                        found[name] = f"p:{mode & 0o7777:o}:{place}"
        packer.flush().result()
    for folder in filter(None, scan.stamps):  # a folder's stamp is its mode
        parent, slash, name = folder[:-1].rpartition("/")
        states[parent + slash][name] = f"d:{(scan.stamps[parent + slash][name] or 0) & 0o7777:o}"
    return states


class _Packer:
    """Reads into one buffer while a second thread writes the other."""

    def __init__(self, file: BinaryIO, thread: ThreadPoolExecutor, largest: int) -> None:
        self._file, self._thread, self._writing = file, thread, thread.submit(file.write, b"")
        self._buffer, self._spare = (
            memoryview(bytearray(_BATCH_BYTES + largest + 1)) for _ in range(2)
        )
        self._filled = self._written = 0

    def add(self, name: str, folder: int | None, size: int) -> str | None:
        """Returns OFFSET:SIZE:CRC, or None if the file is not as the scan found it."""
        if self._filled > _BATCH_BYTES:
            self.flush()
        start = self._filled
        try:
            if _read_into(self._buffer[start : start + size + 1], name, folder) != size:
                return None
        except OSError:
            return None
        self._filled += size
        return f"{self._written + start}:{size}:{zlib.crc32(self._buffer[start : self._filled])}"

    def flush(self) -> Future[int]:
        stop_if_abandoned()
        self._writing.result()
        self._writing = self._thread.submit(self._file.write, self._buffer[: self._filled])
        self._buffer, self._spare = self._spare, self._buffer
        self._written, self._filled = self._written + self._filled, 0
        return self._writing


@contextlib.contextmanager
def _opened(folder: str) -> Iterator[tuple[str, int | None]]:
    """The quickest way to name a folder's files: a prefix, and a handle for `dir_fd`."""
    handle = None
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            handle = os.open(folder, os.O_RDONLY)
    try:
        yield ("", handle) if handle is not None else (folder, None)
    finally:
        if handle is not None:
            os.close(handle)


def _read_into(buffer: memoryview, name: str, folder: int | None) -> int:
    if sys.platform == "win32":
        with open(name, "rb", buffering=0) as file:
            return file.readinto(buffer)
    else:
        # It may have become a link or a pipe since the scan.
        handle = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            return os.readv(handle, (buffer,))
        finally:
            os.close(handle)


def unpack(pack: Path, state: str, records: Records) -> str:
    """Moves a packed file into the journal, and returns its ordinary state."""
    with contextlib.suppress(OSError, ValueError), open(pack, "rb") as file:
        _kind, mode, offset, size, check = state.split(":")
        file.seek(int(offset))
        content = file.read(int(size))
        if zlib.crc32(content) == int(check):
            records.keep(kept := file_state(content, int(mode, 8)), content)
            return kept
    return "x:damaged"
