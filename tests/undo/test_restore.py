"""Undo never destroys, and says what it could not do."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
import zlib
from types import SimpleNamespace

import pytest
from server import action, answer
from user import git, python_command, repository, snapshot

from agent_cli.config.folders import Folders
from agent_cli.presentation.wording import summary
from agent_cli.undo.journal import Journal
from agent_cli.undo.schema import STEPS
from agent_cli.undo.states import file_state
from agent_cli.workspace.gate import Workspace

UNCONFINED = {"sandbox": "off", "yes": True}


def journal(ws):
    return Journal(Workspace(ws), Folders.find(), print, print)


def test_a_save_during_a_command_outlives_undo_and_later_turns(user, ws):
    user.files({"notes": "old", "code": "1"})
    user.task(
        action("EDIT_FILE", path="code", old="1", new="2"), action("RUN_COMMAND", command="echo mine> notes"), yes=True
    )
    mine = (ws / "notes").read_bytes()
    assert "may be among them: notes\n" in user.cli("undo").stderr
    with sqlite3.connect(journal(ws).store.path) as connection:  # the turn is too old, and pruning is due
        connection.executescript("UPDATE turns SET time = 1; DELETE FROM facts")
    user.task(action("UPDATE_FILE", path="notes", content="later"), action("RUN_COMMAND", command="exit 0"), yes=True)
    for _ in range(2):
        assert user.cli("restore", "notes").returncode == 0
        assert (ws / "notes").read_bytes() == mine
    latest, first = user.cli("restore", "--list", "notes").stdout.splitlines()
    assert latest.endswith("notes  before a restore")
    assert first.endswith("notes  before the undo of: Do it.")
    user.cli("restore", str(ws / "notes"), latest.split()[0])
    assert (ws / "notes").read_text() == "later"


@pytest.mark.parametrize(("words", "code"), [([], 2), (["other"], 1), (["a", "99"], 2), (["a", "b"], 2), (["a"], 1)])
def test_a_restore_that_cannot_be_done_changes_nothing(user, ws, words, code):
    user.task(action("CREATE_FILE", path="a", content="text"))
    journal(ws).undo()
    user.files({"a/inner": "mine"})
    before = snapshot(ws)
    assert user.cli("restore", *words).returncode == code
    assert snapshot(ws) == before


def test_two_instances_editing_one_file_lose_no_edit(user, ws, server):
    user.files({"file": "".join(f"{name}{step} old\n" for name in "ab" for step in range(10, 34))})
    together = threading.Barrier(2, timeout=60)

    def reply(body):
        if len(body["messages"]) > 2:
            return answer()
        together.wait()
        lines = [f"{body['messages'][1]['content'][-1]}{step}" for step in range(10, 34)]
        return "".join(action("EDIT_FILE", path="file", old=f"{line} old", new=f"{line} new") for line in lines)

    server.otherwise = reply
    processes = [user.start("run", name, "--output-format", "stream-json") for name in "ab"]
    events = [json.loads(line) for process in processes for line in process.communicate()[0].splitlines()]
    results = [event for event in events if event["type"] == "tool_result"]
    assert [result["output"] for result in results if not result["ok"]] == []
    assert (ws / "file").read_text().count("new") == len(results) == 48


def test_a_wait_for_another_instance_is_announced(user, ws, server):
    server.will(action("CREATE_FILE", path="a"))
    with journal(ws).store.writing():
        process = user.start("run", "x")
        assert any("Waiting for another agent-cli" in line for line in process.stderr)
        assert not (ws / "a").exists()
    assert process.wait() == 0
    assert (ws / "a").exists()


def test_undo_names_the_commit_the_stash_and_the_branch_that_stay(user, ws):
    repository(ws, {"a": "1"})
    as_me = "git -c user.name=a -c user.email=a@example.com"
    user.task(action("EDIT_FILE", path="a", old="1", new="2"))
    steps = f"git switch -qc topic && {as_me} stash -q && git stash apply -q && {as_me} commit -qam two"
    user.task(action("RUN_COMMAND", command=steps), **UNCONFINED)
    done = user.cli("undo")
    assert (done.returncode, (ws / "a").read_text()) == (0, "1")
    for words in ("branch topic stays", f"topic stays at commit {git(ws, 'rev-parse', 'HEAD')[:7]}", "stash stays"):
        assert words in done.stderr


@pytest.mark.posix
def test_a_new_hook_config_or_git_file_is_named_in_the_summary(user, ws, server):
    repository(ws, {"sub/a": "1"})
    user.configure('sandbox = "off"')
    steps = "echo x > .git/hooks/pre-commit; git config core.pager x; echo 'gitdir: ../nowhere' > sub/.git"
    server.will(action("RUN_COMMAND", command=steps))
    (summary,) = (line for line in user.cli("run", "x", "-y").stderr.splitlines() if line.startswith("Changed:"))
    assert all(name in summary for name in (".git/config changed", ".git/hooks/pre-commit created", "sub/.git created"))
    assert set(journal(ws).undo().left) == {".git/config", ".git/hooks/pre-commit", "sub/.git"}


@pytest.mark.parametrize("entries", [2, 9], ids=["outgrown", "too large"])
def test_past_the_limit_nothing_is_said_to_be_unchanged(user, ws, server, monkeypatch, entries):
    monkeypatch.setattr("agent_cli.undo.scan.MAX_ENTRIES", 4)
    user.files({str(number): "" for number in range(entries)})
    user.task(action("CREATE_FILE", path="earlier"))
    result = user.task(action("RUN_COMMAND", command="mkdir a b c"), yes=True)
    assert (result.to_dict()["recorded"], result.files_changed) == (False, [])
    assert "not recorded" in "\n".join(summary(result))
    assert "No files changed" not in "\n".join(summary(result))
    assert "not recorded" in user.cli("diff").stderr
    assert "not recorded" in journal(ws).undo().left["."]
    assert (ws / "earlier").exists()


def test_a_journal_that_fills_up_during_a_command_says_not_recorded(user, monkeypatch):
    def full(records, turn, changes, by_command=False):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr("agent_cli.undo.store.Records.add", full)
    result = user.task(action("RUN_COMMAND", command="mkdir a"), yes=True)
    assert (result.status, result.recorded) == ("error", False)


def test_read_only_files_and_folders_are_deleted_and_undone(user, ws):
    user.files({"locked/a": "1", "tree/inner/b": "1", "c": "1"})
    for name in ("tree/inner/b", "c", "tree/inner"):
        (ws / name).chmod(0o555)
    user.task(action("EDIT_FILE", path="locked/a", old="1", new="1 and 2"))
    (ws / "locked").chmod(0o555)
    before, locked = snapshot(ws), (ws / "locked").stat().st_mode
    user.task(action("DELETE_DIR", path="tree") + action("DELETE_FILE", path="c"))
    assert snapshot(ws).keys() == {"locked", "locked/a"}
    assert not journal(ws).undo().left
    assert snapshot(ws) == before
    assert not journal(ws).undo().left
    assert ((ws / "locked/a").read_text(), (ws / "locked").stat().st_mode) == ("1", locked)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a file away")
def test_roots_undo_leaves_files_to_their_owner(user, ws):
    user.files({"d/a": "1", "b": "1"})
    for path in (ws, *ws.rglob("*")):
        os.chown(path, 1234, 1234)
    user.task(action("DELETE_DIR", path="d") + action("EDIT_FILE", path="b", old="1", new="2"))
    journal(ws).undo()
    assert [path.stat().st_uid for path in ws.rglob("*")] == [1234] * 3


def test_a_create_that_failed_is_no_change(user, ws, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(22, "Invalid argument")

    # Windows refuses to write, and even to look at, a name such as a?b.
    monkeypatch.setattr("agent_cli.undo.writer.write_atomically", refuse)
    real = os.lstat
    monkeypatch.setattr(os, "lstat", lambda path, **more: (refuse if str(path).endswith("bad") else real)(path, **more))
    result = user.task(action("CREATE_FILE", path="bad"))
    assert (user.results[0].ok, result.files_changed, journal(ws).undo()) == (False, [], None)
    assert "Invalid argument" in user.results[0].output


@pytest.mark.posix
def test_sigterm_in_mid_write_leaves_no_draft(ws):
    program = (
        "import os, pathlib, signal, sys; from agent_cli.workspace.atomic import write_atomically\n"
        "os.fsync = lambda file: signal.raise_signal(signal.SIGTERM)\n"
        "write_atomically(pathlib.Path(sys.argv[1]), b'whole', 0o644)"
    )
    assert subprocess.run([sys.executable, "-c", program, ws / "a"]).returncode == -15
    assert {path.name: path.read_text() for path in ws.iterdir()} == {"a": "whole"}


@pytest.mark.posix
def test_a_tree_1200_folders_deep_is_made_watched_deleted_and_undone(user, ws):
    deep = "d/" * 1200 + "file"
    try:
        assert user.call("CREATE_FILE", path=deep, content="1").ok
        assert user.task(action("RUN_COMMAND", command=f"echo 2 > {deep}"), yes=True).files_changed == [deep]
        assert user.task(action("DELETE_DIR", path="d")).files_changed == [deep]
        assert not journal(ws).undo().left
        assert (ws / deep).read_text() == "2\n"
    finally:
        subprocess.run(["rm", "-rf", ws / "d"], check=True)  # pytest's own clean-up recurses


def test_a_journal_of_the_first_version_opens_whole(user, ws):
    user.files({"a": "new", "b": "same"})
    mode, store = (ws / "a").stat().st_mode, journal(ws).store
    old, new, same = (file_state(text, mode) for text in (b"old", b"new", b"same"))
    store.folder.mkdir(parents=True)
    with sqlite3.connect(store.path) as connection:
        connection.executescript(";".join([*STEPS[0], "PRAGMA user_version = 1"]))
        for state, text in ((old, b"old"), (new, b"new"), (same, b"same")):
            connection.execute("INSERT INTO contents VALUES (?, ?)", (state.split(":")[2], zlib.compress(text)))
        connection.execute("INSERT INTO turns VALUES (1, 'turn', 'session', 'Edit a', ?, 0)", (time.time(),))
        connection.execute("INSERT INTO changes VALUES (1, 'turn', ?)", (json.dumps(["a", old, new]),))
        connection.execute("INSERT INTO facts VALUES ('generation', 7)")
        tree = [{"a": None, "b": None, "c": 1}, {"a": new, "b": same, "c": same}]
        connection.execute("INSERT INTO tree VALUES (x'', ?)", (json.dumps(tree),))
        connection.execute("INSERT INTO commands VALUES ('killed', 'turn')")  # it had deleted c
    assert journal(ws).undo().done == ["a", "c"]
    assert [(ws / name).read_text() for name in "abc"] == ["old", "same", "same"]


def test_an_edit_waits_for_a_program_that_has_the_file_open(user, ws, monkeypatch):
    user.files({"a": "1"})
    with (ws / "a").open() as reader:  # only Windows minds
        monkeypatch.setattr("agent_cli.workspace.atomic.time", SimpleNamespace(sleep=lambda seconds: reader.close()))
        assert user.call("EDIT_FILE", path="a", old="1", new="2").ok
    assert (ws / "a").read_text() == "2"


def test_undo_names_each_branch_that_moved_and_where_it_was(user, ws):
    repository(ws, {"a": "1"})
    git(ws, "commit", "--allow-empty", "-m", "second")
    first, second = (git(ws, "rev-parse", name)[:7] for name in ("HEAD~", "HEAD"))
    user.task(action("RUN_COMMAND", command="git branch x/y && git reset -q HEAD~1 && echo 1 > b"), **UNCONFINED)
    said = user.cli("undo").stderr
    assert f"x/y stays at commit {second}.\n" in said
    assert f"main stays at commit {first}. It was at {second}." in said


def test_what_undo_cannot_bring_back_is_called_gone_and_its_copy_is_kept(user, ws):
    user.files({"node_modules/mine": "text", "node_modules/.package-lock.json": "{}"})
    code = "import os, shutil; os.rename('node_modules/mine', 'b'); shutil.rmtree('node_modules')"
    user.task(action("RUN_COMMAND", command=python_command(code)), yes=True)
    assert "node_modules (gone, and undo cannot bring it back)" in user.cli("undo").stderr
    user.cli("restore", "b")
    assert (ws / "b").read_text() == "text"


def test_undo_names_a_deleted_branch_with_its_commit(user, ws):
    repository(ws, {"a": "1"})
    git(ws, "branch", "topic")
    user.task(action("RUN_COMMAND", command="git branch -D topic && echo two> a"), **UNCONFINED)
    assert f"topic stays deleted. It was at {git(ws, 'rev-parse', 'HEAD')[:7]}" in user.cli("undo").stderr


def test_a_long_list_of_what_is_left_folds(user):
    user.task("".join(action("CREATE_FILE", path=f"f{number}") for number in range(40)))
    user.files({f"f{number}": "mine" for number in range(40)})
    done = user.cli("undo")
    assert (done.returncode, done.stderr.count("Left alone"), "10 more" in done.stderr) == (1, 30, True)
