"""Telling progress from going in circles."""

from collections import Counter
from dataclasses import dataclass, field

REFLECT = (
    "\n[Before your next action, reflect: tell the user in one line what failed and what you will do differently.]"
)


@dataclass
class LoopGuard:
    """Counts repeats and failures. A success that was not seen before is progress, and clears the slate."""

    _repeats: Counter[int] = field(default_factory=Counter)
    _successes: set[int] = field(default_factory=set)
    _latest: int = 0
    _failures: int = 0

    def note(self, what: str, result: str, ok: bool) -> None:
        self._latest = hash((what, result))
        if ok and self._latest not in self._successes:
            self._successes.add(self._latest)
            self._repeats.clear()
        self._repeats[self._latest] += 1
        self._failures = 0 if ok else self._failures + 1

    @property
    def needs_reflection(self) -> bool:
        return self._repeats[self._latest] == (2 if self._failures else 3) or self._failures in (3, 6)

    @property
    def stuck(self) -> bool:
        return self._repeats[self._latest] >= (4 if self._failures else 6) or self._failures >= 12
