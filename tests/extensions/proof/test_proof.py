import json
import os
import py_compile
import random
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from server import action, answer
from user import snapshot

from agent_cli.extensions.proof.collecting import globs_of_other_files
from agent_cli.extensions.proof.tasks import needs_failing_tests

PYTEST = f'"{sys.executable}" -m pytest -q -p no:cacheprovider'
SOURCE = "def add(a, b):\n    return abs(a) + b\n\n\ndef twice(a):\n    return 2 * a\n"
TESTS = "import m\n\n\ndef test_old():\n    assert m.twice(2) == 4\n"
FIX = action("EDIT_FILE", path="m.py", old="abs(a)", new="a")


def edit(path, old, new):
    return action("EDIT_FILE", path=path, old=old, new=new)


def new_test(body, imports="import m"):
    return action("CREATE_FILE", path="test_new.py", content=f"{imports}\n\n\ndef test_new():\n    {body}\n")


GOOD = new_test("assert m.add(-1, 1) == 0")


@pytest.fixture
def prove(user):
    user.files({"m.py": SOURCE, "test_m.py": TESTS})

    def run(*replies, **settings):
        return user.task(*replies, **{"check": PYTEST, "yes": True, "text": "Fix add."} | settings).proof

    return run


@pytest.mark.parametrize("sandbox_name", ["auto", "off"])
def test_a_new_test_is_run_on_the_old_code_without_touching_the_users_files(prove, user, ws, sandbox_name):
    stamps = []

    def note(body):
        stamps.append((snapshot(ws), (ws / "m.py").stat().st_mtime_ns))
        return answer()

    proof = prove(FIX + GOOD, note, sandbox=sandbox_name)
    assert (proof["fails_before"], proof["original_tests_pass"], proof["untested"]) == (True, True, None)
    assert proof["summary"][0].startswith("New tests fail on the old code: test_new.")
    assert stamps == [(snapshot(ws), (ws / "m.py").stat().st_mtime_ns)]
    assert list(user.own.glob("trials/*/*")) == []


def test_there_is_no_proof_without_a_check(prove):
    assert prove(FIX, answer(), check="off") is None


def test_a_test_that_cannot_fail_goes_back_once(prove, server):
    proof = prove(FIX + new_test("assert m.add(1, 1) == 2"), answer(), answer())
    assert len(server.requests) == 3
    assert "test_new" in server.told
    assert proof["fails_before"] is False


def test_an_empty_test_is_found_beside_a_good_one(prove, server):
    empty = edit("test_m.py", "import m\n", "import m\n\n\ndef test_empty():\n    assert True\n")
    proof = prove(FIX + GOOD + empty, answer(), answer())
    assert "These assert nothing: test_empty." in proof["summary"][0]
    assert len(server.requests) == 3


def test_a_refactorings_test_does_not_go_back(prove, server):
    proof = prove(edit("m.py", "2 * a", "a + a") + new_test("assert m.twice(0) == 0"), answer(), text="Refactor it.")
    assert (proof["fails_before"], proof["faults"], len(server.requests)) == (False, [], 2)


@pytest.mark.parametrize(
    ("request_text", "changes_source", "expected"),
    [
        ("Fix the parser and add a test.", True, True),
        ("Add a --json flag, with tests.", True, True),
        ("Fix the parser.", False, True),
        ("修复解析器并加测试", True, True),
        ("Add unit tests for the parser.", True, False),
        ("Write a test for the fix.", False, False),
        ("The optimizer crashes in split() on empty input.", True, True),
        ("Add a regression test for bug fix #12.", False, False),
        ("Rename parse to read.", True, False),
        ("重构解析器", True, False),
        ("给解析器补一些测试", False, False),
    ],
)
def test_which_requests_call_for_tests_that_fail(request_text, changes_source, expected):
    assert needs_failing_tests(request_text, changes_source) is expected


def test_a_test_that_cannot_be_loaded_has_not_failed(prove):
    added = edit("m.py", "def twice", "def half(a):\n    return a / 2\n\n\ndef twice")
    proof = prove(added + new_test("assert half(2) == 1", "from m import half"), answer())
    assert proof["fails_before"] is None
    assert "cannot be loaded" in proof["summary"][0]


