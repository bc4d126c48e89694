"""Two conversations in one folder."""

import random

import pytest
from server import action

from agent_cli.undo.merge import merge_lines

LINES = "".join(f"line {number}\n" for number in range(9))


def conversation(user, *replies):
    """Has a turn in a new conversation, and returns a function that types into it."""
    session = user.task(*replies).session
    user.leave()

    def type_in(line):
        done = user.cli("chat", "-r", session, stdin=f"{line}\n")
        return done.stdout + done.stderr

    return type_in


def edit(old, new):
    return action("EDIT_FILE", path="shared", old=old, new=new)


def test_undo_redo_and_diff_mean_the_conversations_own_turns(user, ws):
    first = conversation(user, action("CREATE_FILE", path="first.txt", content="1"))
    second = conversation(user, action("CREATE_FILE", path="second.txt", content="2"))
    shown = first("/diff")
    assert "first.txt" in shown
    assert "second.txt" not in shown
    assert "nothing to undo" in first("/undo\n/undo")
    assert [path.name for path in ws.iterdir()] == ["second.txt"]
    second("/undo")
    first("/redo")
    assert [path.name for path in ws.iterdir()] == ["first.txt"]


def test_turns_that_share_a_file_are_undone_in_any_order(user, ws):
    user.files({"shared": LINES})
    first, second = conversation(user, edit("line 1", "one")), conversation(user, edit("line 7", "seven"))
    first("/undo")
    assert (ws / "shared").read_text() == LINES.replace("line 7", "seven")
    second("/undo")
    assert (ws / "shared").read_text() == LINES
    second("/redo")
    first("/redo")
    assert (ws / "shared").read_text() == LINES.replace("line 7", "seven").replace("line 1", "one")


def test_a_turn_whose_lines_another_has_changed_waits_for_that_one(user, ws):
    user.files({"shared": LINES})
    first, second = conversation(user, edit("line 1", "first")), conversation(user, edit("first", "second"))
    assert "another conversation has changed the same place" in first("/undo")
    assert "second" in (ws / "shared").read_text()
    second("/undo")
    first("/undo")
    assert (ws / "shared").read_text() == LINES


@pytest.mark.parametrize("seed", range(5))
def test_changes_to_different_lines_merge_and_changes_to_one_line_do_not(seed):
    rng, base = random.Random(seed), [f"{number}\n" for number in range(20)]

    def changed(edits):
        return [line for index, old in enumerate(base) for line in edits.get(index, [old])]

    for _ in range(100):
        places = rng.sample(range(0, 20, 2), 6)
        edits = [(place, [f"new {place} {n}\n" for n in range(rng.randrange(3))]) for place in places]
        one, other = dict(edits[:3]), dict(edits[3:])
        assert merge_lines(base, changed(one), changed(other)) == changed(one | other)
        assert merge_lines(base, changed(one), changed({places[0]: ["rival\n"]})) is None
