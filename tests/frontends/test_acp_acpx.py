"""`agent-cli acp`, driven by `acpx` from npm. Its newest release needs Node 22."""

import json
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from server import action, answer
from user import PROGRAM, eventually

pytestmark = pytest.mark.download
EDIT = action("EDIT_FILE", path="a.py", old="1", new="2")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    subprocess.run([shutil.which("npm"), "install", "--silent", "--prefix", folder, "acpx"], check=True)
    return shutil.which("acpx", path=folder / "node_modules/.bin")


@pytest.fixture
def short_home(monkeypatch):
    """acpx keeps a socket in the home folder, and under pytest's own folders its path would be cut at 108 bytes."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(name, folder)
        yield Path(folder)


@pytest.fixture
def acpx(user, installed, short_home):
    def run(*words, options=user.options[2:], fails=False):
        agent = ["--agent", shlex.join([*PROGRAM, "acp", *options]), "--cwd", str(user.ws), "--ttl", "3"]
        done = subprocess.run([installed, *agent, *words], input="", capture_output=True, encoding="utf-8", timeout=300)
        eventually(lambda: not list(short_home.glob(".acpx/queues/*.lock")))  # until its background process has left
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    user.files({"a.py": "x = 1\r\n"})
    return run


def test_acpx_answers_a_question_and_sees_the_plan(user, server, acpx, ws):
    server.will(action("TODO", items=["[>] fix a.py"]), EDIT, answer("Edited."))
    shown = acpx("--approve-all", "--format", "json", "exec", "Fix it", options=[*user.options[2:], "--mode", "ask"])
    assert (ws / "a.py").read_bytes() == b"x = 2\r\n"
    messages = json.dumps([json.loads(line) for line in shown.splitlines() if line.startswith("{")])
    for expected in ("request_permission", '"plan"', "available_commands_update", "Edited."):
        assert expected in messages


def test_acpx_keeps_a_conversation_and_its_mode_between_processes(server, acpx, ws):
    acpx("sessions", "new")
    server.will(EDIT, answer("Edited."))
    assert "Edited." in acpx("Fix it")
    assert "Undid" in acpx("/undo")
    acpx("set-mode", "plan")
    server.will(EDIT, answer("Planned."))
    assert "Planned." in acpx("Again")
    assert "Plan mode changes nothing" in server.told and "Fix it" in json.dumps(server.requests[-1])
    assert (ws / "a.py").read_bytes() == b"x = 1\r\n"
    acpx("sessions", "close")


def test_acpx_reports_a_missing_key(acpx):
    assert "DEEPSEEK_API_KEY" in acpx("exec", "Hello", options=["-m", "deepseek/x"], fails=True)
