"""The extensions in examples/ do what their first lines say."""

from pathlib import Path

import pytest
from server import action, answer
from user import repository

EXAMPLES = Path(__file__).parents[2] / "examples/extensions"


def example(name):
    return [str(EXAMPLES / f"{name}.py")]


@pytest.mark.posix
def test_blame_names_the_commit_and_takes_a_path_as_text(user, ws):
    repository(ws, {"it's.py": "one\ntwo\n"})
    calls = [action("blame", path=path, first=2, last=2) for path in ("it's.py", "x; touch y")]
    user.task(*calls, answer(), extensions=example("blame"), yes=True)
    assert "(Test " in user.results[0].output
    assert user.results[0].output.endswith("two\n")
    assert not user.results[1].ok
    assert not (ws / "y").exists()


def test_generated_files_are_kept_from_any_tool_that_edits(user, server, ws):
    user.files({"api.py": "# @generated\nx = 1\n", "own.py": "x = 1\n"})
    user.task(
        action("EDIT_FILE", path="api.py", old="1", new="2"),
        action("MultiEdit", file_path="api.py", edits=[{"old_string": "1", "new_string": "2"}]),
        action("EDIT_FILE", path="own.py", old="1", new="2"),
        action("CREATE_FILE", path="new.py"),
        answer(),
        extensions=example("generated_files"),
    )
    assert [result.ok for result in user.results] == [False, False, True, True]
    assert "This file is generated" in user.results[1].output
    assert (ws / "api.py").read_text() == "# @generated\nx = 1\n"
    assert "Never edit a generated file" in server.requests[0]["messages"][0]["content"]


def test_the_changelog_is_asked_for_under_the_configured_name(user, server):
    user.configure('[extension.changelog]\nfile = "NEWS"')
    result = user.task(
        action("CREATE_FILE", path="src/a.py"),
        answer("Early."),
        action("CREATE_FILE", path="NEWS", content="a"),
        answer("Late."),
        extensions=example("changelog"),
    )
    assert "Add a line on this change to NEWS." in server.requests[2]["messages"][-1]["content"]
    assert result.answer == "Late."


def test_release_notes_start_from_the_commits(user, server, ws):
    repository(ws, {"a": "1"})
    server.will(answer("Notes."))
    done = user.cli("--extension", *example("changelog"), "--yes", "release-notes", "Be", "brief.")
    assert done.stdout == "Notes.\n"
    assert "Be brief.\nThe latest commits are:\nfirst" in server.requests[0]["messages"][-1]["content"]
