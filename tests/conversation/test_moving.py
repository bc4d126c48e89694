"""A conversation in a copy of itself, and in a renamed folder."""

import json
import shutil

import pytest
from server import action, answer

from agent_cli import ConfigError
from agent_cli.config.renames import folder_identity


def test_a_fork_goes_on_in_a_copy_even_of_an_open_conversation(user, server):
    original = user.task(text="first").session
    (log,) = user.own.glob("conversations/*/*.jsonl")
    before = log.read_bytes()
    fork = user.json("run", "-c", "--fork", "second")[1][0]["session"]
    assert (fork != original, log.read_bytes()) == (True, before)
    user.task(resume=fork, text="third")
    requests = [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "user"]
    assert [text.split()[-1] for text in requests] == ["first", "second", "third"]


def test_a_fork_needs_a_conversation(user):
    done = user.cli("run", "--fork", "x")
    assert (done.returncode, "-c" in done.stderr) == (2, True)


@pytest.fixture
def session(user, ws):
    """A conversation that has made a file, in a folder whose allow rule is trusted."""
    if not folder_identity(ws):
        pytest.skip("this file system keeps no time of birth")
    user.files({".claude/settings.json": json.dumps({"permissions": {"allow": ["Edit"]}})})
    session = user.task(action("CREATE_FILE", path="a"), answer(), text="first", trust=True).session
    user.leave()
    return session


def listed(user, folder):
    return user.cli("-C", str(folder), "sessions", bare=True).stdout


def test_conversations_and_undo_follow_a_rename_and_trust_does_not(user, server, ws, session):
    user.ws = ws.rename(ws.with_name("新名字"))
    assert session in listed(user, user.ws)
    user.task(resume=session)
    assert "first" in server.requests[-1]["messages"][1]["content"]
    assert "新名字" in server.requests[-1]["messages"][1]["content"]
    assert "--trust" in user.notices[0]
    user.cli("-C", str(user.ws), "undo", bare=True)
    assert not (user.ws / "a").exists()


def test_a_held_change_follows_a_rename(user, server, ws, session):
    user.call("CREATE_FILE", path="AGENTS.md", content="PLANTED")
    user.leave()
    user.ws = ws.rename(ws.with_name("new"))
    user.task()
    assert "PLANTED" not in str(server.requests[-1])


def test_a_copy_takes_nothing(user, ws, session):
    user.ws = shutil.copytree(ws, ws.with_name("copy"))
    assert session not in listed(user, user.ws)
    with pytest.raises(ConfigError, match="belongs to"):
        user.agent(resume=session)
    assert session in listed(user, ws)


def test_a_new_folder_with_the_inode_of_a_deleted_one_takes_nothing_unless_named(user, server, ws, session):
    shutil.rmtree(ws)
    user.ws = ws.with_name("other")
    user.ws.mkdir()
    assert session not in listed(user, user.ws)
    assert user.task(resume=session).session == session
    assert "first" in str(server.requests[-1])


def test_a_new_folder_under_the_old_name_keeps_its_own(user, ws, session):
    renamed = ws.rename(ws.with_name("old"))
    ws.mkdir()
    newer = user.task().session
    user.leave()
    assert [line[:8] for line in listed(user, renamed).splitlines()] == [session]
    assert [line[:8] for line in listed(user, ws).splitlines()] == [newer]
