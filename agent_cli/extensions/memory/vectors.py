"""The vector index.

It is a cache beside the memory, so a new model, or a lost index, loses nothing.
"""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path

import apsw
import sqlite_vec

from ...config.folders import make_private
from ...core.errors import AgentError
from .embedding import Embedder
from .store import Item, Memory

VERSION = 1
BATCH = 64


class Vectors:
    def __init__(
        self, store: Memory, config: dict[str, str], cache: Path, progress: Callable[[str], None]
    ) -> None:
        self._store = store
        self._embedder = Embedder(config, progress)
        identity = f"{VERSION} {self._embedder.identity} {store.scope}"
        key = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._path = make_private(cache / "vectors") / f"{key}.db"

    async def nearest(self, query: str, least: float) -> list[Item]:
        wanted = (await self._embedder.embed([query]))[0]
        try:
            # Python's own sqlite3 is often built without extensions.
            with contextlib.closing(apsw.Connection(str(self._path))) as index:
                index.set_busy_timeout(20_000)
                index.enable_load_extension(True)
                index.load_extension(sqlite_vec.loadable_path())
                index.execute("PRAGMA mmap_size = 268435456")
                await self._catch_up(index, len(wanted))
                search = "SELECT rowid, distance FROM vectors WHERE vector MATCH ? AND k = 30"
                rows = index.execute(search, (wanted.tobytes(),)).fetchall()
        except apsw.Error as error:
            self._path.unlink(missing_ok=True)
            raise AgentError(
                "The vector index failed, and is rebuilt next time: {reason}", reason=error
            ) from None
        # For vectors of length 1, this turns the Euclidean distance into the cosine.
        return self._store.with_ids(
            [int(str(number)) for number, gap in rows if 1 - float(str(gap)) ** 2 / 2 >= least]
        )

    async def _catch_up(self, index: apsw.Connection, size: int) -> None:
        index.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS vectors USING vec0(vector float[{size}])"
        )
        index.execute("CREATE TABLE IF NOT EXISTS indexed (id INTEGER PRIMARY KEY, digest TEXT)")
        latest = index.execute("SELECT id, digest FROM indexed ORDER BY id DESC LIMIT 1").fetchone()
        last, digest = latest or (0, "")
        if last and list(map(_digest, self._store.with_ids([int(str(last))]))) != [digest]:
            # That fact was forgotten, or the memory is another file by now.
            live = {(item.id, _digest(item)) for item in self._store.facts()}
            with index:
                for row in index.execute("SELECT id, digest FROM indexed").fetchall():
                    if tuple(row) not in live:
                        index.execute(
                            "DELETE FROM vectors WHERE rowid = ?; DELETE FROM indexed WHERE id = ?",
                            (row[0], row[0]),
                        )
            last = index.execute("SELECT coalesce(max(id), 0) FROM indexed").get
        while facts := self._store.facts(after=int(str(last)), limit=BATCH):
            vectors = await self._embedder.embed([fact.text for fact in facts])
            with index:
                for fact, vector in zip(facts, vectors, strict=True):
                    index.execute(
                        "INSERT OR IGNORE INTO indexed VALUES (?, ?)", (fact.id, _digest(fact))
                    )
                    if index.changes():
                        index.execute(
                            "INSERT INTO vectors (rowid, vector) VALUES (?, ?)",
                            (fact.id, vector.tobytes()),
                        )
            last = facts[-1].id


def _digest(fact: Item) -> str:
    return hashlib.sha256(fact.text.encode()).hexdigest()[:16]
