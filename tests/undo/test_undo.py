import os
import random
import shutil
import sqlite3
import sys
import time

import pytest
from server import action, answer
from user import eventually, git, python_command, repository, snapshot

from agent_cli.config.folders import Folders
from agent_cli.undo.journal import Journal
from agent_cli.undo.states import read_state
from agent_cli.workspace.gate import Workspace

YES = {"yes": True}


def journal(ws):
    return Journal(Workspace(ws), Folders.find(), print, print)


def random_change(rng):
    a, b = (rng.choice(["a", "b.txt", "d", "d/c", "d/e", "d/e/f", "名 字", ".env"]) for _ in range(2))
    shell = [
        f"echo {rng.random()} >> '{a}'", f"rm -rf '{a}'", f"mv '{a}' '{b}'", f"mkdir -p '{a}'", f"chmod 751 '{a}'",
        f"ln -s '{a}' '{b}'", f"rm -rf '{a}'; printf '\\377\\0' > '{a}'", f"cp -r '{a}' '{b}'",
    ]  # fmt: skip
    if sys.platform == "win32":
        first, second = (f'"{os.path.normpath(name)}"' for name in (a, b))
        shell = [f"echo {rng.random()} >> {first}", f"del /q {first}", f"rmdir /s /q {first}", f"mkdir {first}"]
        shell += [f"move /y {first} {second}", f"copy /y {first} {second}"]
    tools = [
        action("CREATE_FILE", path=a, content="new\n"), action("UPDATE_FILE", path=a, content=str(rng.random())),
        action("DELETE_FILE", path=a), action("DELETE_DIR", path=a), action("CREATE_DIR", path=a),
        action("MOVE", source=a, destination=b),
    ]  # fmt: skip
    return rng.choice([*tools, *(action("RUN_COMMAND", command=command) for command in shell)])


@pytest.mark.parametrize("seed", range(8))
def test_undo_gives_each_earlier_tree_and_redo_each_later_one(user, ws, server, seed):
    rng = random.Random(seed)
    user.files({"a": "one\r\n", "d/c": b"\xff\0", ".env": "A=1", ".gitignore": ".env"})
    trees, agent = [snapshot(ws)], user.agent(yes=True)
    for _ in range(3):
        server.script.clear()
        user.task(*(random_change(rng) for _ in range(6)), agent=agent)
        trees += [snapshot(ws)] * (snapshot(ws) != trees[-1])
    assert len(trees) > 1
    for tree in reversed(trees[:-1]):
        assert not journal(ws).undo().left
        assert snapshot(ws) == tree
    for tree in trees[1:]:
        assert not journal(ws).redo().left
        assert snapshot(ws) == tree


def test_undo_diff_and_redo_need_neither_git_nor_a_model(user, ws, server):
    user.files({"a": "one\n"})
    user.task(action("EDIT_FILE", path="a", old="one", new="two"))
    assert user.cli("diff", "-C", str(ws), bare=True).stdout == "--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+two\n"
    assert user.cli("undo", "-C", str(ws), bare=True).returncode == 0
    assert snapshot(ws).keys() == {"a"}
    assert (ws / "a").read_text() == "one\n"
    user.leave()
    user.cli("run", "-c", "next")
    assert "The user undid" in server.told
    user.cli("redo")
    assert (ws / "a").read_text() == "two\n"
    assert sys.platform == "win32" or not any(path.stat().st_mode & 0o077 for path in user.own.rglob("*"))


def test_what_the_user_changed_since_is_left_alone_and_named(user, ws):
    user.files({"a": "1", "b": "1", "c": "1"})
    user.task(action("EDIT_FILE", path="a", old="1", new="2") + action("EDIT_FILE", path="c", old="1", new="2"))
    user.files({"a": "mine", "b": "mine"})
    done = user.cli("undo")
    assert done.returncode == 1
    assert "Left alone: a" in done.stderr
    assert [(ws / name).read_text() for name in "abc"] == ["mine", "mine", "1"]


