import os
import shutil
import sys

import pytest
from server import action

pytestmark = pytest.mark.posix


@pytest.fixture(autouse=True)
def checkers_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    assert shutil.which("ruff")


def edit(path, old, new):
    return action("EDIT_FILE", path=path, old=old, new=new)


def test_only_new_findings_are_reported(user, ws):
    user.files({"ruff.toml": "", "a.py": "x = 1\nprint(old_mistake)\n"})
    result = user.task(edit("a.py", "x = 1", "x = 1\ny = new_mistake"), edit("a.py", "x = 1", "x = 2"))
    assert "a.py:2:5: F821 Undefined name `new_mistake`" in user.results[0].output
    assert "old_mistake`" not in user.results[0].output
    assert "F821" not in user.results[1].output
    assert (result.files_changed, result.commands) == (["a.py"], [])


def test_a_change_in_several_edits_is_judged_as_a_whole(user):
    user.files({"ruff.toml": "", "a.py": "first = 1\nprint(first)\n"})
    user.task(edit("a.py", "first = 1", "second = 1") + edit("a.py", "print(first)", "print(third)"))
    assert [result.output.count("F821") for result in user.results] == [0, 1]


def test_the_type_checker_sees_what_breaks_in_another_file(user):
    user.files({"pyproject.toml": "[tool.mypy]\n", "a.py": "size = 1\n", "b.py": "from a import size\n"})
    user.task(edit("a.py", "size", "length"))
    assert 'b.py:1: error: Module "a" has no attribute "size"' in user.results[0].output


@pytest.mark.parametrize(("files", "settings"), [({}, {}), ({"ruff.toml": ""}, {"diagnostics": False})])
def test_nothing_runs_unless_the_project_uses_it(user, files, settings):
    user.files({"a.py": "x = 1\n"} | files)
    user.task(edit("a.py", "1", "mistake"), **settings)
    assert "F821" not in user.results[0].output
