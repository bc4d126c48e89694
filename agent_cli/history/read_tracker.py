"""How much of each file the model has seen, and whether the file is still the same."""

import hashlib
import sys
from collections.abc import Callable

WHOLE = sys.maxsize


def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class ReadTracker:
    """Keeps a mark for each path: `FINGERPRINT:LINES`, which counts the lines seen from the top."""

    def __init__(self, store: Callable[[str, str], None]) -> None:
        self.marks: dict[str, str] = {}
        self._store = store

    def is_stale(self, path: str, content: bytes) -> bool:
        return (mark := self.marks.get(path)) is not None and not mark.startswith(_fingerprint(content))

    def lines_seen(self, path: str, content: bytes) -> int:
        fingerprint, _colon, lines = (self.marks.get(path) or "").partition(":")
        return int(lines) if fingerprint == _fingerprint(content) else 0

    def saw(self, path: str, content: bytes, first: int = 1, last: int = WHOLE) -> None:
        before = self.lines_seen(path, content)
        mark = f"{_fingerprint(content)}:{max(before, last) if first <= before + 1 else before}"
        if mark != self.marks.get(path):
            self._store(path, mark)

    def moved(self, old: str, new: str) -> None:
        if mark := self.marks.get(old):
            self._store(new, mark)
