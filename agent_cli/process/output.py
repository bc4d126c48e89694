"""A command's output, in fixed memory."""

import itertools
import tempfile
from collections.abc import Iterator

from ..text import plain
from ..workspace.encoding import decode

MAX_SAVED_BYTES = 32 << 20
EDGE_BYTES = 64 << 10


def as_text(raw: bytes) -> str:
    return plain(decode(raw).text)


class Output:
    """The start goes to an unnamed temporary file; only the tail stays in memory."""

    def __init__(self) -> None:
        self.size = 0
        self._file = tempfile.SpooledTemporaryFile(EDGE_BYTES)  # noqa: SIM115 (closed with the job)
        self._saved = 0
        self._tail = b""

    def add(self, data: bytes) -> None:
        if self._saved == self.size < MAX_SAVED_BYTES:
            try:
                self._file.seek(0, 2)
                self._saved += self._file.write(data)
            except OSError:  # on a full disk the tail is still there
                pass
        self.size += len(data)
        self._tail = (self._tail + data)[-EDGE_BYTES:]

    def since(self, offset: int) -> str:
        """From an offset to the end. A long stretch gives its head and its tail, in whole lines."""
        if self.size - offset <= len(self._tail):
            return as_text(self._tail[len(self._tail) - (self.size - offset) :])
        self._file.seek(min(offset, self._saved))
        start = self._file.read(min(EDGE_BYTES, self.size - offset - len(self._tail)))
        if offset + len(start) + len(self._tail) == self.size:
            return as_text(start + self._tail)
        start, end = start[: start.rfind(b"\n") + 1] or start, self._tail.partition(b"\n")[2] or self._tail
        return f"{as_text(start)}[…]\n{as_text(end)}"

    def lines(self, start: int) -> Iterator[bytes]:
        self._file.seek(0)
        return itertools.islice(iter(lambda: self._file.readline(2000), b""), start - 1, None)

    def close(self) -> None:
        self._file.close()
