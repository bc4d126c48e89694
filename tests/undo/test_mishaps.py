"""Kills, full disks and swapped links."""

import contextlib
import os
import sqlite3
import subprocess
import sys

import pytest
from server import action
from user import PROGRAM, eventually, snapshot

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_a_database_is_restored_after_a_kill_in_mid_write(user, ws, server, journal_mode):
    with contextlib.closing(sqlite3.connect(ws / "app.db")) as database:
        database.executescript(f"PRAGMA journal_mode = {journal_mode}; CREATE TABLE t (x); INSERT INTO t VALUES (1)")
    before = snapshot(ws)
    sql = f"DELETE FROM t; INSERT INTO t {ENDLESS} SELECT zeroblob(50) FROM n"
    server.will(action("QUERY_DB", path="app.db", sql=sql))
    process = user.start("run", "x")
    eventually(lambda: sum(path.stat().st_size for path in ws.glob("app.db*") if path.exists()) > 1 << 20)
    process.kill()
    process.wait()
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before


@pytest.mark.posix
@pytest.mark.parametrize("limit", [0, 1 << 20], ids=["no room for the journal", "no room for the file"])
def test_an_undo_that_cannot_write_keeps_its_turn(user, ws, limit):
    import resource

    user.files({"big": "x" * (2 << 20), "small": "1"})
    user.task(action("CREATE_FILE", path="earlier"))
    before = snapshot(ws)
    user.task(action("DELETE_FILE", path="big") + action("DELETE_FILE", path="small"))
    failed = subprocess.run(
        [*PROGRAM, *user.options, "undo"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 1
    assert "Traceback" not in failed.stderr
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount of its own")
def test_undo_works_while_the_data_folder_is_full(user, ws, server):
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    user.files({"a": "old"})
    user.own.mkdir()
    server.will(action("EDIT_FILE", path="a", old="old", new="new"))
    script = (
        'mount -t tmpfs -o size=4m,mode=700 none "$AGENT_CLI_HOME" && "$@" run x && grep -q new "$0" || exit 9\n'
        'cat /dev/zero > "$AGENT_CLI_HOME/filler"; "$@" undo'
    )
    done = subprocess.run([*alone, script, ws / "a", *PROGRAM, *user.options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (ws / "a").read_text() == "old"


@pytest.mark.posix
@pytest.mark.parametrize("undoing", [False, True], ids=["a file tool", "undo"])
def test_a_folder_that_becomes_a_link_at_the_last_moment_leads_nowhere(user, ws, tmp_path, monkeypatch, undoing):
    from agent_cli.config.folders import Folders
    from agent_cli.undo.journal import Journal
    from agent_cli.workspace.gate import Workspace

    outside, real_replace = tmp_path / "elsewhere", os.replace
    user.files({"d/a": "old"})
    (outside / "a").write_text("outside")

    def swap_and_replace(source, destination, **folders):
        """What a job could do, after every check has passed."""
        if os.path.basename(destination) == "a":
            (ws / "d").rename(ws / "aside")
            (ws / "d").symlink_to(outside)
            (outside / os.path.basename(source)).write_text("bait")
        real_replace(source, destination, **folders)

    change = action("EDIT_FILE", path="d/a", old="old", new="new")
    if undoing:
        user.task(change)
    monkeypatch.setattr(os, "replace", swap_and_replace)
    if undoing:
        Journal(Workspace(ws), Folders.find(), print, print).undo()
    else:
        user.task(change)
    assert (outside / "a").read_text() == "outside"
    assert (ws / "aside/a").read_text() == ("old" if undoing else "new")
