"""The record of what each turn changed in one workspace."""

import asyncio
import contextlib
import os
import stat
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...config.folders import Folders
from ...core.encoding import decode
from ...core.errors import AgentError
from ...core.events import FileDiff
from ...core.i18n import _
from ...core.threads import in_thread
from ..gate import Workspace
from .restore import Restored, restore
from .states import UNKNOWN, Change, State, is_folder, is_kept, mode_of, net, read_state
from .store import Records, Store
from .tree import TooLarge, Tree

HEARTBEAT = 0.2
MAX_SHOWN_BYTES = 2 << 20
_LATEST = (
    "SELECT id, session, label, number FROM turns"
    " WHERE NOT undone AND id IN (SELECT turn FROM changes) ORDER BY number DESC"
)
# `undone` counts up, so that redo follows undo backwards and never revives a turn that was given up.
_LAST_UNDONE = "SELECT id, session, label FROM turns WHERE undone AND number > ? ORDER BY undone DESC"


@dataclass
class TurnRecord:
    """What one turn has done so far. A nested agent writes to its parent's record."""

    session: str
    label: str
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    changes: list[Change] = field(default_factory=list)
    commands: list[dict[str, Any]] = field(default_factory=list)


class Journal:
    def __init__(
        self, workspace: Workspace, folders: Folders, warn: Callable[[str], None], progress: Callable[[str], None]
    ) -> None:
        self.workspace = workspace
        self.tree = Tree(workspace, progress)
        self._store = Store(folders.of_workspace("undo", workspace.root), warn)

    def end(self, turn: TurnRecord) -> None:
        if turn.changes:
            self._store.prune()

    @contextlib.contextmanager
    def _open(self) -> Iterator[Records]:
        with self._store.open() as records:
            self._recover(records)
            yield records

    def _register(self, records: Records, turn: TurnRecord) -> str:
        row = turn.id, turn.session, turn.label.encode(errors="replace").decode(), time.time()
        records.execute("INSERT OR IGNORE INTO turns VALUES (NULL, ?, ?, ?, ?, 0)", row)
        return turn.id

    @contextlib.contextmanager
    def changing(self, turn: TurnRecord, plan: Callable[[Records], list[Change]]) -> Iterator[None]:
        """Saves the planned changes before they are made, and corrects the record if they turn out otherwise."""
        with self._open() as records:
            changes = plan(records)
            last = records.execute("SELECT coalesce(max(number), 0) FROM changes").fetchone()[0]
            records.add(self._register(records, turn), changes)
        as_planned = False
        try:
            yield
            as_planned = all(map(self._has_planned_mode, changes))
        finally:
            if not as_planned:
                with self._store.open() as records:
                    records.execute("DELETE FROM changes WHERE number > ? AND number <= ?", (last, last + len(changes)))
                    changes = net(
                        [c._replace(after=read_state(str(self.workspace.root / c.path), records.keep)) for c in changes]
                    )
                    records.add(turn.id, changes)
            turn.changes += changes

    def _has_planned_mode(self, change: Change) -> bool:
        """Whether the mode is as planned. Access lists, FAT and Windows do not follow the umask."""
        if change.after is None or change.after[0] not in "fd":
            return change.after != UNKNOWN
        return stat.S_IMODE(os.lstat(self.workspace.root / change.path).st_mode) == mode_of(change.after)

    @contextlib.asynccontextmanager
    async def watching(self, turn: TurnRecord) -> AsyncIterator[list[Change]]:
        """Credits the turn with whatever changes meanwhile. The list is filled at the end."""
        from filelock import FileLock

        command, found = os.urandom(6).hex(), list[Change]()
        pulse = self._store.folder / f"{command}.pulse"
        lock = FileLock(pulse.with_suffix(".lock"), mode=0o600, thread_local=False)

        def start() -> int:
            with self._open() as records:
                self._sync(records)
                lock.acquire()
                pulse.touch(0o600)
                records.execute("INSERT INTO commands VALUES (?, ?)", (command, self._register(records, turn)))
                return len(records.changes(turn.id))

        async def beat() -> None:
            while True:
                await asyncio.sleep(HEARTBEAT)
                with contextlib.suppress(OSError):
                    os.utime(pulse)

        earlier = await in_thread(start)
        beating = asyncio.create_task(beat())
        try:
            yield found
        finally:
            beating.cancel()
            try:
                with self._store.open() as records:  # not in a thread: a second Ctrl-C must not skip this
                    try:
                        self._sync(records)
                    except TooLarge:
                        records.add(turn.id, [Change(".", "x:before", "x:after")])
                    records.execute("DELETE FROM commands WHERE id = ?", (command,))
                    found += records.changes(turn.id)[earlier:]
                turn.changes += found
                pulse.unlink(missing_ok=True)
            finally:
                lock.release()
                Path(lock.lock_file).unlink(missing_ok=True)

    def _sync(self, records: Records, ended: dict[str, float] | None = None) -> None:
        """Credits what has changed to every command that was running."""
        changes = self.tree.sync(records)
        for command, turn in records.execute("SELECT id, turn FROM commands").fetchall():
            last_seen = (ended or {}).get(command)
            records.add(turn, [self._if_before(change, last_seen) for change in changes])

    def _if_before(self, change: Change, last_seen: float | None) -> Change:
        """Marks what was written after the process died as the user's. A deletion has no time, and is taken back."""
        if last_seen is not None and change.after:
            with contextlib.suppress(OSError):
                info = os.lstat(self.workspace.root / change.path)
                if max(info.st_ctime, info.st_mtime) > last_seen + 2 * HEARTBEAT:
                    return change._replace(after=UNKNOWN)
        return change

    def _recover(self, records: Records) -> None:
        """Closes the commands of processes that were killed."""
        ended = {}
        for (command,) in records.execute("SELECT id FROM commands").fetchall():
            from filelock import FileLock, Timeout

            pulse = self._store.folder / f"{command}.pulse"
            with contextlib.suppress(Timeout), FileLock(pulse.with_suffix(".lock"), timeout=0):
                ended[command] = pulse.stat().st_mtime if pulse.exists() else 0
        if ended:
            with contextlib.suppress(TooLarge):
                self._sync(records, ended)
            for command in ended:
                records.execute("DELETE FROM commands WHERE id = ?", (command,))
                for leftover in self._store.folder.glob(f"{command}.*"):
                    leftover.unlink(missing_ok=True)

    def undo(self, only: str | None = None) -> Restored | None:
        """Takes back the latest turn that changed files, or the named one. None if there is none."""
        if not self._store.path.exists():
            return None
        with self._open() as records:
            if not (row := self._latest(records, only)):
                return None
            backwards = [Change(path, after, before) for path, before, after in reversed(records.changes(row[0]))]
            return self._restore(records, row[:3], backwards, undone=True)

    def undo_since(self, turn: str, session_turns: list[str]) -> list[Restored]:
        """Takes back one conversation's turns from this one on, the latest first."""
        later = session_turns[session_turns.index(turn) :]
        return [restored for one in reversed(later) if (restored := self.undo(only=one))]

    def redo(self) -> Restored | None:
        if not self._store.path.exists():
            return None
        with self._open() as records:
            latest = self._latest(records)
            row = records.execute(_LAST_UNDONE, (latest[3] if latest else 0,)).fetchone()
            return self._restore(records, row, records.changes(row[0]), undone=False) if row else None

    def _latest(self, records: Records, only: str | None = None) -> tuple[str, str, str, int] | None:
        if records.execute("SELECT 1 FROM commands").fetchone():
            raise AgentError("A command of another agent-cli is running in this workspace. Try again when it ends.")
        rows = records.execute(_LATEST).fetchall()
        return next((row for row in rows if only in (None, row[0]) and net(records.changes(row[0]))), None)

    def _restore(self, records: Records, row: tuple[str, str, str], changes: list[Change], undone: bool) -> Restored:
        turn, session, label = row
        result = restore(self.workspace.root, records, changes, label)
        if not result.try_again:
            mark = records.execute("SELECT max(undone) + 1 FROM turns").fetchone()[0] if undone else 0
            records.execute("UPDATE turns SET undone = ? WHERE id = ?", (mark, turn))
        paths = ascii(result.done[:30]) if not "".join(result.done).isprintable() else ", ".join(result.done[:30])
        note = (
            f"The user {'undid' if undone else 'redid'} the file changes of the request {label!r}: {paths or 'none'}."
        )
        records.execute(
            "INSERT INTO notes VALUES (?, ?)", (session, note + " Read these again before you change them.")
        )
        return result

    def take_notes(self, session: str) -> list[str]:
        """What the model has not yet been told about undo and redo."""
        if not self._store.path.exists():
            return []
        with self._store.open() as records:
            notes = [text for (text,) in records.execute("SELECT text FROM notes WHERE session = ?", (session,))]
            if notes:
                records.execute("DELETE FROM notes WHERE session = ?", (session,))
            return notes

    def latest_diffs(self) -> list[FileDiff]:
        if not self._store.path.exists():
            return []
        with self._open() as records:
            row = self._latest(records)
            changes = records.changes(row[0]) if row else []
        return self.diffs(changes)

    def diffs(self, changes: list[Change], most: int | None = None) -> list[FileDiff]:
        """The changes as diffs. A folder is listed only where nothing in it is."""
        changes = net(changes)
        if not changes:
            return []
        parents = {change.path.rpartition("/")[0] for change in changes}
        with self._store.open() as records:
            return [self._diff(records, change) for change in [c for c in changes if c.path not in parents][:most]]

    def _diff(self, records: Records, change: Change) -> FileDiff:
        path, before, after = change

        def described(note: str) -> FileDiff:
            return FileDiff(path, before and "", after and "", note)

        def text(state: State) -> str | None:
            content = records.content(state) if state else None
            return None if content is None else "\0" if len(content) > MAX_SHOWN_BYTES else decode(content).text

        what = _("created") if before is None else _("deleted") if after is None else _("changed")
        kinds = {state[0] for state in (before, after) if state}
        if not (is_kept(before) and is_kept(after)):
            return described(f"{what}, " + _("not covered by undo"))
        if kinds != {"f"}:
            return described(f"{what} ({_('folder') if kinds == {'d'} else _('link') if 'l' in kinds else _('file')})")
        if self.workspace.is_secret(path):
            return described(f"{what} ({_('secret')})")
        if before and after and before.split(":")[2] == after.split(":")[2]:
            return described(_("mode {old} → {new}", old=before.split(":")[1], new=after.split(":")[1]))
        old, new = text(before), text(after)
        if "\0" in (old or "") or "\0" in (new or ""):
            return described(f"{what} ({_('binary or large')})")
        return FileDiff(path, old, new)


def changed_files(changes: list[Change]) -> list[str]:
    return [path for path, before, after in net(changes) if any(s and not is_folder(s) for s in (before, after))]