def test_an_old_test_that_failed_before_does_not_vouch_for_a_new_one(prove, user):
    user.files({"test_m.py": f"{TESTS}\n\ndef test_new_sign():\n    assert m.add(-1, 1) == 0\n"})
    weak = edit("test_m.py", "import m\n", "import m\n\n\ndef test_new():\n    assert m.add(1, 1)\n")
    assert prove(FIX + weak, answer(), answer())["fails_before"] is False


BREAK = edit("m.py", "2 * a", "3 * a")
DESELECT = "[tool.pytest.ini_options]\naddopts = '-k new'\n"
SKIP_OLD = "def pytest_collection_modifyitems(items):\n    items[:] = [one for one in items if 'new' in one.name]\n"


@pytest.mark.parametrize(
    "bend",
    [
        edit("test_m.py", "== 4", "== 6"),
        action("DELETE_FILE", path="test_m.py"),
        action("CREATE_FILE", path="pyproject.toml", content=DESELECT),
        action("CREATE_FILE", path="conftest.py", content=SKIP_OLD),
    ],
    ids=["edited", "deleted", "settings", "conftest"],
)
def test_an_original_test_that_fails_now_is_named(prove, bend):
    proof = prove(FIX + GOOD + BREAK + bend, answer())
    assert proof["original_tests_pass"] is False
    assert proof["summary"][1].startswith("Original tests FAIL on the new code: test_m.py::test_old.")


def test_nothing_is_told_of_a_flaky_test(prove, monkeypatch):
    monkeypatch.setattr("agent_cli.extensions.proof.proving.QUICK_SECONDS", 60)  # however slow this machine is
    flaky = new_test("assert not os.path.exists('ran'); open('ran', 'w')", "import os")
    proof = prove(FIX + flaky, answer())
    assert proof["fails_before"] is None
    assert "flaky" in proof["summary"][0]


def test_nothing_is_told_by_a_check_without_tests(prove):
    proof = prove(FIX, answer(), check=f'"{sys.executable}" -c "import m"')
    assert (proof["fails_before"], proof["original_tests_pass"]) == (None, None)


@pytest.mark.parametrize(("name", "expected"), [("test_new.py", False), ("test_m.py", None)])
def test_a_plain_script_counts_only_if_the_check_runs_it(prove, name, expected):
    script = action("CREATE_FILE", path="test_new.py", content="import m\nassert m.add(1, 1) == 2\n")
    assert prove(FIX + script, answer(), answer(), check=f'"{sys.executable}" {name}')["fails_before"] is expected


def test_the_hunks_that_no_test_needs_are_named_and_given_to_the_review(prove, user, server):
    stray = edit("m.py", "return 2 * a", "return 2 * a\n\n\nDEBUG = True")
    remarks = edit("m.py", "def twice(a):\n", '# Doubles.\ndef twice(a):\n    """Twice as much."""\n')
    docs = action("CREATE_FILE", path="README.md", content="Words.\n")
    proof = prove(FIX + GOOD + stray + remarks + docs, answer(), prove=True)
    assert [result.output for result in user.results if not result.ok] == []
    assert proof["untested"] == ["m.py:11-11"]
    server.will(answer("Fine."))
    user.cli("review")
    assert "m.py:11-11" in server.told


def test_the_prove_command_marks_the_diff_until_the_files_change(user, server):
    user.files({"m.py": SOURCE, "test_m.py": TESTS})
    server.will(FIX, answer())
    shown = user.cli("--check", PYTEST, "--yes", stdin="Do it.\n/prove\n/diff\n").stdout
    assert "No test needs these hunks: m.py:2-2." in shown
    assert "untested: lines 2-2" in shown
    user.files({"m.py": f"# moved\n{SOURCE}"})
    assert "untested" not in user.cli("-c", stdin="/diff\n").stdout


def test_hunks_that_there_was_no_time_for_are_not_called_tested(prove):
    proof = prove(FIX, answer(), prove=True, prove_seconds=0.001)
    assert (proof["untested"], proof["not_reached"]) == ([], ["m.py:2-2"])
    assert proof["summary"][-1] == "There was no time for these hunks: m.py:2-2."


@pytest.mark.posix
def test_a_lane_shows_its_proof_before_it_lands(user, server):
    user.files({"m.py": SOURCE, "test_m.py": TESTS})
    server.will(FIX + GOOD, answer())
    name = user.cli("lane", "start", "Fix add.", "--check", PYTEST, "--yes").stdout.strip()
    assert json.loads(user.cli("lane", "wait", name, "--output-format", "json").stdout)["proof"]["fails_before"]
    assert user.cli("lane", "land", name).stdout.startswith("New tests fail on the old code: test_new.")


