"""How much of each file the model has seen, and whether the file is still the same."""

import hashlib
import sys
from collections.abc import Callable

WHOLE = sys.maxsize


def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class Sightings:
    """A mark is `FINGERPRINT:LINES`, which counts the lines seen from the top. The conversation stores the marks."""

    def __init__(self, recall: Callable[[str], str | None], store: Callable[[str, str], None]) -> None:
        self._recall, self._store = recall, store

    def is_stale(self, path: str, content: bytes) -> bool:
        return (mark := self._recall(path)) is not None and not mark.startswith(_fingerprint(content))

    def lines_seen(self, path: str, content: bytes) -> int:
        fingerprint, _colon, lines = (self._recall(path) or "").partition(":")
        return int(lines) if fingerprint == _fingerprint(content) else 0

    def saw(self, path: str, content: bytes, first: int = 1, last: int = WHOLE) -> None:
        before = self.lines_seen(path, content)
        self._store(path, f"{_fingerprint(content)}:{max(before, last) if first <= before + 1 else before}")

    def moved(self, old: str, new: str) -> None:
        if mark := self._recall(old):
            self._store(new, mark)
