"""What the releases promised: the files that they stored open whole, and programs written against them run."""

import asyncio
import contextlib
import hashlib
import json
import os
import re
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
from server import action, answer, stalls
from user import snapshot

from agent_cli.config.renames import folder_identity

# As each release wrote them, in the workspace /tmp/project.
STORED = Path(__file__).with_name("stored_by_0.1")
STORED_LATER = Path(__file__).with_name("stored_by_10de1cb")
CONVERSATIONS = {"xml": "2178f441", "react": "3a7e3dbd", "json": "4fd88365", "native": "e5c12dc2", "plan": "9a4db27e"}
EDITING = "316f1bf9"  # the later release's conversation that made the second turn


def lay_out(source, user, ws):
    """Puts the files where that release would have for this workspace, today."""
    name = hashlib.sha256(os.fsencode(os.path.normcase(ws))).hexdigest()[:16]
    places = {
        "journal.db": f"undo/{name}/journal.db",
        "grants.json": f"grants/{name}.json",
        "held.json": f"held/{name}.json",
        "place.json": f"places/{ws.stat().st_ino}.json",
    }
    for file in filter(Path.is_file, source.rglob("*")):
        inside = f"conversations/{name}/{file.name}" if file.suffix == ".jsonl" else places.get(file.name, file.name)
        (user.own / inside).parent.mkdir(parents=True, exist_ok=True)
        copy = shutil.copyfile(file, user.own / inside)
        if file.suffix != ".db":
            text = copy.read_bytes().replace(b'"/tmp/project"', json.dumps(str(ws)).encode())
            copy.write_bytes(re.sub(rb'"folder": "[^"]*"', f'"folder": "{folder_identity(ws)}"'.encode(), text))
    with contextlib.closing(sqlite3.connect(user.own / "memory.db")) as memory, memory:
        memory.execute("UPDATE memories SET scope = ?", (str(ws),))
    with contextlib.closing(sqlite3.connect(user.own / places["journal.db"])) as journal, journal:
        journal.execute("UPDATE turns SET time = ?", (time.time(),))


def journal_version(user):
    with contextlib.closing(sqlite3.connect(next(user.own.glob("undo/*/journal.db")))) as journal:
        return journal.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def stored(user, ws):
    lay_out(STORED, user, ws)
    user.files({"kept.txt": b"second\r\n", "xml.txt": "你好\n"})
    for file in ws.iterdir():
        file.chmod(0o644)


@pytest.mark.parametrize(
    ("protocol", "call"), [("xml", "你好"), ("react", "react.txt"), ("json", "four wide"), ("native", "rm react.txt")]
)
def test_a_conversation_goes_on(stored, user, server, protocol, call):
    assert user.task(resume=CONVERSATIONS[protocol], protocol=protocol).status == "done"
    for said in (f"A request under {protocol}.", call, f"{protocol} is done"):
        assert said in server.everything


def test_a_conversation_that_ended_in_plan_mode_is_told_that_it_is_over(stored, user, server):
    user.task(resume=CONVERSATIONS["plan"])
    assert "Plan mode is over" in server.told


def test_every_turn_is_undone_and_redone(stored, user, ws):
    before = snapshot(ws)
    assert user.cli("undo").returncode == 0
    assert [(ws / name).read_bytes() for name in ("kept.txt", "react.txt")] == [b"first\r\n", b"r"]
    user.cli("undo"), user.cli("undo")
    assert list(snapshot(ws)) == ["kept.txt"]
    for _turn in range(3):
        user.cli("redo")
    assert snapshot(ws) == before


def test_memories_settings_and_grants_hold(stored, user, server):
    assert "The tabs are four wide." in user.cli("memory", "search", "tabs").stdout
    assert all(name in user.cli("sessions").stdout for name in CONVERSATIONS.values())
    calls = [action("CALCULATOR", expression=str(number)) for number in range(8)]
    # --yes never grants the network, so only the stored grant lets this run.
    result = user.task(action("RUN_COMMAND", command="exit 0", needs=["network"]), *calls, yes=True)
    assert (result.status, result.steps, result.commands[0]["exit_code"]) == ("stuck", 9, 0)


def test_the_prompt_history_comes_back(stored, user):
    from terminal import Terminal
    from user import PROGRAM

    with contextlib.closing(Terminal([*PROGRAM, *user.options])) as terminal:
        terminal.wait("/help")
        terminal.type("\x1b[A")
        terminal.wait("/mode ask")


@pytest.fixture
def stored_later(user, ws):
    """Four turns: `mv out results`, an edit with `rm` and `ln`, a new AGENTS.md, and a draft that was undone."""
    lay_out(STORED_LATER, user, ws)
    files = {
        "kept.txt": b"second\r\n",
        "results/results.csv": "1,2\n",
        "AGENTS.md": "PLANTED\n",
        ".gitignore": "out/\n",
    }
    user.files(files)
    for name in files:
        (ws / name).chmod(0o644)
    (ws / "results").chmod(0o755)
    (ws / "link").symlink_to("kept.txt")


