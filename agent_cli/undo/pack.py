"""The first copy of a large tree: its files end to end in one plain file.

Hashing and compressing them would take most of the time, so a file moves into the journal only
once it changes. Until then it has a `packed_state`.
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
from .states import (
    DAMAGED_COPY,
    MAX_FILE_BYTES,
    State,
    file_state,
    folder_state,
    packed_file,
    packed_state,
    read_state,
)
from .store import Records

MAX_BASELINE_BYTES = MAX_SMALL_BYTES
PACKED_FROM = 16 << 20  # bytes, where each file counts for a block more
_BATCH_BYTES = 1 << 20

States = dict[str, dict[str, State]]  # by folder and name


def write_pack(root: str, scan: Scan, target: Path, tick: Callable[[int, int], None]) -> States:
    """Copies the scan's files, the smallest first as far as there is room.

    The result is empty if a pack is not worth making.
    """
    sizes = sorted(size for files in scan.files.values() for _name, size, _mode in files)
    totals = list(itertools.accumulate(sizes, initial=0))
    within_total = bisect.bisect(totals, MAX_BASELINE_BYTES) - 1
    small_enough = bisect.bisect(sizes, MAX_FILE_BYTES)
    fitting = min(within_total, small_enough)
    needed = totals[fitting]
    is_worth_making = fitting > 0 and needed + 4096 * fitting >= PACKED_FROM
    if not is_worth_making or shutil.disk_usage(target.parent).free < 2 * needed:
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
            found = states.setdefault(folder, {})
            done += len(files)
            with _opened(root + folder) as (prefix, handle):
                for name, size, mode in files:
                    if size == largest:
                        ties -= 1
                    if size > largest or (size == largest and ties < 0):
                        found[name] = read_state(root + folder + name, limit=0)
                        continue
                    state = packer.add(prefix + name, handle, size, mode)
                    if state:
                        found[name] = state
        packer.flush().result()
    for folder in filter(None, scan.stamps):  # a folder's stamp is its mode
        parent, slash, name = folder[:-1].rpartition("/")
        mode = scan.stamps[parent + slash][name] or 0
        states[parent + slash][name] = folder_state(mode)
    return states


class _Packer:
    """Reads into one buffer while a second thread writes the other."""

    def __init__(self, file: BinaryIO, thread: ThreadPoolExecutor, largest: int) -> None:
        self._file = file
        self._thread = thread
        self._writing = thread.submit(file.write, b"")
        capacity = _BATCH_BYTES + largest + 1
        self._buffer = memoryview(bytearray(capacity))
        self._spare = memoryview(bytearray(capacity))
        self._filled = 0
        self._written = 0

    def add(self, name: str, folder: int | None, size: int, mode: int) -> State:
        """Returns the file's packed state, or None if the file is not as the scan found it."""
        if self._filled > _BATCH_BYTES:
            self.flush()
        start = self._filled
        try:
            if _read_into(self._buffer[start : start + size + 1], name, folder) != size:
                return None
        except OSError:
            return None
        self._filled += size
        checksum = zlib.crc32(self._buffer[start : self._filled])
        return packed_state(mode, self._written + start, size, checksum)

    def flush(self) -> Future[int]:
        stop_if_abandoned()
        self._writing.result()
        self._writing = self._thread.submit(self._file.write, self._buffer[: self._filled])
        self._buffer, self._spare = self._spare, self._buffer
        self._written += self._filled
        self._filled = 0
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
        packed = packed_file(state)
        file.seek(packed.offset)
        content = file.read(packed.size)
        if zlib.crc32(content) == packed.checksum:
            kept = file_state(content, packed.mode)
            records.keep(kept, content)
            return kept
    return DAMAGED_COPY
