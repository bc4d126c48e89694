"""Facts and earlier tasks in one SQLite file, with a word index that also works for Chinese."""

import contextlib
import re
import sqlite3
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...config.folders import Folders, make_private
from ...core.errors import AgentError
from ...core.text import one_line

VERSION = 1
MAX_CHARACTERS = 1000
MAX_TASKS = 1000  # in each workspace
EVERYWHERE = ""
_SCHEMA = (
    "CREATE TABLE memories (id INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT, kind TEXT, text TEXT,"
    " gist TEXT, time REAL, UNIQUE (scope, kind, gist))",
    "CREATE VIRTUAL TABLE words USING fts5(terms, tokenize = 'porter unicode61')",
    "CREATE TRIGGER forget AFTER DELETE ON memories"
    " BEGIN DELETE FROM words WHERE rowid = old.id; END",
)
_HAN = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_EMPTY_ENGLISH = (
    "a about all also an and any are as at be been but by can could did do does for from get give "
    "had has have how i if in into is it its just let make me my need no not now of on one or our "
    "please should show so tell than that the their then there these they this to up us use used "
    "uses using want was we were what when where which who why will with would you your file files "
    "project code request answer"
)
_EMPTY_WORDS = frozenset(_EMPTY_ENGLISH.split())
_EMPTY_CHINESE = re.compile(
    "怎么样?|什么|如何|为什么|哪[个里些]|这[个里些]|那[个里些]|一[个下些]"
    "|我们|你们|可以|请|帮我|文件|项目|代码|[的了吗呢吧啊是我你和把]"
)
_FILE_ENDING = re.compile(r"\.[a-z]{1,4}\b")  # the `.py` of `app.py`
_WORD = re.compile(r"[^\W_]+")  # letters and digits, so `max_steps` is two words


def terms(text: str) -> list[str]:
    """The words to index. Chinese has no spaces, so it gives overlapping pairs of characters."""
    text = _EMPTY_CHINESE.sub(" ", unicodedata.normalize("NFKC", text).lower())
    found = [word for word in re.findall(rf"[^\W_{_HAN}]+", text) if word not in _EMPTY_WORDS]
    for run in re.findall(f"[{_HAN}]+", text):
        found += [run[index : index + 2] for index in range(max(1, len(run) - 1))]
    return found


def key_words(text: str) -> str:
    """The text without punctuation, file endings and empty words.

    For a small model, these drown its meaning.
    """
    words = _WORD.findall(_FILE_ENDING.sub("", text.lower()))
    return " ".join([word for word in words if word not in _EMPTY_WORDS] or words)


@dataclass(frozen=True)
class Item:
    id: int
    scope: str
    kind: str
    text: str
    time: float


class Memory:
    def __init__(self, folders: Folders, root: Path) -> None:
        self.path = folders.data / "memory.db"
        self.scope = str(root).encode(errors="replace").decode()

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self.path.exists():
                make_private(self.path.parent)
                self.path.touch(0o600)
            with contextlib.closing(
                sqlite3.connect(self.path, timeout=20, isolation_level="IMMEDIATE")
            ) as connection:
                if connection.execute("PRAGMA user_version").fetchone()[0] != VERSION:
                    self._create(connection)
                with connection:
                    yield connection
        except (sqlite3.Error, OSError) as error:
            raise AgentError(
                "The memory in {path} cannot be used ({reason}). If it is damaged, move it away.",
                path=self.path,
                reason=error,
            ) from None

    def _create(self, connection: sqlite3.Connection) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")  # another process may be doing the same
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise AgentError(
                    "{path} was written by a newer agent-cli. Upgrade to read it.", path=self.path
                )
            if version == 0:
                for statement in (*_SCHEMA, f"PRAGMA user_version = {VERSION}"):
                    connection.execute(statement)

    def _add(self, connection: sqlite3.Connection, scope: str, kind: str, text: str) -> bool:
        """Saves a text. Texts that differ only in case, spacing or closing punctuation are one."""
        text = text.strip().encode(errors="replace").decode()
        gist = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".!。")
        same = "kind = ? AND gist = ? AND scope IN (?, ?)"
        refreshed = connection.execute(
            f"UPDATE memories SET time = ? WHERE {same}",
            (time.time(), kind, gist, scope, EVERYWHERE),
        )
        if refreshed.rowcount:
            return False
        if scope == EVERYWHERE:
            connection.execute(
                "DELETE FROM memories WHERE kind = ? AND gist = ? AND scope = ?",
                (kind, gist, self.scope),
            )
        row = connection.execute(
            "INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, ?)",
            (scope, kind, text, gist, time.time()),
        )
        connection.execute(
            "INSERT INTO words (rowid, terms) VALUES (?, ?)", (row.lastrowid, " ".join(terms(text)))
        )
        return True

    def add_fact(self, text: str, everywhere: bool = False) -> bool:
        """Saves a fact, and returns whether it is new."""
        with self._open() as connection:
            return self._add(connection, EVERYWHERE if everywhere else self.scope, "fact", text)

    def add_task(self, request: str, answer: str, files: list[str]) -> None:
        changed = f"\nFiles changed: {one_line(', '.join(files), 400)}" if files else ""
        text = f"Request: {one_line(request, 400)}\nAnswer: {one_line(answer, 600)}{changed}"
        with self._open() as connection:
            self._add(connection, self.scope, "task", text)
            oldest = (
                "SELECT id FROM memories WHERE scope = ? AND kind = 'task' "
                "ORDER BY id DESC LIMIT -1 OFFSET ?"
            )
            connection.execute(
                f"DELETE FROM memories WHERE id IN ({oldest})", (self.scope, MAX_TASKS)
            )

    def _select(self, condition: str, *values: object, join: str = "") -> list[Item]:
        if not self.path.exists():
            return []
        with self._open() as connection:
            query = (
                f"SELECT id, scope, kind, text, time FROM {join} memories "
                f"WHERE scope IN (?, ?) AND {condition}"
            )
            rows = connection.execute(query, (self.scope, EVERYWHERE, *values))
            return [Item(*row) for row in rows]

    def facts(self, after: int = 0, limit: int = -1) -> list[Item]:
        return self._select("kind = 'fact' AND id > ? ORDER BY id LIMIT ?", after, limit)

    def has_facts(self) -> bool:
        return bool(self._select("kind = 'fact' LIMIT 1"))

    def has_facts_beyond_ascii(self) -> bool:
        return bool(
            self._select("kind = 'fact' AND length(CAST(text AS BLOB)) > length(text) LIMIT 1")
        )

    def with_ids(self, ids: list[int]) -> list[Item]:
        placeholders = ",".join("?" * len(ids))
        found = {item.id: item for item in self._select(f"id IN ({placeholders})", *ids)}
        return [found[number] for number in ids if number in found]

    def matching(self, query: str, with_tasks: bool, limit: int = 20) -> list[Item]:
        """Searches by words. Terms hold only letters and digits, so none is read as syntax."""
        words = " OR ".join(
            f'"{term}"*' if len(term) == 1 and not term.isascii() else f'"{term}"'
            for term in list(dict.fromkeys(terms(query)))[:60]
        )
        if not words:
            return []
        condition = (
            "id = words.rowid AND words MATCH ? AND (? OR kind = 'fact') "
            "ORDER BY kind, rank LIMIT ?"
        )
        return self._select(condition, words, with_tasks, limit, join="words CROSS JOIN")

    def forget(self, number: int) -> bool:
        if not 0 < number < 1 << 62 or not self.with_ids([number]):
            return False
        with self._open() as connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("DELETE FROM memories WHERE id = ?", (number,))
        return True
