"""SQL on SQLite files in the workspace."""

import contextlib
import re
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from ...agent.scope import Scope
from ...agent.tool import Arguments
from ...core.errors import ToolError
from ...core.i18n import _
from ...core.outcome import Outcome
from ...core.text import one_line, take
from ...core.threads import in_thread, stop_if_abandoned
from ...tools.formats import BinaryFile, BinaryFormat, Window
from ...tools.reading import as_binary
from ...workspace import require_file

SECONDS = 10
MAX_ROWS = 200
_SCHEMA = "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"
_ASKS_FOR_THE_SCHEMA = ("", "schema", "tables", "show tables")
_COMMENT = re.compile(r"--.*|/\*(?s:.*?)\*/")  # `-- note` or `/* note */`
# A statement that is empty, or that opens or closes a transaction: `BEGIN IMMEDIATE`.
_BRACKETING = re.compile(r"((BEGIN|COMMIT|END)(\s+\w+){0,2})?", re.IGNORECASE)
# A statement that may start a new database: `CREATE TABLE …`.
_CREATES = re.compile(r"(?i)(^|;)\s*CREATE\s")
# `PRAGMA foreign_keys = ON`.
_ENABLES_FOREIGN_KEYS = re.compile(r"(?i)\bPRAGMA\s+foreign_keys\s*=\s*(ON|1|true)")
_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_QUESTIONS = {
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    "foreign_key_check",
    "integrity_check",
    "quick_check",
}
_SETTINGS = {
    "user_version",
    "application_id",
    "foreign_keys",
    "page_count",
    "page_size",
    "encoding",
    "data_version",
}


class _Writes(Exception):
    """The statement is not a plain read."""


def may_write(arguments: Arguments) -> bool:
    statement = str(arguments.get("sql", "")).strip(" .;\n").lower()
    only_reads = statement.startswith("select") or statement in _ASKS_FOR_THE_SCHEMA
    return ";" in statement or not only_reads


def _describe(scope: Scope, file: BinaryFile, window: Window) -> Outcome:
    outcome = as_binary(file)
    outcome.text += " It is a SQLite database: use QUERY_DB."
    return outcome


def _refuse_edit(path: str) -> ToolError:
    return ToolError("{path} is a database. Change it with QUERY_DB(path, sql).", path=path)


SQLITE = BinaryFormat(b"SQLite format 3", _describe, _refuse_edit)


async def query_db(scope: Scope, path: str, sql: str) -> Outcome:
    """Run SQL on a SQLite file. sql="schema" shows its tables."""
    real = scope.workspace.resolve(path, "read")
    if sql.strip(" .;\n").lower() in _ASKS_FOR_THE_SCHEMA:
        sql = _SCHEMA
    side_files = [Path(f"{real}{ending}") for ending in ("-journal", "-wal", "-shm")]
    for side_file in side_files:
        scope.workspace.resolve(str(side_file), "read")
    if real.exists() or not _CREATES.search(_COMMENT.sub("", sql)):
        require_file(scope.workspace, real)
        with contextlib.suppress(_Writes):
            return await in_thread(lambda: _run(scope, real, sql, writing=False))
    scope.workspace.resolve(path, "change")
    outcomes: list[Outcome] = []

    def write() -> None:
        outcomes.append(_run(scope, real, sql, writing=True))

    await scope.writer.let_change(real, sql, write, _settle, side_files)
    return outcomes[0]


def _run(scope: Scope, path: Path, sql: str, writing: bool) -> Outcome:
    refused: list[Exception] = []
    deadline = time.monotonic() + SECONDS
    existed = path.exists()

    def authorize(action: int, first: str | None, second: str | None, *_context: object) -> int:
        pragma = (first or "").lower() if action == sqlite3.SQLITE_PRAGMA else None
        # Table-valued functions ask to update sqlite_master, which no statement can really do.
        reads = action in _READING or (action == sqlite3.SQLITE_UPDATE and first == "sqlite_master")
        only_asks = pragma in _QUESTIONS or (pragma and not second)
        if action == sqlite3.SQLITE_ATTACH or second == "load_extension":
            refused.append(
                ToolError("A statement cannot reach another file, and VACUUM cannot run here.")
            )
        elif pragma and pragma not in _QUESTIONS | _SETTINGS:
            refused.append(ToolError("PRAGMA {name} is not allowed.", name=pragma))
        elif not (writing or reads or only_asks):
            refused.append(_Writes())
        return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK

    def overdue() -> bool:
        stop_if_abandoned()
        return time.monotonic() > deadline

    with contextlib.closing(_connect(path, "rwc" if writing else "rw")) as connection:
        try:
            if _ENABLES_FOREIGN_KEYS.search(sql):  # it does nothing after BEGIN
                connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN" if writing else "PRAGMA query_only = ON")
            connection.set_authorizer(authorize)
            connection.set_progress_handler(overdue, 10_000)
            tables = [
                _table(scope, connection.execute(statement)) for statement in _statements(sql)
            ]
            connection.set_authorizer(None)
            changed = (
                connection.total_changes
                if connection.in_transaction
                else "none, as it was rolled back"
            )
            connection.commit()
        except sqlite3.Error as error:
            connection.set_authorizer(None)
            connection.set_progress_handler(None, 0)
            connection.rollback()
            failure = refused[0] if refused else _explain(error, connection)
        else:
            done = f"Done. Rows changed: {changed}." if writing else ""
            text = "\n".join(filter(None, [*tables, done])) or "No rows."
            return Outcome(text, summary=_("lines: {count}", count=text.count("\n") + 1))
    if not existed:
        path.unlink(missing_ok=True)
    raise failure


def _table(scope: Scope, cursor: sqlite3.Cursor) -> str:
    if not cursor.description:
        return ""
    header = " | ".join(column[0] for column in cursor.description)
    rows = [
        " | ".join(_cell(value, 2000 if header == "sql" else 200) for value in row)
        for row in cursor.fetchmany(MAX_ROWS + 1)
    ]
    cursor.close()
    shown, more = take(rows[:MAX_ROWS], scope.room * 4 // 5)
    if more or len(rows) > MAX_ROWS:
        shown.append(f"[There are more rows. For the next, raise the OFFSET by {len(shown)}.]")
    return "\n".join([header, *(shown or ["[No rows.]"])])


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={mode}", uri=True, timeout=3, isolation_level=None
    )
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 20 << 20)
    return connection


def _settle(path: Path) -> None:
    """Moves a write-ahead log into the file itself, which is what undo saves."""
    if Path(f"{path}-wal").exists():
        with contextlib.closing(_connect(path, "rw")) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _statements(sql: str) -> Iterator[str]:
    """All run in one transaction of ours, so their own BEGIN and COMMIT are left out."""
    statement = ""
    for piece in sql.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            if not _BRACKETING.fullmatch(_COMMENT.sub("", statement).strip("; \n")):
                yield statement
            statement = ""
    if statement:
        yield statement[:-1]


def _cell(value: object, width: int) -> str:
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    return "NULL" if value is None else one_line(str(value), width)


def _explain(error: sqlite3.Error, connection: sqlite3.Connection) -> ToolError:
    if "interrupted" in str(error):
        return ToolError(
            "The statement took longer than {seconds} s and was stopped.", seconds=SECONDS
        )
    schema = ""
    if "no such" in str(error):
        schema = "\n".join(_cell(row[0], 500) for row in connection.execute(_SCHEMA).fetchmany(30))
    return ToolError(
        "SQLite says: {reason}. {schema}", reason=error, schema=schema and f"The schema:\n{schema}"
    )
