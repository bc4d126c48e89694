"""The journal's SQLite file: contents by hash, turns, and the tree as it was last seen."""

import asyncio
import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from pathlib import Path

from ..config.folders import make_private
from ..core.errors import AgentError
from ..core.i18n import _
from ..core.threads import stop_if_abandoned
from .large import Layout, Pieces
from .record import TurnRecord
from .schema import STEPS
from .states import Change, digest_of, file_states_in, is_large

MAX_TOTAL_BYTES = 2 << 30
# Of a folder's large files as they are now. Their earlier versions may take as much again.
MAX_LARGE_BYTES = 2 << 30
_RESERVE_BYTES = 512 << 10
_DAY = 86400
MAX_AGE = 30 * _DAY
_MAX_WAIT_SECONDS = 120  # for another process


class Records:
    """One transaction."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self.folder = folder
        self.pieces = Pieces(folder / "pieces")
        self.execute = connection.execute
        self.executemany = connection.executemany

    def fact(self, name: str) -> float:
        row = self.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row[0] if row else 0

    def set_fact(self, name: str, value: float) -> None:
        self.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def keep(self, state: str, content: bytes) -> None:
        digest = digest_of(state)
        if not self.execute("SELECT 1 FROM contents WHERE digest = ?", (digest,)).fetchone():
            self.execute("INSERT INTO contents VALUES (?, ?)", (digest, zlib.compress(content, 1)))

    def keep_anew(self, state: str, content: bytes) -> None:
        """Keeps what is about to be overwritten, without trusting an earlier copy to be whole."""
        if self.content(state) is None:
            self.execute(
                "REPLACE INTO contents VALUES (?, ?)", (digest_of(state), zlib.compress(content, 1))
            )

    def keep_version(self, path: str, state: str, cause: str, label: str) -> None:
        """Lists a kept content as a version of a file, for `restore`."""
        row = (
            os.fsencode(path),
            os.fsencode(state),
            time.time(),
            cause,
            label.encode(errors="replace").decode(),
        )
        # Trying one version after another keeps their order.
        if_listed = "IGNORE" if cause == "restore" else "REPLACE"
        self.execute(f"INSERT OR {if_listed} INTO kept VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def content(self, state: str) -> bytes | None:
        """A file's saved bytes, or None if they are missing or damaged."""
        row = self.execute(
            "SELECT data FROM contents WHERE digest = ?", (digest_of(state),)
        ).fetchone()
        try:
            content = zlib.decompress(row[0])
        except (zlib.error, TypeError):
            return None
        return content if hashlib.sha256(content).hexdigest() == digest_of(state) else None

    def layout(self, state: str) -> Layout | None:
        content = self.content(state)
        return None if content is None else Layout.decode(content)

    def holds(self, state: str) -> bool:
        """Whether a file's saved copy is there, and whole."""
        if not is_large(state):
            return self.content(state) is not None
        layout = self.layout(state)
        return layout is not None and self.pieces.are_whole(layout)

    def register(self, turn: TurnRecord, prefixes: list[str]) -> None:
        row = turn.id, turn.session, turn.label.encode(errors="replace").decode(), time.time()
        self.execute("INSERT OR IGNORE INTO turns VALUES (NULL, ?, ?, ?, ?, 0)", row)
        self.executemany(
            "INSERT OR IGNORE INTO roots VALUES (?, NULL)",
            [(os.fsencode(one),) for one in prefixes],
        )

    def prefixes(self) -> list[str]:
        """Those of all the folders that were ever worked in."""
        return [os.fsdecode(prefix) for (prefix,) in self.execute("SELECT prefix FROM roots")]

    def add(self, turn: str, changes: list[Change], by_command: bool = False) -> range:
        """Returns the numbers of the new rows."""
        first = self.execute("SELECT coalesce(max(number), 0) + 1 FROM changes").fetchone()[0]
        rows = [(turn, json.dumps(change), by_command) for change in changes]
        self.executemany("INSERT INTO changes VALUES (NULL, ?, ?, ?)", rows)
        return range(first, first + len(rows))

    def add_traces(self, turn: str, traces: Iterable[tuple[str, str, str]]) -> None:
        self.executemany(
            "INSERT INTO traces VALUES (?, ?)", [(turn, json.dumps(trace)) for trace in traces]
        )

    def catch_up(self, turn: TurnRecord) -> None:
        """Tells a running turn of its new changes, which any process may have recorded."""
        query = "SELECT number, change FROM changes WHERE turn = ? AND number > ? ORDER BY number"
        for number, change in self.execute(query, (turn.id, turn.last_row)).fetchall():
            turn.changes.append(Change(*json.loads(change)))
            turn.last_row = number

    def withdraw(self, rows: range) -> None:
        self.execute(
            "DELETE FROM changes WHERE number >= ? AND number < ?", (rows.start, rows.stop)
        )

    def changes(self, turn: str, by_command: bool = False) -> list[Change]:
        """A turn's changes, or only those that were seen while a command ran."""
        query = "SELECT change FROM changes WHERE turn = ? AND by_command >= ? ORDER BY number"
        rows = self.execute(query, (turn, by_command))
        try:
            return [Change(*json.loads(change)) for (change,) in rows]
        except (ValueError, TypeError) as error:
            raise sqlite3.DatabaseError(error) from None

    def size(self) -> int:
        pages = self.execute("PRAGMA page_count").fetchone()[0]
        free_pages = self.execute("PRAGMA freelist_count").fetchone()[0]
        page_size = self.execute("PRAGMA page_size").fetchone()[0]
        return int((pages - free_pages) * page_size)