@pytest.mark.posix
def test_a_journal_of_version_2_is_migrated_and_its_turns_are_undone_and_redone(stored_later, user, ws):
    before = snapshot(ws)
    assert journal_version(user) == 2
    assert [user.cli("undo").returncode for _turn in range(2)] == [0, 0]
    assert journal_version(user) == 3
    assert sorted(snapshot(ws)) == [".gitignore", "gone.txt", "kept.txt", "results", "results/results.csv"]
    assert [(ws / name).read_bytes() for name in ("kept.txt", "gone.txt")] == [b"first\r\n", "你好\n".encode()]
    assert [user.cli("redo").returncode for _turn in range(2)] == [0, 0]
    assert snapshot(ws) == before
    user.cli("redo")
    assert (ws / "draft.txt").read_text() == "draft\n"


@pytest.mark.posix
def test_undoing_a_move_that_version_2_did_not_hold_leaves_the_only_copy(stored_later, user, ws):
    assert [user.cli("undo").returncode for _turn in range(3)] == [0, 0, 1]
    assert (ws / "results/results.csv").read_text() == "1,2\n"


@pytest.mark.posix
def test_a_migrated_journal_has_its_kept_versions_and_takes_new_commands(stored_later, user, ws):
    assert user.cli("restore", "draft.txt").returncode == 0
    assert (ws / "draft.txt").read_text() == "draft\n"
    before = snapshot(ws)
    result = user.task(action("RUN_COMMAND", command="rm -r results"), yes=True)
    assert result.files_changed == ["results/results.csv"]
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before


@pytest.mark.posix
def test_a_stored_conversation_undoes_its_own_turn(stored_later, user, ws):
    user.cli("chat", "-r", EDITING, stdin="/undo\n")
    assert (ws / "kept.txt").read_bytes() == b"first\r\n"
    assert (ws / "AGENTS.md").exists()


@pytest.mark.posix
def test_a_held_change_stays_held_until_it_is_trusted(stored_later, user, server):
    user.task()
    assert "PLANTED" not in str(server.requests[-1])
    user.task(trust=True)
    assert "PLANTED" in str(server.requests[-1])


@pytest.mark.posix
def test_a_stored_place_lets_conversations_and_undo_follow_a_rename(stored_later, user, ws, server):
    if not folder_identity(ws):
        pytest.skip("this file system keeps no time of birth")
    user.ws = ws.rename(ws.with_name("renamed"))
    user.options[1] = str(user.ws)
    assert EDITING in user.cli("sessions").stdout
    assert user.task(resume=EDITING).status == "done"
    assert "rm gone.txt" in server.everything
    assert user.cli("undo").returncode == 0
    assert not (user.ws / "AGENTS.md").exists()


def test_a_program_that_uses_every_public_name_runs(server, ws):
    from agent_cli import (
        Agent,
        ConfigError,
        Decision,
        Event,
        Init,
        Notice,
        Question,
        Result,
        Step,
        Thought,
        ToolError,
        ToolResult,
        ToolUse,
        Usage,
        tool,
    )

    @tool(read_only=True)
    def look(word: str) -> str:
        raise ToolError(f"No {word}.")

    @tool
    async def shout(text: str) -> str:
        return text.upper()

    def approve(question: Question) -> Decision:
        asked.append((question.kind, bool(question.subject), question.reason, bool(question.always), question.diff))
        return Decision(True, False, "")

    async def watch(agent: Agent) -> list[Event]:
        return [event async for event in agent.stream("Go.", images=[])]

    asked = []
    server.will(
        "<thought>Hm.</thought>" + action("look", word="luck"), action("shout", text="a"), "<action>(", answer()
    )
    options = {"model": "scripted", "base_url": server.url, "api_key": "key", "embeddings": {"model": "off"}}
    with Agent(ws, mode="ask", tools=[look, shout], approve=approve, yes=False, trust=False, **options) as agent:
        match asyncio.run(watch(agent)):
            case [
                Init(session, "scripted", _),
                Step(True, Usage(_, 0, 10)),
                Thought("Hm."),
                ToolUse(_, "look", {"word": "luck"}),
                ToolResult(_, False, "Error: No luck."),
                Step(),
                ToolUse(),
                ToolResult(_, True, "A"),
                Step(False),
                Notice(str()),
                Step(),
                Result("done", "Done.", 4, [], Usage(), same, [], None, "") as result,
            ]:
                assert (session, result.to_dict()["usage"]["output_tokens"]) == (same, 40)
            case events:
                pytest.fail(str(events))
        assert (asked, asyncio.run(agent.arun("More.")).status) == ([("tool", True, "", True, "")], "done")
    with Agent(ws, resume=session, **options) as agent:
        server.will(lambda body: agent.cancel() or stalls())
        assert agent.run("Stop.").status == "interrupted"
    with pytest.raises(ConfigError):
        Agent(ws, protocol="none")
