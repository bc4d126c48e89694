"""Taking an attempt back, and putting it back, inside a running turn."""

import asyncio

import pytest
from user import snapshot, write

from agent_cli.config.folders import Folders
from agent_cli.undo.journal import Journal
from agent_cli.undo.record import TurnRecord, changed_files
from agent_cli.workspace.gate import Workspace


@pytest.fixture
def journal(ws):
    write(ws, {"a": "first", "b": "first"})
    return Journal(Workspace(ws), Folders.find(), print, print)


def during_a_command(journal, turn, files):
    async def watch():
        async with journal.commands.watching(turn):
            write(journal.workspace.root, files)

    asyncio.run(watch())


def test_the_best_attempt_is_put_back_and_all_is_one_turn(journal, ws):
    turn, start = TurnRecord("s", "try"), snapshot(ws)
    during_a_command(journal, turn, {"a": "best", "new/c": "best"})
    best_tree, best = snapshot(ws), journal.take_back(turn)
    assert (snapshot(ws), changed_files(turn.changes), best.left) == (start, [], {})
    during_a_command(journal, turn, {"a": "worse", "b": "worse"})
    journal.take_back(turn)
    assert not journal.put_back(turn, best).left
    assert (snapshot(ws), changed_files(turn.changes)) == (best_tree, ["a", "new/c"])
    assert not journal.undo().left
    assert snapshot(ws) == start
    assert journal.undo() is None
    journal.redo()
    assert snapshot(ws) == best_tree


def test_what_the_user_saved_between_calls_or_during_the_check_is_left(journal, ws):
    turn = TurnRecord("s", "try")
    during_a_command(journal, turn, {"a": "attempt", "c": "attempt", "d": "attempt"})
    write(ws, {"c": "mine"})
    with turn.checking():
        during_a_command(journal, turn, {"a": "mine", "b": "mine", "new": "mine"})
    attempt = journal.take_back(turn)
    assert (sorted(attempt.left), attempt.by_command) == (["a", "b", "c"], ["d"])
    assert {path.name: path.read_text() for path in ws.iterdir()} == dict.fromkeys(["a", "b", "c", "new"], "mine")
    write(ws, {"d": "mine"})
    assert list(journal.put_back(turn, attempt).left) == ["d"]
    assert (ws / "d").read_text() == "mine"