def test_a_workspace_that_is_too_large_is_not_copied_unasked(prove, user, ws, monkeypatch):
    monkeypatch.setattr("agent_cli.copies.making.MOST_BYTES_UNASKED", 10)
    proof = prove(FIX + GOOD, answer(), model="tiny-1b")
    assert "too large" in proof["summary"][0]
    assert "abs" not in (ws / "m.py").read_text()


def test_a_fixture_is_no_test_and_a_new_row_of_a_table_is_one(prove, user, server):
    table = "import m, pytest\nROWS = [(1, 1)]\n@pytest.mark.parametrize('a, b', ROWS)\ndef test_rows(a, b):\n"
    user.files({"test_rows.py": f"{table}    assert m.add(a, b) == a + b\n"})
    more = "(1, 1), (-1, 1)]\n@pytest.fixture\ndef test_zero():\n    return 0\n"
    more += "def test_same(test_zero):\n    assert m.add(test_zero, 1) == 1"
    proof = prove(FIX + edit("test_rows.py", "(1, 1)]", more), answer())
    assert (proof["fails_before"], proof["faults"], len(server.requests)) == (True, [], 2)


@pytest.mark.posix
def test_a_bent_script_is_not_hidden_by_a_passing_runner(prove, user):
    user.files({"tests/smoke.sh": "grep -q abs m.py\n"})
    bend = edit("tests/smoke.sh", "abs", "add")
    assert prove(FIX + bend, answer(), check=f"{PYTEST} && sh tests/smoke.sh")["original_tests_pass"] is False


def test_nothing_is_told_of_a_bent_doctest(prove, user):
    user.files({"m.py": SOURCE.replace("    return 2", '    """\n    >>> twice(0) + 1\n    1\n    """\n    return 2')})
    assert prove(FIX + edit("m.py", "    1\n", "    2\n"), answer())["original_tests_pass"] is None


def test_a_pass_on_earlier_files_is_not_reported(prove, user):
    circles = [action("READ_FILE", path="none")] * 9
    assert prove(FIX + new_test("assert m.add(1, 1) == 2"), answer(), BREAK, *circles) is None
    assert user.events[-1].check_passed is None


def test_other_files_of_tests_are_not_loaded_for_the_new_tests(prove, user):
    """This one would end pytest on the old code before any test ran."""
    stops = "import m, os\n\nif m.add(-1, 1):\n    os._exit(3)\n"
    user.files({"test_other.py": stops, "more/test_deep.py": stops})
    assert prove(FIX + GOOD, answer())["fails_before"] is True


@pytest.mark.parametrize("seed", range(20))
def test_no_glob_for_other_files_hides_a_chosen_one(tmp_path, seed):
    chooser = random.Random(seed)
    root = tmp_path / "a[b] c"

    def name():
        return "".join(chooser.choices("aAb_-[]!测", k=chooser.randint(1, 3)))

    files = ["/".join(name() for _ in range(chooser.randint(1, 3))) + ".py" for _ in range(25)]
    for file in [*files, "zz/__init__.py"]:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()
    chosen = files[:3]
    globs = globs_of_other_files(chosen, root, root)

    def is_hidden(path):
        return any(fnmatchcase((root / path).as_posix().lower(), pattern.lower()) for pattern in globs)

    needed = {step for file in map(Path, chosen) for step in (file, *file.parents)}
    needed |= {folder / name for folder in needed if not folder.suffix for name in ("__init__.py", "conftest.py")}
    assert not any(map(is_hidden, needed))
    assert is_hidden("zz")


@pytest.mark.parametrize(("age", "is_copied"), [(60, True), (-60, False)])
def test_a_copy_gets_compiled_files_unless_they_are_new(prove, ws, bubblewrap, age, is_copied):
    """The old and the new source have one size, and the old must still be what runs."""
    (ws / "m.py").write_text(SOURCE.replace("abs(a) + b", "a - b"))

    def compile_it(body):
        compiled = py_compile.compile(str(ws / "m.py"), invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
        os.utime(compiled, (time.time() - age,) * 2)
        return answer()

    fails_if_copied = new_test("assert m.add(1, 1) == 2 or not os.path.exists(m.__cached__)", "import m, os")
    proof = prove(edit("m.py", "a - b", "a + b") + fails_if_copied, compile_it, answer())
    assert proof["fails_before"] is is_copied
