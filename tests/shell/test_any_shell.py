"""Commands without a sandbox, written so that they mean the same to cmd.exe and to a POSIX shell."""

import socket
import sys

import pytest
from server import action, answer
from user import eventually

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="about cmd.exe")
# It starts a server that is detached from it, and stays for as long as it is told to.
PARENT = """
import os, subprocess, sys, time
detached = {"creationflags": 0x208} if os.name == "nt" else {"start_new_session": sys.platform == "linux"}
subprocess.Popen([sys.executable, "server.py"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **detached)
while not os.path.exists("port"):
    time.sleep(0.02)
time.sleep(float(sys.argv[1]))
"""
SERVER = """
import os, socket
listener = socket.create_server(("127.0.0.1", 0))
listener.settimeout(200)
with open("draft", "w") as file:
    file.write(str(listener.getsockname()[1]))
os.rename("draft", "port")
while True:
    listener.accept()[0].close()
"""


@pytest.fixture(autouse=True)
def no_sandbox(user):
    user.configure('sandbox = "off"')
    user.files({"parent.py": PARENT, "server.py": SERVER})


def python(arguments):
    return f'"{sys.executable}" {arguments}'


def is_serving(ws):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", int((ws / "port").read_text()))) == 0


def test_output_and_exit_code_come_back_and_the_change_is_undone(user, ws):
    user.files({"a.py": 'print("你好 ✓"); open("made", "w").close(); raise SystemExit(3)'})
    result = user.call("RUN_COMMAND", command=python("a.py"), settings={"yes": True})
    assert result.output == "你好 ✓\n[Changed: made]\n[Exit code 3.]"
    assert user.cli("undo").returncode == 0
    assert not (ws / "made").exists()


def test_what_a_command_left_running_ends_with_it(user, ws):
    assert user.call("RUN_COMMAND", command=python("parent.py 0"), settings={"yes": True}).ok
    eventually(lambda: not is_serving(ws))


def test_a_stopped_job_takes_all_that_it_started(user, ws):
    agent = user.agent(yes=True)
    user.task(action("RUN_COMMAND", command=python("parent.py 200"), background=True), agent=agent)
    eventually((ws / "port").exists)
    assert is_serving(ws)
    # A job that starts slowly writes its file after its call has returned. The first call here reports that.
    user.task(action("JOB", id=1, wait=0), action("JOB", id=1, stop=True), agent=agent)
    assert user.results[-1].output == "[Stopped.]"
    eventually(lambda: not is_serving(ws))


def test_nothing_outlives_a_killed_program(user, ws, server):
    server.will(action("RUN_COMMAND", command=python("parent.py 200")))
    process = user.start("run", "x", "-y")
    eventually((ws / "port").exists)
    assert is_serving(ws)
    process.kill()
    eventually(lambda: not is_serving(ws))


def test_only_a_command_that_plainly_reads_runs_unasked(user):
    listing = "dir" if sys.platform == "win32" else "ls"
    assert "parent" in user.call("RUN_COMMAND", command=listing).output
    assert user.task(action("RUN_COMMAND", command=f"{listing} > list")).status == "denied"


@on_windows
def test_the_model_is_told_of_cmd(user, server):
    user.task(answer())
    assert "Shell: cmd.exe, with no sandbox" in server.told


@on_windows
def test_the_consoles_code_page_is_read(user):
    word = next(word for word in ("失败", "café", "ошибка") if word.encode("oem", "replace").decode("oem") == word)
    user.files({"log": word.encode("oem") + b"\r\n"})
    assert user.call("RUN_COMMAND", command="type log", settings={"yes": True}).output.startswith(f"{word}\n")


@on_windows
def test_lines_that_cmd_would_drop_are_refused(user, ws):
    result = user.call("RUN_COMMAND", command="echo 1 > a\necho 2 > b", settings={"yes": True})
    assert "only one line" in result.output
    assert not (ws / "a").exists()


@on_windows
@pytest.mark.parametrize("command", ["type .env", "type parent.py,.env", "type parent.py=.env", "dir ..", "dir ./s"])
def test_a_builtin_of_cmd_asks_before_it_reads_what_a_tool_may_not(user, command):
    user.files({".env": "A=1"})
    assert user.task(action("RUN_COMMAND", command=command)).status == "denied"


@pytest.mark.parametrize("name", ["a b.py", "a&echo.py", "名字.py"])
def test_a_linter_gets_any_name_as_one_argument(user, name):
    user.files({"lint.py": "import sys; raise SystemExit(f'got {sys.argv[1:]}')"})
    settings = {"lint": {"*.py": python("lint.py {file}")}, "yes": True}
    assert f"got ['./{name}']" in user.call("CREATE_FILE", path=name, content="", settings=settings).output


def test_a_hook_reads_the_call_and_blocks_it(user, ws):
    user.files({"hook.py": "import json, sys; print(json.load(sys.stdin)['tool_name'], file=sys.stderr); sys.exit(2)"})
    user.configure(f"[[hooks.PreToolUse]]\ncommand = '{python('hook.py')}'")
    assert user.call("CREATE_FILE", path="a", content="x").output == "Error: A hook blocked this call: Write"
    assert not (ws / "a").exists()
