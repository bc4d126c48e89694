"""Whether a file is still as it was when the model last saw it."""

import hashlib
import threading
from collections.abc import Callable


def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


class ReadTracker:
    """Keeps a mark for each path: the file's fingerprint, after which release 0.1 stored more."""

    def __init__(self, store: Callable[[str, str], None]) -> None:
        self.marks: dict[str, str] = {}
        self._store = store
        self._lock = threading.Lock()  # reads run side by side

    def is_stale(self, path: str, content: bytes) -> bool:
        mark = self.marks.get(path)
        return mark is not None and not mark.startswith(_fingerprint(content))

    def saw(self, path: str, content: bytes) -> None:
        mark = _fingerprint(content)
        with self._lock:
            if mark != self.marks.get(path):
                self._store(path, mark)

    def moved(self, old: str, new: str) -> None:
        if old in self.marks:
            self._store(new, self.marks[old])
