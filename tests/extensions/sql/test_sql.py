import contextlib
import sqlite3

import pytest
from user import snapshot


@pytest.fixture
def query(user, ws):
    with contextlib.closing(sqlite3.connect(ws / "a b#%41.db")) as connection:
        connection.executescript("CREATE TABLE t (n, name); INSERT INTO t VALUES (1, '甲'), (2, NULL);")
    return lambda sql: user.call("QUERY_DB", path="a b#%41.db", sql=sql)


def test_queries_give_capped_tables_and_the_schema(query):
    assert query("SELECT * FROM t").output == "n | name\n1 | 甲\n2 | NULL"
    assert "CREATE TABLE t" in query("schema").output
    assert "CREATE TABLE t" in query("SELECT * FROM wrong").output
    assert (
        "OFFSET by 200"
        in query("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r").output
    )


def test_a_write_is_all_or_nothing_and_can_be_undone(query, user, ws):
    before = snapshot(ws)
    assert not query("DELETE FROM t; SELECT wrong").ok
    assert snapshot(ws) == before
    assert query("UPDATE t SET name = 'a;b'").output.endswith("2.")
    assert user.events[-1].files_changed == ["a b#%41.db"]
    user.cli("undo")
    assert snapshot(ws) == before


def test_no_statement_reaches_another_file(query, user, ws, tmp_path):
    for sql in (f"ATTACH '{tmp_path}/out.db' AS o", f"VACUUM INTO '{tmp_path}/out.db'", "SELECT load_extension('x')"):
        assert not query(sql).ok
    assert not user.call("QUERY_DB", path="out.db", sql="SELECT 1").ok
    assert not list(tmp_path.rglob("out.db"))


def test_an_endless_query_is_stopped(query, monkeypatch):
    monkeypatch.setattr("agent_cli.extensions.sql.database.SECONDS", 0.2)
    assert (
        "stopped"
        in query("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r").output
    )


def test_a_scripts_own_transaction_and_pragma_are_honoured(query):
    assert query(
        "-- set up\nBEGIN IMMEDIATE; CREATE TABLE p (id INTEGER PRIMARY KEY); CREATE TABLE c (id REFERENCES p); COMMIT;"
    ).ok
    assert not query("PRAGMA foreign_keys=ON; INSERT INTO c VALUES (1)").ok
    assert "rolled back" in query("BEGIN; DELETE FROM t; ROLLBACK;").output
