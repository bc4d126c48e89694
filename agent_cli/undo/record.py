"""What one turn has done so far."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .states import NOT_RECORDED, Change, is_file, is_unkept_file, net


@dataclass
class TurnRecord:
    """A nested agent writes to its parent's record, and so does each attempt."""

    session: str
    label: str
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    changes: list[Change] = field(default_factory=list)
    commands: list[dict[str, Any]] = field(default_factory=list)
    last_row: int = 0  # of the journal's changes that `changes` has taken in
    attempt_start: int = 0  # the index in `changes` at which the attempt in hand began
    during_checks: set[int] = field(default_factory=set)  # indexes in `changes`

    @property
    def recorded(self) -> bool:
        """False if a command ran unwatched, so that `changes` may lack some."""
        return NOT_RECORDED not in self.changes

    @property
    def removed_for_good(self) -> list[str]:
        """The files that the current attempt has removed or moved, and the journal lacks."""
        changes = net(self.changes[self.attempt_start :])
        return [path for path, before, after in changes if after is None and is_unkept_file(before)]

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """Marks what changes meanwhile as not the attempt's work.

        A user who waits for tests goes on saving files.
        """
        first = len(self.changes)
        try:
            yield
        finally:
            self.during_checks.update(range(first, len(self.changes)))


@dataclass(frozen=True)
class Owner:
    """A conversation. One that was forked has turns from before it had its own name."""

    session: str
    turns: list[str]

    def owns(self, turn: str, session: str) -> bool:
        return session == self.session or turn in self.turns


@dataclass
class TakenBack:
    """An attempt that was taken back."""

    changes: list[Change]  # from the files as they now are, to the files as it had left them
    left: dict[str, str]  # what was not taken back, each path with the reason
    # Taken back, though the user may have saved them while a command of the model's ran.
    by_command: list[str]
    stays: list[str]  # what the turn has so far done to git's history, in words for the user


def changed_files(changes: list[Change]) -> list[str]:
    return [change.path for change in net(changes) if is_file(change) and change != NOT_RECORDED]
