"""Crediting a turn with what changes while its command runs, even if the process is killed meanwhile."""

import asyncio
import atexit
import contextlib
import json
import os
from collections.abc import AsyncIterator
from pathlib import Path

from ...core.threads import in_thread, stop_if_abandoned
from . import repository
from .record import TurnRecord
from .scan import TooLarge
from .states import NOT_RECORDED, UNKNOWN, Change
from .store import Records, Store
from .tree import Trees

HEARTBEAT = 0.2


class Commands:
    def __init__(self, store: Store, trees: Trees) -> None:
        self._store, self._trees, self._root = store, trees, trees.workspace.root

    @contextlib.asynccontextmanager
    async def watching(self, turn: TurnRecord) -> AsyncIterator[list[Change]]:
        from filelock import FileLock

        command, found, prefixes = os.urandom(6).hex(), list[Change](), self._trees.prefixes
        pulse = self._store.folder / f"{command}.pulse"
        lock = FileLock(pulse.with_suffix(".lock"), mode=0o600, thread_local=False)

        def start() -> int:
            for prefix in prefixes:
                self._have_baseline(prefix)
            with self._store.open() as records:
                self.recover(records)
                self._sync(records, prefixes)
                stop_if_abandoned()
                lock.acquire()
                pulse.touch(0o600)
                records.register(turn, prefixes)
                records.execute("INSERT INTO commands VALUES (?, ?, ?)", (command, turn.id, json.dumps(prefixes)))
                return len(records.changes(turn.id))

        def finish() -> list[Change]:
            with self._store.open() as records:
                try:
                    self._sync(records, prefixes)
                    settings, traces = repository.compare(repositories, self._look_at_git())
                    records.add(turn.id, settings)
                    records.executemany("INSERT INTO traces VALUES (?, ?)", [(turn.id, json.dumps(t)) for t in traces])
                except TooLarge:
                    records.add(turn.id, [NOT_RECORDED])
                records.execute("DELETE FROM commands WHERE id = ?", (command,))
                return records.changes(turn.id)[earlier:]

        earlier = await in_thread(start)
        repositories = self._look_at_git()
        beating = asyncio.create_task(_beat(pulse))
        try:
            yield found
        finally:
            beating.cancel()
            try:
                found += finish()  # not in a thread: a second Ctrl-C must not skip this
                turn.changes += found
                pulse.unlink(missing_ok=True)
            except BaseException:
                turn.changes.append(NOT_RECORDED)
                raise
            finally:
                lock.release()
                Path(lock.lock_file).unlink(missing_ok=True)

    def _have_baseline(self, prefix: str) -> None:
        tree = self._trees.at(prefix)

        def is_due(records: Records) -> bool:
            self.recover(records)
            return tree.needs_baseline(records) and not _running(records, prefix)

        with self._store.open() as records:
            if not is_due(records):
                return
        with self._store.locked(tree.draft.with_suffix(".lock")):
            with self._store.open() as records:
                if not is_due(records):  # another process made it meanwhile
                    return
            # A process that is told to end does not wait for this thread.
            discard = atexit.register(lambda: tree.draft.unlink(missing_ok=True))
            try:
                baseline = tree.make_baseline()
                with self._store.open() as records:
                    if is_due(records):
                        tree.adopt(records, baseline)
                        tree.sync(records, compare=False)
            finally:
                atexit.unregister(discard)
                discard()

    def _look_at_git(self) -> dict[str, repository.Repository]:
        return repository.look_at(self._root, self._trees.repositories)

    def _sync(self, records: Records, prefixes: list[str], ended: dict[str, float] | None = None) -> None:
        """Credits what has changed in each root to every command that was running there."""
        for prefix in prefixes:
            running = _running(records, prefix)
            changes = self._trees.at(prefix).sync(records, compare=bool(running))
            for command, turn in running:
                last_seen = (ended or {}).get(command)
                records.add(turn, [self._if_before(change, last_seen) for change in changes], by_command=True)

    def _if_before(self, change: Change, last_seen: float | None) -> Change:
        """Marks what was written after the process died as the user's. A deletion has no time, and is taken back."""
        if last_seen is not None and change.after:
            with contextlib.suppress(OSError):
                info = os.lstat(self._root / change.path)
                if max(info.st_ctime, info.st_mtime) > last_seen + 2 * HEARTBEAT:
                    return change._replace(after=UNKNOWN)
        return change

    def recover(self, records: Records) -> None:
        """Closes the commands of processes that were killed."""
        ended, turns, prefixes = {}, set(), set()
        for command, turn, roots in records.execute("SELECT id, turn, roots FROM commands").fetchall():
            from filelock import FileLock, Timeout

            pulse = self._store.folder / f"{command}.pulse"
            with contextlib.suppress(Timeout), FileLock(pulse.with_suffix(".lock"), timeout=0):
                ended[command] = pulse.stat().st_mtime if pulse.exists() else 0
                turns.add(turn)
                prefixes.update(json.loads(roots))
        try:
            self._sync(records, sorted(prefixes), ended)
        except TooLarge:
            for turn in turns:
                records.add(turn, [NOT_RECORDED])
        for command in ended:
            records.execute("DELETE FROM commands WHERE id = ?", (command,))
            for leftover in self._store.folder.glob(f"{command}.*"):
                leftover.unlink(missing_ok=True)


def _running(records: Records, prefix: str) -> list[tuple[str, str]]:
    """Each command that is watched in a root, with its turn."""
    commands = records.execute("SELECT id, turn, roots FROM commands")
    return [(command, turn) for command, turn, roots in commands if prefix in json.loads(roots)]


async def _beat(pulse: Path) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT)
        with contextlib.suppress(OSError):
            os.utime(pulse)
