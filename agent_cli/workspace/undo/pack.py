"""The first copy of a large tree: its files end to end in one plain file.

Hashing and compressing them would take most of the time, so a file moves into the journal only once it changes.
Until then its state is `p:MODE:OFFSET:SIZE:CRC`.
"""

import contextlib
import os
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .scan import Scan
from .states import MAX_FILE_BYTES, State, file_state, read_state
from .store import Records

MAX_BASELINE_BYTES = 1 << 30
PACKED_FROM = 16 << 20  # bytes, where each file counts for a block more
_BATCH_BYTES = 4 << 20
if sys.platform == "win32":
    _READING = os.O_RDONLY | os.O_BINARY
else:
    _READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # it may have become a link or a pipe since the scan

States = dict[str, dict[str, State]]  # by folder and name


def write_pack(root: str, scan: Scan, target: Path, tick: Callable[[int, int], None]) -> States:
    """Copies the scan's files, the smallest first as far as there is room. Empty if a pack is not worth making."""
    sizes = sorted(size for files in scan.files.values() for _name, size, _mode in files)
    needed, fitting = 0, 0
    while fitting < len(sizes) and sizes[fitting] <= min(MAX_FILE_BYTES, MAX_BASELINE_BYTES - needed):
        needed, fitting = needed + sizes[fitting], fitting + 1
    largest = sizes[fitting - 1] if fitting else -1
    ties = sizes[:fitting].count(largest)  # the room may end among files of one size
    if needed + 4096 * len(sizes) < PACKED_FROM or shutil.disk_usage(target.parent).free < 2 * needed:
        return {}
    target.touch(0o600)
    states: States = {}
    batch, offset, written, done = list[bytes](), 0, 0, 0
    # A second thread writes one batch while this one reads the next.
    with open(target, "wb") as pack, ThreadPoolExecutor(1) as writer:
        writing = writer.submit(pack.write, b"")
        for folder, files in scan.files.items():
            found = states[folder] = {}
            with _opened(root + folder) as (prefix, handle):
                for name, size, mode in files:
                    if size > largest or (size == largest and (ties := ties - 1) < 0):
                        found[name] = read_state(root + folder + name, limit=0)
                    elif (content := _read(prefix + name, handle, size)) is not None:
                        found[name] = f"p:{mode & 0o7777:o}:{offset}:{size}:{zlib.crc32(content)}"
                        batch.append(content)
                        offset += size
                    done += 1
                    if offset - written > _BATCH_BYTES or len(batch) > 2000:
                        tick(done, len(sizes))
                        writing.result()
                        writing, batch, written = writer.submit(pack.write, b"".join(batch)), [], offset
        writing.result()
        pack.write(b"".join(batch))
    return states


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


def _read(name: str, folder: int | None, size: int) -> bytes | None:
    try:
        file = os.open(name, _READING, dir_fd=folder)
        try:
            content = os.read(file, size + 1)
        finally:
            os.close(file)
    except OSError:
        return None
    return content if len(content) == size else None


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
