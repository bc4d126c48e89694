"""Copies of files that are too large for the journal's database.

Such a file is cut into pieces, each stored once under its hash, so a change costs only the pieces
that it touches. Pieces of zeros are not stored. The list of a file's pieces is an ordinary content
of the journal.
"""

import contextlib
import errno
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..config.folders import make_private
from ..core.threads import stop_if_abandoned
from .states import large_file_state

PIECE_BYTES = 4 << 20
_THREADS = 4  # hashing takes most of the time, and lets other threads run


class FilePiece(NamedTuple):
    offset: int
    size: int
    name: str


class Layout(NamedTuple):
    size: int
    pieces: list[FilePiece]

    def encode(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, content: bytes) -> "Layout":
        size, pieces = json.loads(content)
        return cls(size, [FilePiece(*piece) for piece in pieces])

    def state(self, mode: int) -> str:
        stored = sum(piece.size for piece in self.pieces)
        return large_file_state(self.encode(), mode, stored)


def _name_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=32).hexdigest()


def _stretches(file: BinaryIO, size: int) -> Iterator[tuple[int, bytes]]:
    """Each piece with its offset, but for those that are all zeros.

    The holes of a sparse file are not even read.
    """
    zeros = bytes(PIECE_BYTES)
    offset = _next_data(file, 0, size)
    while offset < size:
        stop_if_abandoned()
        file.seek(offset)
        data = file.read(min(PIECE_BYTES, size - offset))
        if not zeros.startswith(data):
            yield offset, data
        offset = _next_data(file, offset + PIECE_BYTES, size)


def _next_data(file: BinaryIO, offset: int, size: int) -> int:
    seek_data = getattr(os, "SEEK_DATA", None)
    if seek_data is None:
        return offset
    try:
        return file.seek(offset, seek_data) // PIECE_BYTES * PIECE_BYTES
    except OSError as error:
        return size if error.errno == errno.ENXIO else offset


def layout_of(file: BinaryIO, store: Callable[[str, bytes], None] | None = None) -> Layout:
    def piece(offset: int, data: bytes) -> FilePiece:
        name = _name_of(data)
        if store:
            store(name, data)
        return FilePiece(offset, len(data), name)

    size = os.fstat(file.fileno()).st_size
    results = []
    with ThreadPoolExecutor(_THREADS) as threads:
        for offset, data in _stretches(file, size):
            results.append(threads.submit(piece, offset, data))
            if len(results) > _THREADS:  # so that only a few pieces are in memory
                results[-_THREADS - 1].result()
    return Layout(size, [result.result() for result in results])


class Pieces:
    """The folder of pieces. It is changed only inside a transaction of the journal."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def store(self, name: str, data: bytes) -> None:
        """Stores a piece. An earlier copy is compared, not trusted."""
        path = self._folder / name
        with contextlib.suppress(OSError):
            if path.read_bytes() == data:
                return
        make_private(self._folder)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        try:
            draft.touch(0o600)
            draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def are_whole(self, layout: Layout) -> bool:
        def is_whole(piece: FilePiece) -> bool:
            with contextlib.suppress(OSError):
                return _name_of((self._folder / piece.name).read_bytes()) == piece.name
            return False

        with ThreadPoolExecutor(_THREADS) as threads:
            return all(threads.map(is_whole, layout.pieces))

    def copy_to(self, file: BinaryIO, layout: Layout) -> None:
        for piece in layout.pieces:
            file.seek(piece.offset)
            file.write((self._folder / piece.name).read_bytes())
        file.truncate(layout.size)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self._folder.glob("*"))

    def keep_only(self, layouts: Iterable[Layout]) -> None:
        used = {piece.name for layout in layouts for piece in layout.pieces}
        for path in self._folder.glob("*"):
            if path.name not in used:
                path.unlink()
