import json
import sys

import pytest
from server import Refusal, action, answer
from user import repository, snapshot

PYTEST = f'"{sys.executable}" -m pytest -q -p no:cacheprovider'
CHECK = f"\"{sys.executable}\" -c \"import sys; sys.exit(open('n').read() != 'right')\""


def gives(value, *others):
    """The replies of an attempt that writes a value, and holds to it through three failed checks."""
    return [action("EDIT_FILE", path="n", old="start", new=value) + "".join(others), *[answer(value)] * 3]


def test_the_first_attempt_that_passes_is_kept_and_the_whole_is_one_turn(user, server, ws):
    user.files({"n": "start"})
    before = snapshot(ws)
    replies = [*gives("wrong", action("CREATE_FILE", path="litter")), *gives("right")[:2]]
    result = user.task(*replies, check=CHECK, attempts=3, yes=True)
    assert (result.status, result.attempts, result.answer, result.steps) == ("done", 2, "right", 6)
    assert (result.files_changed, result.check_passed, sorted(snapshot(ws))) == (["n"], True, ["n"])
    assert [event.type for event in user.events if event.type in ("init", "result")] == ["init", "result"]
    first, fresh = server.requests[0], server.requests[4]
    assert ("temperature" in first, fresh["temperature"] > 0) == (False, True)
    assert fresh["messages"][-1]["content"].startswith(first["messages"][-1]["content"])
    assert "taken back" in fresh["messages"][-1]["content"]
    assert "litter" not in json.dumps(fresh)
    user.cli("undo")
    assert snapshot(ws) == before


def test_the_best_is_kept_when_none_passes(user, ws):
    tests = "".join(f"def test_{letter}():\n    assert '{letter}' in open('n').read()\n" for letter in "xyz")
    user.files({"n": "start", "test_n.py": tests})
    result = user.task(*gives("xy"), *gives("x"), check=PYTEST, attempts=2, yes=True)
    assert (result.status, result.attempts, result.answer, (ws / "n").read_text()) == ("check_failed", 2, "xy", "xy")
    assert user.notices[-1] == "No attempt succeeded. The best is kept: 1 of 2."


def test_a_stuck_model_starts_afresh_without_a_check(user):
    result = user.task(*[action("READ_FILE", path="none")] * 4, answer("found"), attempts=2)
    assert (result.status, result.attempts, result.answer) == ("done", 2, "found")


def test_the_users_own_edit_is_never_taken_back(user, ws):
    user.files({"n": "start", "notes": "old"})

    def the_user_saves(body):
        user.files({"notes": "mine", "made": "also mine"})
        return answer()

    first = gives("wrong", action("CREATE_FILE", path="made", content="model's"))
    user.task(first[0], the_user_saves, *first[2:], *gives("right")[:2], check=CHECK, attempts=2, yes=True)
    assert [(ws / name).read_text() for name in ("n", "notes", "made")] == ["right", "mine", "also mine"]


def test_a_failing_endpoint_leaves_the_earlier_attempt(user, ws):
    user.files({"n": "start"})
    result = user.task(*gives("wrong"), Refusal(400, {"error": {"message": "no"}}), check=CHECK, attempts=2, yes=True)
    assert (result.status, result.files_changed, (ws / "n").read_text()) == ("error", ["n"], "wrong")


def test_a_small_model_sees_the_failure_first_and_is_checked_after_each_edit(user, server):
    user.files({"n": "start"})
    edits = [action("EDIT_FILE", path="n", old=old, new=new) for old, new in [("start", "a"), ("a", "right")]]
    result = user.task(*edits, answer(), check=CHECK, yes=True, model="tiny-1b")
    assert "fails" in server.requests[0]["messages"][-1]["content"]
    assert (result.status, result.attempts, result.steps) == ("done", 1, 3)


def test_an_attempt_whose_tests_do_not_load_is_not_the_best(user, ws):
    tests = "".join(f"def test_{name}():\n    assert m.{name}\n" for name in "abc")
    user.files({"m.py": "a = 0\nb = 0\nc = 0\n", "test_m.py": f"import m\n{tests}"})
    first, second = (
        [action("EDIT_FILE", path="m.py", old="a = 0", new=new), *[answer()] * 3] for new in ("a = 1", "a = (")
    )
    user.task(*first, *second, check=PYTEST, attempts=2, yes=True)
    assert (ws / "m.py").read_text().startswith("a = 1")


@pytest.mark.posix
def test_a_commit_that_outlives_its_attempt_is_named_once(user, ws):
    repository(ws, {"n": "start"})
    commit = action("RUN_COMMAND", command="git -c user.name=a -c user.email=a@example.com commit -qam wrong")
    replies = [*gives("wrong", commit), *gives("worse"), *gives("right")[:2]]
    user.task(*replies, check=CHECK, attempts=3, yes=True, sandbox="off")
    assert sum("main stays at commit" in notice for notice in user.notices) == 1


@pytest.mark.posix
def test_an_attempt_that_moved_what_undo_lacks_is_not_taken_back(user, ws, monkeypatch):
    monkeypatch.setattr("agent_cli.undo.saving.MAX_LARGE_BYTES", 1 << 20)
    user.files({"n": "start", "data.csv": b"1,2\n" * (6 << 20)})
    result = user.task(
        *gives("wrong", action("RUN_COMMAND", command="gzip data.csv")), check=CHECK, attempts=2, yes=True
    )
    assert (result.status, result.attempts, (ws / "data.csv.gz").exists()) == ("check_failed", 1, True)
    assert any("could not bring back data.csv" in notice for notice in user.notices)


def test_a_file_of_the_best_attempt_that_cannot_return_is_named(user, ws):
    def after_a_save(body):
        user.files({"n": "mine"})
        return answer()

    user.files({"n": "start"})
    result = user.task(*gives("wrong"), after_a_save, answer(), answer(), check=CHECK, attempts=2, yes=True)
    assert ((ws / "n").read_text(), result.check_passed) == ("mine", None)
    assert "These stay as they are: n (changed since)" in user.notices