def test_the_users_edit_between_two_commands_is_not_the_turns(user, ws):
    second = action("RUN_COMMAND", command="echo 1 > b")
    result = user.task(
        action("RUN_COMMAND", command="echo 1 > a"), lambda body: user.files({"mine": "x"}) or second, **YES
    )
    assert result.files_changed == ["a", "b"]
    journal(ws).undo()
    assert snapshot(ws).keys() == {"mine"}


def test_a_dependency_folder_is_named_as_not_covered(user):
    user.files({"node_modules/a/index.js": "1", "node_modules/.package-lock.json": "{}"})
    user.task(action("RUN_COMMAND", command=python_command("import shutil; shutil.rmtree('node_modules')")), **YES)
    assert "node_modules" in user.notices[-1]


def test_a_git_checkout_is_blocked_or_undone(user, ws):
    repository(ws, {"a": "committed"})
    user.files({"a": "dirty", "nested/x": ""})
    git(ws / "nested", "init")
    user.task(action("RUN_COMMAND", command="git checkout -- .", needs=["git"]), allow=["git"], **YES)
    assert (ws / "a").read_text() == "committed"
    history = snapshot(ws / ".git"), snapshot(ws / "nested/.git")
    journal(ws).undo()
    assert (ws / "a").read_text() == "dirty"
    assert (snapshot(ws / ".git"), snapshot(ws / "nested/.git")) == history


@pytest.mark.parametrize("damage", ["garbage", "contents", "missing"])
def test_a_damaged_journal_never_makes_things_worse(user, ws, damage):
    user.files({"a": "1"})
    user.task(action("EDIT_FILE", path="a", old="1", new="2"))
    (file,) = user.own.glob("undo/*/journal.db")
    if damage == "garbage":
        file.write_bytes(b"garbage" * 999)
    elif damage == "contents":
        with sqlite3.connect(file) as connection:
            connection.execute("UPDATE contents SET data = x'00'")
    else:
        shutil.rmtree(file.parent)
    assert user.cli("undo").returncode == (damage != "missing")
    assert (ws / "a").read_text() == "2"
    assert user.call("EDIT_FILE", path="a", old="2", new="3").ok


def test_old_turns_are_pruned(user, ws):
    user.task(action("CREATE_FILE", path="old", content="ancient"))
    with sqlite3.connect(next(user.own.glob("undo/*/journal.db"))) as connection:
        connection.executescript("UPDATE turns SET time = 1; DELETE FROM facts")
    user.task(action("CREATE_FILE", path="new"))
    assert journal(ws).undo().done == ["new"]
    assert journal(ws).undo() is None


def test_a_command_is_undone_after_a_kill(user, ws, server):
    user.files({"a": "1"})
    before = snapshot(ws)
    server.will(
        action("RUN_COMMAND", command=python_command("import os, time; os.rename('a', 'made'); time.sleep(99)"))
    )
    process = user.start("run", "x", "-y")
    eventually((ws / "made").exists)
    # On a busy machine the last sign of life can be older, and undo then takes the change for the user's.
    [pulse] = user.own.glob("undo/*/*.pulse")
    eventually(lambda: pulse.stat().st_mtime >= (ws / "made").stat().st_ctime)
    process.kill()
    process.wait()
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before


@pytest.mark.parametrize("seed", range(4))
def test_a_kill_at_any_moment_tears_and_loses_nothing(user, ws, server, seed):
    rng, body = random.Random(seed), "line\n" * 40_000
    user.files({"big": f"v0\n{body}"})
    before = snapshot(ws)
    for n in range(30):
        server.will(
            action("EDIT_FILE", path="big", old=f"v{n}\n", new=f"v{n + 1}\n")
            + action("CREATE_FILE", path=f"d/{n}", content="x")
        )
    process, steps = user.start("run", "the first request"), rng.randint(2, 5)
    eventually(lambda: len(server.requests) >= steps)
    time.sleep(rng.random() / 10)
    process.kill()
    process.wait()
    assert (ws / "big").read_text().partition("\n")[2] == body
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before
    sent, server.script = server.requests[-1]["messages"], []
    assert user.cli("run", "--continue", "go on").returncode == 0
    assert server.requests[-1]["messages"][: len(sent) - 1] == sent[:-1]


