"""What a small model is shown, and what its grammar allows."""

import shutil
import subprocess
import sys

import pytest
from server import action, answer

CODE = "def area(w, h):\n    return w + h\n"
TEST = "from a import area\n\nassert area(2, 3) == 6\nassert area(1, 1) == 1  # unread\n"
CHECK = f"{sys.executable} test_a.py"


@pytest.fixture
def ask(user, server):
    server.pages["/v1/models"] = {"data": [{"id": "tiny-1b", "owned_by": "llamacpp"}]}
    user.files({"a.py": CODE, "test_a.py": TEST})
    return lambda text, *replies, **settings: user.task(*replies, text=text, model="tiny-1b", yes=True, **settings)


def returning(expression):
    return action("WRITE_FUNCTION", path="a.py", content=f"def area(w, h):\n    return {expression}\n")


def test_a_change_that_takes_several_edits_gets_them_in_one_attempt(ask, server):
    result = ask("Fix a.py.", *map(returning, ["w", "h", "0", "w * h"]), answer(), check=CHECK)
    assert (result.status, result.attempts) == ("done", 1)
    assert "The check passes now" in server.told


def test_a_fix_may_use_any_tool_and_any_words(ask, server):
    ask("Fix a.py.")
    ask("Tidy a.py.")
    assert server.requests[0]["grammar"] == server.requests[1]["grammar"]


@pytest.mark.parametrize("text", ["Fix a.py, so that test_a.py passes.", "Make test_a.py pass."])
def test_the_failure_is_shown_in_place_of_the_test_file(ask, server, text):
    ask(text, returning("w * h"), answer(), check=CHECK)
    shown = server.requests[0]["messages"][-1]["content"]
    assert CODE in shown
    assert "assert area(2, 3) == 6" in shown
    assert "unread" not in shown


@pytest.mark.parametrize(("more", "is_shown"), [(0, True), (2, False)])
def test_only_a_tiny_project_is_shown_whole(ask, user, server, more, is_shown):
    user.files({f"m{number}.py": "" for number in range(more)})
    ask("Something is wrong here.")
    assert (CODE in server.requests[0]["messages"][-1]["content"]) == is_shown


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude"])
def test_an_ignored_or_secret_file_is_neither_shown_nor_offered(ask, user, server, ws, rules):
    (ws / "test_a.py").unlink()
    user.files({rules: "*.local.py\n", "keys.local.py": "canary = 1\n", ".env": "TOKEN=canary\n"})
    ask("Something is wrong here.")
    assert CODE in server.requests[0]["messages"][-1]["content"]
    assert "canary" not in server.everything
    assert "keys.local.py" not in server.everything
    assert ".env" not in server.requests[0]["grammar"]


def test_an_ignored_file_that_the_request_names_can_be_read(ask, user, server):
    user.files({".gitignore": "*.log\n", "build.log": "a line\n" * 20_000})
    ask("What does build.log say?")
    assert "build.log" in server.requests[0]["grammar"]


def test_every_attempt_sees_what_the_tests_do_not_cover(ask, user, server):
    guarded = CODE.replace(":\n", ':\n    """Of a rectangle."""\n    if w < 0:\n        raise ValueError(w)\n')
    user.files({"a.py": guarded})
    result = ask("Fix area in a.py.", *[returning("w"), *[answer()] * 3] * 3, check=CHECK, attempts=3)
    assert result.attempts == 3
    assert all("raise ValueError(w)" in str(request["messages"]) for request in server.requests)


def test_an_endless_loop_is_reported_and_not_waited_for(ask, user, server, monkeypatch):
    monkeypatch.setattr("agent_cli.extensions.checks.check.GLANCE_SECONDS", 1)
    user.files({"a.py": "def area(w, h):\n    import time\n    while True:\n        time.sleep(1)\n"})
    assert ask("Fix a.py.", returning("w * h"), answer(), check=CHECK, attempts=1).status == "done"
    assert "had not ended after 1 s" in server.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("text", "settings", "is_checked"),
    [
        ("Fix the bug.", {}, True),
        ("Tidy a.py.", {}, False),
        ("Fix the bug.", {"check": "off"}, False),
        ("Fix the bug.", {"sandbox": "off"}, False),
    ],
)
def test_a_fix_is_checked_by_the_projects_tests_without_a_flag(ask, user, text, settings, is_checked):
    if not shutil.which("bwrap"):
        pytest.skip("needs a sandbox")
    test = "class T(unittest.TestCase):\n    def test(self):\n        assert a.area(2, 3) == 6\n"
    user.files({"test_a.py": f"import unittest, a\n{test}"})
    result = ask(text, returning("w * h"), answer(), **settings)
    assert [command["exit_code"] for command in result.commands] == ([1, 0] if is_checked else [])


def test_in_the_chat_a_fix_that_changes_nothing_is_checked_too(user, server, bubblewrap):
    test = "import unittest, a\nclass T(unittest.TestCase):\n    def test(self):\n        assert a.area(2, 3) == 6\n"
    user.files({"a.py": CODE, "test_a.py": test})
    server.will(answer("There is no bug."), returning("w * h"), answer("Mended."))
    chat = user.start("-m", "tiny-1b", stdin=subprocess.PIPE)
    assert chat.communicate("Fix the bug.\n")[0] == "Mended.\n"
