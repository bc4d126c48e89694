import sys

import pytest
from server import action, answer

from agent_cli import Decision
from agent_cli.extensions.checks.discovery import find_test_command
from agent_cli.extensions.checks.failures import essentials, failing_tests

PYTEST = f'"{sys.executable}" -m pytest -q -p no:cacheprovider'
PROJECT = {
    "shop.py": "def double(n):\n    return n + n\n\n\ndef half(n):\n    return n // 3\n",
    "test_shop.py": (
        "from shop import *\n\n\ndef test_double():\n    print('noise\\n' * 200)\n    assert double(4) == 8\n\n\n"
        "def test_half():\n    assert half(12) == 6\n"
    ),
}


def edit(old, new, path="shop.py"):
    return action("EDIT_FILE", path=path, old=old, new=new)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            {"AGENTS.md": "We use `ruff`. Test:\n```sh\n$ uv run pytest -x  # all\n```", "go.mod": ""},
            "uv run pytest -x",
        ),
        ({"AGENTS.md": "One: `pytest a.py::b`, in `pytest.ini`. All: `make test`.".encode("utf-16")}, "make test"),
        ({"AGENTS.md": "We use `unittest`:\r\n```sh\r\npython3 -m unittest\r\n```"}, "python3 -m unittest"),
        ({"AGENTS.md": "Snapshots: `npx jest -u`. Do not run `make test`, but `npm test`."}, "npm test"),
        ({"AGENTS.md": "```\npytest \\\n  -q\n```"}, "pytest -q"),
        ({"AGENTS.md": "It uses `pytest`.", "pytest.ini": "", "uv.lock": ""}, "uv run pytest -q"),
        ({"AGENTS.md": "运行 `tox`。"}, "tox"),
        ({"AGENTS.md": "```\ncd web\nnpm test\n```"}, None),
        ({"AGENTS.md": "Never `rm -rf x && pytest`."}, None),
        ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, "uv run pytest -q"),
        ({"package.json": '\ufeff{"scripts": {"test": "vitest"}}', "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\""}}'}, None),
        ({"package.json": "[", "Makefile": "check: a\r\ntest: b\r\n"}, "make test"),
        ({"Makefile": "test := 1\n", "Cargo.toml": ""}, "cargo test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"test_a.py": "class A(unittest.TestCase): ..."}, "python3 -m unittest"),
        ({"test_a.py": "assert 1"}, None),
    ],
)
def test_the_test_command_is_found(user, ws, files, command):
    user.files(files)
    assert find_test_command(ws) == command


def test_auto_says_when_there_is_nothing_to_run(user):
    result = user.task(check="auto")
    assert (result.status, result.check_passed, result.commands) == ("done", None, [])
    assert "No test command" in user.notices[0]


def test_old_failures_are_told_from_new_ones_with_their_values(user, server):
    user.files(PROJECT)
    user.task(edit("n + n", "n * 3"), answer(), check=PYTEST, yes=True, max_steps=3)
    assert "assert 12 == 8" in server.told
    assert "noise\nnoise" not in server.told
    assert "New since your changes: test_shop.py::test_double]" in server.told
    assert "before your changes too: test_shop.py::test_half." in server.told


def test_a_pass_after_editing_the_tests_is_named(user, server):
    user.files(PROJECT)
    server.will(edit("== 6", "== 4", "test_shop.py"), answer())
    done = user.cli("run", "x", "--check", PYTEST, "-y")
    assert "check passed, after tests were edited (test_shop.py)" in done.stderr


def test_a_checks_own_script_counts_as_a_test(user):
    user.files({"verify.py": "assert 0\n", "app.py": "a\n"})
    edits = edit("assert 0", "pass", "verify.py"), edit("a", "b", "app.py")
    assert user.task(*edits, check=f'"{sys.executable}" verify.py app.py', yes=True).tests_changed == ["verify.py"]


def test_a_declined_check_is_said_once(user):
    result = user.task(check="exit 1", mode="ask", approve=lambda question: Decision(False))
    assert (result.status, result.check_passed, result.steps) == ("done", None, 1)
    assert user.notices == ["The work is not checked: you declined exit 1"]


def test_lint_that_needs_approval_is_reported_as_not_run(user, ws):
    result = user.task(action("CREATE_FILE", path="a.py"), lint={"*.py": "exit 1"}, sandbox="off")
    assert (result.status, result.files_changed, result.commands) == ("done", ["a.py"], [])
    assert "Lint was not run" in user.results[0].output


@pytest.mark.parametrize(
    ("output", "name", "value"),
    [
        ("--- FAIL: TestSum (0.00s)\n    sum_test.go:9: got 3, want 4", "TestSum", "got 3, want 4"),
        ("test a::sum ... FAILED\nthread 'a' panicked at a.rs:3:5:\nassertion failed\n  left: 3", "a::sum", "left: 3"),
        ("  ● cart › sums\n\n    Expected: 4\n    Received: 3", "cart › sums", "Received: 3"),
        (" FAIL  a.test.ts > sums\nAssertionError: expected 3 to be 4", "a.test.ts > sums", "3 to be 4"),
        ("FAIL: test_sum (t.T.test_sum)\nAssertionError: 3 != 4", "test_sum (t.T.test_sum)", "3 != 4"),
    ],
)
def test_other_runners_are_understood(output, name, value):
    output = "compiling\n" * 300 + output + "\nfine\n" * 300
    assert failing_tests(output) == {name}
    assert value in essentials(output)
    assert len(essentials(output)) < 400