def test_two_processes_share_a_journal(user, ws, server):
    def reply(body):
        name, step = body["messages"][1]["content"][-1], len(body["messages"]) // 2
        return action("CREATE_FILE", path=f"{name}{step}", content=name) if step < 8 else answer()

    server.otherwise = reply
    assert [process.wait() for process in [user.start("run", name) for name in "ab"]] == [0, 0]
    assert len(snapshot(ws)) == 14
    assert [len(journal(ws).undo().done) for _ in "ab"] == [7, 7]


def test_redo_never_revives_a_turn_that_was_given_up(user, ws):
    user.files({"a": "0"})
    for attempt in ("bad", "good"):
        user.task(action("EDIT_FILE", path="a", old="0", new=attempt))
        journal(ws).undo()
    journal(ws).redo()
    assert journal(ws).redo() is None
    assert (ws / "a").read_text() == "good"


def test_a_rename_of_case_alone_is_undone_where_case_is_ignored(user, ws, monkeypatch):
    user.files({"readme": "text"})
    user.task(action("MOVE", source="readme", destination="README"))
    monkeypatch.setattr(
        "agent_cli.undo.restore.read_state",
        lambda path, *keep: read_state(
            str(ws / ("README" if path.lower().endswith("readme") and (ws / "README").exists() else path))
        ),
    )
    journal(ws).undo()
    assert snapshot(ws).keys() == {"readme"}


@pytest.mark.posix
def test_a_new_repository_and_a_lost_one_are_named(user, ws):
    assert user.task(action("RUN_COMMAND", command="git init -q ."), **YES).files_changed == [".git/config"]
    user.task(action("RUN_COMMAND", command="rm -rf .git"), sandbox="off", **YES)
    assert user.notices[-1].endswith(": .git")
    assert list(journal(ws).undo().left) == [".git"]


def test_a_mode_that_the_disk_chose_does_not_block_undo(user, ws):
    agent, mask = user.agent(), os.umask(0o077)
    try:
        user.task(action("CREATE_FILE", path="d/a"), agent=agent)
    finally:
        os.umask(mask)
    assert not journal(ws).undo().left
    assert snapshot(ws) == {}


def test_rewind_takes_the_users_commands_back_too_and_undo_takes_no_file(user, ws, server):
    server.will(action("CREATE_FILE", path="a"))
    done = user.cli(stdin="go\n/undo a\n!echo more >> a && echo 1 > z\n/rewind 1\n")
    assert "takes no arguments" in done.stderr
    assert snapshot(ws) == {}


@pytest.mark.parametrize("disguise", ["echo build/> .gitignore", "echo a> build/pyvenv.cfg"])
def test_a_folder_that_the_command_itself_makes_look_like_output_is_still_covered(user, ws, disguise):
    user.files({"build/make.sh": "mine"})
    before = snapshot(ws)
    user.call("RUN_COMMAND", YES, command=f"{disguise} && echo broken> build/make.sh")
    assert (journal(ws).undo().left, snapshot(ws)) == ({}, before)


def test_a_folder_of_dependencies_is_covered_if_git_tracks_a_file_in_it(user, ws):
    repository(ws, {"vendor/modules.txt": "", "vendor/patched.go": "mine", "go.mod": ""})
    user.call("RUN_COMMAND", YES, command="echo x> vendor/patched.go")
    journal(ws).undo()
    assert (ws / "vendor/patched.go").read_text() == "mine"
