"""Taking one conversation's changes out of a file that another conversation has changed too."""

import functools
import itertools
import json
import os
from typing import NamedTuple

from ..core.text import split_lines
from ..workspace import changed_ranges
from .states import Change, State, file_state, is_small_file, mode_of
from .store import Records


class _Row(NamedTuple):
    turn: str
    session: str
    undone: int
    change: Change


class Merger:
    """Merges a turn's steps into files that other conversations have changed.

    What the user wrote is never merged: a file that they have changed since is left as it is.
    """

    def __init__(self, records: Records, turn: str) -> None:
        self._records = records
        self._turn = turn

    @functools.cached_property
    def _history(self) -> list[_Row]:
        query = (
            "SELECT turn, session, undone, change FROM changes JOIN turns ON turn = id"
            " ORDER BY changes.number"
        )
        rows = self._records.execute(query)
        return [
            _Row(turn, session, undone, Change(*json.loads(change)))
            for turn, session, undone, change in rows
        ]

    @functools.cached_property
    def _session(self) -> str:
        return next((row.session for row in self._history if row.turn == self._turn), "")

    @functools.cached_property
    def _changed_by_others(self) -> set[str]:
        return {row.change.path for row in self._history if row.session != self._session}

    @functools.cached_property
    def _changed_later_by_others(self) -> set[str]:
        later = itertools.dropwhile(lambda row: row.turn != self._turn, self._history)
        return {row.change.path for row in later if row.session != self._session and not row.undone}

    @functools.cached_property
    def _written(self) -> set[tuple[str, State]]:
        """Each state that a turn, an undo or a redo has left a path in."""
        rows = self._records.execute("SELECT path, state FROM restored")
        restored = {(os.fsdecode(path), os.fsdecode(state)) for path, state in rows}
        return {(row.change.path, row.change.after) for row in self._history} | restored

    def waits_for_another(self, path: str, current: State) -> bool:
        """Whether the way would be free once another conversation has undone a later turn."""
        was_changed_later = path in self._changed_later_by_others
        return was_changed_later and (current is None or (path, current) in self._written)

    def _is_work_of_others(self, path: str, current: State) -> bool:
        """Whether it is another conversation's work that stands in the way."""
        return path in self._changed_by_others and (path, current) in self._written

    def merged(self, path: str, current: State, steps: list[Change]) -> State:
        """The file with the steps made in it, saved in the journal.

        None if they touch the same lines as others.
        """
        state = current
        is_merged = False
        for step in steps:
            if state in (step.before, step.after):
                state = step.after
                continue
            if not (is_merged or self._is_work_of_others(path, state)):
                return None
            state = self._merge(step.before, state, step.after)
            is_merged = True
            if state is None:
                return None
        return state

    def _merge(self, base: State, current: State, wanted: State) -> State:
        if not (base and current and wanted):
            return None
        if not all(map(is_small_file, (base, current, wanted))):
            return None
        texts = []
        for state in (base, current, wanted):
            content = self._records.content(state)
            if content is None or b"\0" in content:
                return None
            texts.append(split_lines(content.decode("latin-1")))  # one character for each byte
        lines = merge_lines(*texts)
        if lines is None:
            return None
        content = "".join(lines).encode("latin-1")
        step_keeps_mode = mode_of(base) == mode_of(wanted)
        result = file_state(content, mode_of(current if step_keeps_mode else wanted))
        self._records.keep_anew(result, content)
        return result


def merge_lines(base: list[str], one: list[str], other: list[str]) -> list[str] | None:
    """The base with both sides' changes, or None if they overlap or their order is not certain."""
    edits = {
        (start, end, tuple(side[first:last]))
        for side in (one, other)
        for start, end, first, last in changed_ranges(base, side)
    }
    lines: list[str] = []
    position = 0
    inserted_at = None
    for start, end, replacement in sorted(edits):
        if start < position or start == end == inserted_at:
            return None
        lines += [*base[position:start], *replacement]
        position = end
        inserted_at = start if start == end else None
    lines += base[position:]
    return lines if all(line.endswith(("\n", "\r")) for line in lines[:-1]) else None