class Store:
    def __init__(
        self, folder: Path, warn: Callable[[str], None], progress: Callable[[str], None]
    ) -> None:
        self.folder = folder
        self._warn = warn
        self._progress = progress
        self.path = folder / "journal.db"
        self._reserve = folder / "reserve"
        # One lock serves all workspaces, as two may hold the same file.
        self._write_lock = folder.parent / "write.lock"

    def _waits(self) -> Iterator[float]:
        """Pauses to make while another process is in the way.

        The user is told of a long wait, and it has an end.
        """
        started = time.monotonic()
        told = False
        while (waited := time.monotonic() - started) < _MAX_WAIT_SECONDS:
            if waited > 1 and not told:
                told = True
                self._progress(_("Waiting for another agent-cli that is saving files"))
            stop_if_abandoned()
            yield min(0.1, 0.002 + waited / 10)
        raise self._unusable(TimeoutError("database is locked"))

    def _try_lock(self, locks: contextlib.ExitStack, lock: Path) -> bool:
        from filelock import FileLock, Timeout

        try:
            make_private(lock.parent)
            locks.enter_context(FileLock(lock, timeout=0, mode=0o600))
        except Timeout:
            return False
        except OSError as error:
            raise self._unusable(error) from None
        return True

    def _is_busy(self) -> bool:
        if not self.path.exists():
            return False
        try:
            connection = sqlite3.connect(self.path, timeout=0, isolation_level=None)
            with contextlib.closing(connection):
                connection.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        return False

    @contextlib.contextmanager
    def locked(self, lock: Path) -> Iterator[None]:
        with contextlib.ExitStack() as locks:
            waits = self._waits()
            while self._is_busy() or not self._try_lock(locks, lock):
                time.sleep(next(waits))
            yield

    def writing(self) -> contextlib.AbstractContextManager[None]:
        """Keeps every other agent-cli from changing files."""
        return self.locked(self._write_lock)

    @contextlib.asynccontextmanager
    async def writing_soon(self) -> AsyncIterator[None]:
        """As `writing`, with a wait that can be seen and cancelled."""
        with contextlib.ExitStack() as locks:
            waits = self._waits()
            while self._is_busy() or not self._try_lock(locks, self._write_lock):
                await asyncio.sleep(next(waits))
            yield

    @contextlib.contextmanager
    def open(self) -> Iterator[Records]:
        """Opens a transaction, which keeps other processes out until it ends."""
        try:
            with contextlib.closing(self._begin()) as connection:
                yield Records(connection, self.folder)
                connection.commit()
        except sqlite3.OperationalError as error:
            raise self._unusable(error) from None
        except sqlite3.DatabaseError:
            self._set_aside()
            raise AgentError(
                "The undo journal was damaged and has been set aside. Try again."
            ) from None

    def _unusable(self, error: Exception) -> AgentError:
        return AgentError(
            "The undo journal in {folder} cannot be written ({reason}), "
            "so no file will be changed. "
            "Free some disk space, or wait for the other agent-cli in this workspace.",
            folder=self.folder,
            reason=error,
        )

    def _begin(self) -> sqlite3.Connection:
        try:
            make_private(self.folder)
            if not self.path.exists():
                self.path.touch(0o600)
            return self._connect()
        except (OSError, sqlite3.OperationalError) as error:
            raise self._unusable(error) from None
        except sqlite3.DatabaseError:
            self._set_aside()
            warning = _(
                "The undo journal was damaged and has been set aside. "
                "Earlier turns cannot be undone."
            )
            self._warn(warning)
            return self._begin()

    def _connect(self) -> sqlite3.Connection:
        waits = self._waits()
        while self._is_busy():
            time.sleep(next(waits))
        connection = sqlite3.connect(self.path, timeout=_MAX_WAIT_SECONDS, isolation_level=None)
        try:
            if not connection.execute("PRAGMA page_count").fetchone()[0]:
                connection.execute("PRAGMA auto_vacuum = FULL")
            connection.execute("BEGIN IMMEDIATE")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > len(STEPS):
                raise AgentError(
                    "{path} was written by a newer agent-cli. Upgrade to read it.", path=self.path
                )
            for number, statements in enumerate(STEPS[version:], version + 1):
                for statement in (*statements, f"PRAGMA user_version = {number}"):
                    connection.execute(statement)
        except BaseException:
            connection.close()
            raise
        return connection

    def _set_aside(self) -> None:
        self.path.replace(self.path.with_suffix(".damaged"))
        self.path.with_name("journal.db-journal").unlink(missing_ok=True)

    def set_room_aside(self) -> None:
        """Reserves disk space for an undo, which has to write to the journal.

        A full disk may be just what the undo is to cure.
        """
        with contextlib.suppress(OSError):
            if not self._reserve.exists():
                self._reserve.touch(0o600)
                self._reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # zeros would be compressed

    def make_room(self) -> None:
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self.folder).free < _RESERVE_BYTES:
                self._reserve.unlink()

    def prune(self) -> None:
        """Drops old turns, daily or when the size nears its limit.

        The latest stays until it is too old.
        """
        now = time.time()
        with self.open() as records:
            if now - records.fact("pruned") < _DAY and not _is_crowded(records):
                return
            records.set_fact("pruned", now)
            records.execute("DELETE FROM turns WHERE time < ?", (now - MAX_AGE,))
            records.execute("DELETE FROM kept WHERE time < ?", (now - MAX_AGE,))
            records.execute("DELETE FROM restored WHERE time < ?", (now - MAX_AGE,))
            _drop_unused(records)
            # A kept version may be the only copy of the user's text, so it goes last.
            for table in ("turns", "kept"):
                while _is_crowded(records):
                    count = records.execute(f"SELECT count() FROM {table}").fetchone()[0]
                    if count <= 1:
                        break
                    older_half = f"SELECT number FROM {table} ORDER BY number LIMIT {count // 2}"
                    records.execute(f"DELETE FROM {table} WHERE number IN ({older_half})")
                    _drop_unused(records)
        for journal in self.folder.parent.glob("*/journal.db"):
            with contextlib.suppress(OSError):
                if journal.stat().st_mtime < now - MAX_AGE:
                    shutil.rmtree(journal.parent)


def _is_crowded(records: Records) -> bool:
    return records.size() > MAX_TOTAL_BYTES * 3 // 4 or records.pieces.size() > 2 * MAX_LARGE_BYTES


def _drop_unused(records: Records) -> None:
    records.execute("DELETE FROM changes WHERE turn NOT IN (SELECT id FROM turns)")
    records.execute("DELETE FROM traces WHERE turn NOT IN (SELECT id FROM turns)")
    states = {os.fsdecode(state) for (state,) in records.execute("SELECT state FROM kept")}
    query = "SELECT change FROM changes UNION ALL SELECT entries FROM folders"
    for (text,) in records.execute(query):
        states.update(file_states_in(text))
    used = {digest_of(state) for state in states}
    layouts = (records.layout(state) for state in states if is_large(state))
    records.pieces.keep_only(layout for layout in layouts if layout)
    digests = records.execute("SELECT digest FROM contents").fetchall()
    unused = [(digest,) for (digest,) in digests if digest not in used]
    records.executemany("DELETE FROM contents WHERE digest = ?", unused)
