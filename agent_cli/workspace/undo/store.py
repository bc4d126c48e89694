"""The journal's SQLite file: contents by hash, turns, and the tree as it was last seen."""

import contextlib
import hashlib
import json
import re
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from ...config.folders import make_private
from ...core.errors import AgentError
from ...core.i18n import _
from .states import Change, digest_of

VERSION = 1
MAX_TOTAL_BYTES = 2 << 30
MAX_AGE_DAYS = 30
_DAY = 86400
_SCHEMA = (
    "CREATE TABLE contents (digest TEXT PRIMARY KEY, data BLOB)",
    "CREATE TABLE turns (number INTEGER PRIMARY KEY, id TEXT UNIQUE, session TEXT, label TEXT, time REAL,"
    " undone INTEGER DEFAULT 0)",
    "CREATE TABLE changes (number INTEGER PRIMARY KEY, turn TEXT, change TEXT)",
    "CREATE INDEX changes_of_turn ON changes (turn)",
    "CREATE TABLE tree (folder BLOB PRIMARY KEY, entries TEXT)",
    "CREATE TABLE commands (id TEXT PRIMARY KEY, turn TEXT)",
    "CREATE TABLE notes (session TEXT, text TEXT)",
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value)",
)


class Records:
    """One transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.execute, self.executemany = connection.execute, connection.executemany

    def fact(self, name: str) -> float:
        row = self.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row[0] if row else 0

    def set_fact(self, name: str, value: float) -> None:
        self.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def keep(self, state: str, content: bytes) -> None:
        digest = digest_of(state)
        if not self.execute("SELECT 1 FROM contents WHERE digest = ?", (digest,)).fetchone():
            self.execute("INSERT INTO contents VALUES (?, ?)", (digest, zlib.compress(content, 1)))

    def content(self, state: str) -> bytes | None:
        """A file's saved bytes, or None if they are missing or damaged."""
        row = self.execute("SELECT data FROM contents WHERE digest = ?", (digest_of(state),)).fetchone()
        try:
            content = zlib.decompress(row[0])
        except (zlib.error, TypeError):
            return None
        return content if hashlib.sha256(content).hexdigest() == digest_of(state) else None

    def add(self, turn: str, changes: list[Change]) -> None:
        self.executemany("INSERT INTO changes VALUES (NULL, ?, ?)", [(turn, json.dumps(change)) for change in changes])

    def changes(self, turn: str) -> list[Change]:
        rows = self.execute("SELECT change FROM changes WHERE turn = ? ORDER BY number", (turn,))
        try:
            return [Change(*json.loads(change)) for (change,) in rows]
        except (ValueError, TypeError) as error:
            raise sqlite3.DatabaseError(error) from None

    def size(self) -> int:
        pages, free, size = (
            self.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)


class Store:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self.folder, self._warn = folder, warn
        self.path = folder / "journal.db"

    @contextlib.contextmanager
    def open(self) -> Iterator[Records]:
        """Opens a transaction, which keeps other processes out until it ends."""
        try:
            with contextlib.closing(self._begin()) as connection:
                yield Records(connection)
                connection.commit()
        except sqlite3.OperationalError as error:
            raise self._unusable(error) from None
        except sqlite3.DatabaseError:
            self._set_aside()
            raise AgentError("The undo journal was damaged and has been set aside. Try again.") from None

    def _unusable(self, error: Exception) -> AgentError:
        return AgentError(
            "The undo journal in {folder} cannot be written ({reason}), so no file will be changed. "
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
            self._warn(_("The undo journal was damaged and has been set aside. Earlier turns cannot be undone."))
            return self._begin()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=60, isolation_level=None)
        try:
            if not connection.execute("PRAGMA page_count").fetchone()[0]:
                connection.execute("PRAGMA auto_vacuum = FULL")
            connection.execute("BEGIN IMMEDIATE")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise AgentError("{path} was written by a newer agent-cli. Upgrade to read it.", path=self.path)
            if version == 0:
                for statement in (*_SCHEMA, f"PRAGMA user_version = {VERSION}"):
                    connection.execute(statement)
        except BaseException:
            connection.close()
            raise
        return connection

    def _set_aside(self) -> None:
        self.path.replace(self.path.with_suffix(".damaged"))
        self.path.with_name("journal.db-journal").unlink(missing_ok=True)

    def prune(self) -> None:
        """Drops old turns, daily or when the size nears its limit. The latest stays until it is too old."""
        now, comfortable = time.time(), MAX_TOTAL_BYTES * 3 // 4
        with self.open() as records:
            if now - records.fact("pruned") < _DAY and records.size() < comfortable:
                return
            records.set_fact("pruned", now)
            records.execute("DELETE FROM turns WHERE time < ?", (now - MAX_AGE_DAYS * _DAY,))
            _drop_unused(records)
            while (
                records.size() > comfortable
                and (count := records.execute("SELECT count() FROM turns").fetchone()[0]) > 1
            ):
                records.execute(
                    "DELETE FROM turns WHERE number IN (SELECT number FROM turns ORDER BY number LIMIT ?)",
                    (count // 2,),
                )
                _drop_unused(records)
        for journal in self.folder.parent.glob("*/journal.db"):
            with contextlib.suppress(OSError):
                if journal.stat().st_mtime < now - MAX_AGE_DAYS * _DAY:
                    shutil.rmtree(journal.parent)


def _drop_unused(records: Records) -> None:
    records.execute("DELETE FROM changes WHERE turn NOT IN (SELECT id FROM turns)")
    used: set[str] = set()
    for (text,) in records.execute("SELECT change FROM changes UNION ALL SELECT entries FROM tree"):
        used.update(re.findall(r":([0-9a-f]{64})", text))
    unused = [row for row in records.execute("SELECT digest FROM contents").fetchall() if row[0] not in used]
    records.executemany("DELETE FROM contents WHERE digest = ?", unused)
