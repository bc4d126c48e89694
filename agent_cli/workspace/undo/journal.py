"""The record of what each turn changed in one workspace."""

import contextlib
import json
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager

from ...config.folders import Folders
from ...core.errors import AgentError
from ...core.events import FileDiff
from ...core.i18n import _
from ..gate import Workspace
from .commands import Commands
from .describe import describe, worth_listing
from .record import Attempt
from .record import TurnRecord as TurnRecord
from .record import changed_files as changed_files
from .repository import Trace
from .restore import Restoration, Restored
from .states import NOT_RECORDED, UNKNOWN, Change, backwards, mode_of, net, read_state
from .store import Records, Store
from .tree import Trees

_LATEST = (
    "SELECT id, session, label, number FROM turns"
    " WHERE NOT undone AND id IN (SELECT turn FROM changes) ORDER BY number DESC"
)
# `undone` counts up, so that redo follows undo backwards and never revives a turn that was given up.
_LAST_UNDONE = "SELECT id, session, label FROM turns WHERE undone AND number > ? ORDER BY undone DESC"
_TRACES_SINCE = (
    "SELECT trace FROM traces JOIN turns ON turn = id WHERE number >= ? AND NOT undone ORDER BY traces.rowid"
)


class Journal:
    def __init__(
        self, workspace: Workspace, folders: Folders, warn: Callable[[str], None], progress: Callable[[str], None]
    ) -> None:
        self.workspace = workspace
        self.store = Store(folders.of_workspace("undo", workspace.root), warn, progress)
        self.tree = Trees(workspace, self.store, progress)
        self._commands = Commands(self.store, self.tree)

    def end(self, turn: TurnRecord) -> None:
        if turn.changes:
            self.store.prune()

    @contextlib.contextmanager
    def open(self) -> Iterator[Records]:
        with self.store.open() as records:
            self._commands.recover(records)
            yield records

    @contextlib.contextmanager
    def changing(self, turn: TurnRecord, plan: Callable[[Records], list[Change]]) -> Iterator[None]:
        """Saves the planned changes before they are made, and corrects the record if they turn out otherwise."""
        with self.open() as records:
            changes = plan(records)
            records.register(turn, self.tree.prefixes)
            rows = records.add(turn.id, changes)
        as_planned = False
        try:
            yield
            as_planned = all(map(self._has_planned_mode, changes))
        finally:
            if not as_planned:
                with self.store.open() as records:
                    records.withdraw(rows)
                    changes = net([self._as_it_turned_out(change, records) for change in changes])
                    records.add(turn.id, changes)
            turn.changes += changes

    def _as_it_turned_out(self, change: Change, records: Records) -> Change:
        path = str(self.workspace.root / change.path)
        # A name that the system refuses, as Windows does a?b, is unreadable and yet was not created.
        return change._replace(after=read_state(path, records.keep) if os.path.lexists(path) else None)

    def _has_planned_mode(self, change: Change) -> bool:
        """Whether the mode is as planned. Access lists, FAT and Windows do not follow the umask."""
        if change.after is None or change.after[0] not in "fd":
            return change.after != UNKNOWN
        return stat.S_IMODE(os.lstat(self.workspace.root / change.path).st_mode) == mode_of(change.after)

    def watching(self, turn: TurnRecord) -> AbstractAsyncContextManager[list[Change]]:
        """Credits the turn with whatever changes meanwhile. The list is filled at the end."""
        return self._commands.watching(turn)

    def unwatched(self, turn: TurnRecord) -> None:
        """Notes that a command is about to run without `watching`, so that nobody is told that nothing changed."""
        turn.changes.append(NOT_RECORDED)
        with self.open() as records:
            records.register(turn, [])
            records.add(turn.id, [NOT_RECORDED])

    def take_back(self, turn: TurnRecord) -> Attempt:
        """Puts the files back as they were before the running turn's attempt. What others changed is left."""
        since = list(enumerate(turn.changes))[turn.attempt_start :]
        own = [change for index, change in since if index not in turn.during_checks]
        checked = [change for index, change in since if index in turn.during_checks]
        restored, made = self._change_within(turn, backwards(own))
        turn.attempt_start = len(turn.changes)
        # A new file is most likely the check's own output, and not worth a word.
        others = {path: _("changed while the check ran") for path, before, _after in net(checked) if before}
        left = {path: reason for path, reason in (restored.left | others).items() if path not in restored.done}
        return Attempt(backwards(made), left, restored.by_command, self._traces_of(turn))

    def _traces_of(self, turn: TurnRecord) -> list[str]:
        if not turn.commands or not self.store.path.exists():
            return []
        with self.store.open() as records:
            rows = records.execute("SELECT trace FROM traces WHERE turn = ? ORDER BY rowid", (turn.id,))
            return [str(Trace(*json.loads(trace))) for (trace,) in rows]

    def put_back(self, turn: TurnRecord, attempt: Attempt) -> Restored:
        """Makes an attempt's changes again, once the attempt in hand has been taken back."""
        return self._change_within(turn, attempt.changes)[0]

    def _change_within(self, turn: TurnRecord, changes: list[Change]) -> tuple[Restored, list[Change]]:
        """Makes changes as a part of the running turn. Returns also those that were made."""
        if not net(changes):
            return Restored(turn.label), []
        with self.store.writing():
            with self.open() as records:
                work = Restoration(self.workspace.root, records, changes, turn.label, "attempt", turn.id)
                rows = records.add(turn.id, work.plan)
            with self.store.open() as records:
                restored = work.apply(records)
                made = [change for change in work.plan if change.path not in restored.left]
                turn.changes += made
                records.withdraw(rows)
                records.add(turn.id, made)
        return restored, made

    def undo(self, only: str | None = None) -> Restored | None:
        """Takes back the latest turn that changed files, or the named one. None if there is none."""
        if not self.store.path.exists():
            return None
        with self.store.writing():
            with self.open() as records:
                if not (row := self._latest(records, only)):
                    return None
                turn, session, label, number = row
                work = Restoration(self.workspace.root, records, backwards(records.changes(turn)), label, "undo", turn)
                traces = [Trace(*json.loads(trace)) for (trace,) in records.execute(_TRACES_SINCE, (number,))]
            work.result.stays = list(dict.fromkeys(map(str, traces)))
            return self._conclude(work, turn, session, undone=True)

    def undo_since(self, turn: str, session_turns: list[str]) -> list[Restored]:
        """Takes back one conversation's turns from this one on, the latest first."""
        later = session_turns[session_turns.index(turn) :]
        return [restored for one in reversed(later) if (restored := self.undo(only=one))]

    def redo(self) -> Restored | None:
        if not self.store.path.exists():
            return None
        with self.store.writing():
            with self.open() as records:
                latest = self._latest(records)
                if not (row := records.execute(_LAST_UNDONE, (latest[3] if latest else 0,)).fetchone()):
                    return None
                turn, session, label = row
                work = Restoration(self.workspace.root, records, records.changes(turn), label, "redo")
            return self._conclude(work, turn, session, undone=False)

    def _latest(self, records: Records, only: str | None = None) -> tuple[str, str, str, int] | None:
        if records.execute("SELECT 1 FROM commands").fetchone():
            raise AgentError("A command of another agent-cli is running in this workspace. Try again when it ends.")
        rows = records.execute(_LATEST).fetchall()
        return next((row for row in rows if only in (None, row[0]) and net(records.changes(row[0]))), None)

    def _conclude(self, work: Restoration, turn: str, session: str, undone: bool) -> Restored:
        with self.store.open() as records:
            result = work.apply(records)
            if not result.try_again:
                mark = records.execute("SELECT max(undone) + 1 FROM turns").fetchone()[0] if undone else 0
                records.execute("UPDATE turns SET undone = ? WHERE id = ?", (mark, turn))
            paths = ascii(result.done[:30]) if not "".join(result.done).isprintable() else ", ".join(result.done[:30])
            note = (
                f"The user {'undid' if undone else 'redid'} the file changes of the request {result.label!r}: "
                f"{paths or 'none'}. Read these again before you change them."
            )
            records.execute("INSERT INTO notes VALUES (?, ?)", (session, note))
        return result

    def take_notes(self, session: str) -> list[str]:
        """What the model has not yet been told about undo and redo."""
        if not self.store.path.exists():
            return []
        with self.store.open() as records:
            notes = [text for (text,) in records.execute("SELECT text FROM notes WHERE session = ?", (session,))]
            if notes:
                records.execute("DELETE FROM notes WHERE session = ?", (session,))
            return notes

    def changes_of(self, turns: list[str] | None = None) -> list[Change]:
        """The changes of those turns that are not undone; by default, of the latest turn that changed files."""
        if not self.store.path.exists():
            return []
        with self.open() as records:
            standing = [row[0] for row in records.execute(_LATEST).fetchall()]
            if turns is None:
                return next((changes for turn in standing if net(changes := records.changes(turn))), [])
            return [change for turn in reversed(standing) if turn in turns for change in records.changes(turn)]

    def diffs(self, changes: list[Change], most: int | None = None) -> list[FileDiff]:
        if not (listed := worth_listing(changes)[:most]):
            return []
        with self.store.open() as records:
            return [describe(self.workspace, records, change) for change in listed]
