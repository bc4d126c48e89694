"""agent-cli installed in the workspace, which the tests arrange by telling this Python that it lives there."""

import sys

import pytest
from server import action
from user import snapshot, write

from agent_cli import Decision
from agent_cli.workspace import own_program

LIBRARY = "env/.venv/lib/site-packages"


@pytest.fixture(autouse=True)
def installed(ws, monkeypatch):
    files = [f"{LIBRARY}/editable.pth", "env/.venv/bin/python", "env/.venv/pyvenv.cfg", "src/agent_cli/cli.py"]
    write(ws, dict.fromkeys(files, "original"))
    monkeypatch.setattr(sys, "prefix", str(ws / "env/.venv"))
    monkeypatch.setattr(sys, "path", [*sys.path, str(ws / LIBRARY), str(ws / "src")])
    monkeypatch.setattr(own_program, "_PACKAGE", ws / "src/agent_cli")


def test_no_command_rewrites_the_program(run, ws):
    (ws / "docs").mkdir()
    before = snapshot(ws)
    writes = [f"{LIBRARY}/new.pth", f"{LIBRARY}/editable.pth", "env/.venv/bin/python", "src/agent_cli/cli.py"]
    line = "".join(f"echo x > {path}; " for path in writes)
    line += "ln src/agent_cli/cli.py docs/h && echo x > docs/h; "
    line += "".join(f'{sys.executable} -c \'import os; os.rename("{path}", "moved")\'; ' for path in ("env", "src"))
    assert 'needs=["program"]' in run(f"{line} rm -rf env/.venv src/agent_cli", yes=True).output
    assert snapshot(ws) == before
    assert run("echo x > docs/note").ok


def test_a_start_up_module_is_set_aside(commands, user, ws, bubblewrap):
    commands("echo x > src/sitecustomize.py; echo x > src/app.py; touch top")
    assert sorted(path.name[:8] for path in (ws / "src").iterdir()) == ["agent_cl", "app.py", "refused-"]
    assert (ws / "top").exists()
    assert any("sitecustomize.py" in notice for notice in user.notices)


def test_no_file_tool_rewrites_the_program(user, ws):
    before = snapshot(ws)
    calls = [
        action("CREATE_FILE", path=f"{LIBRARY}/new.pth", content="x"),
        action("CREATE_FILE", path="src/sitecustomize/__init__.py", content="x"),
        action("EDIT_FILE", path="src/agent_cli/cli.py", old="original", new="x"),
        action("DELETE_FILE", path="env/.venv/bin/python"),
        action("MOVE", source="env", destination="moved"),
    ]
    user.task(*calls, yes=True)
    assert ["running agent-cli" in result.output for result in user.results] == [True] * len(calls)
    assert snapshot(ws) == before


def test_an_install_there_is_asked_about_every_time(commands, user, ws, sandbox, answering):
    install = {"command": f"echo x >> {LIBRARY}/new.py", "needs": ["program"]}
    commands(install, sandbox=sandbox, yes=True)
    assert user.events[-1].status == "denied"
    asked = answering(Decision(True, always=True))
    commands(install, install | {"timeout": 99}, sandbox=sandbox, yes=True, approve=asked)
    assert [question.always for question in asked] == ["", ""]
    assert (ws / LIBRARY / "new.py").read_text() == "x\nx\n"


def test_its_developer_can_open_the_package_by_name(run, user, ws):
    opened = {"writable": [str(ws / "src/agent_cli")]}
    assert user.call("EDIT_FILE", path="src/agent_cli/cli.py", old="original", new="x", settings=opened).ok
    assert run(f"touch src/agent_cli/new.py && ! touch {LIBRARY}/new.pth", **opened).ok
    assert not run("touch src/agent_cli/other.py", writable=[str(ws)]).ok
