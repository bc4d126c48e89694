"""The process runner and both sandboxes, on throwaway folders and the test's own servers."""

import shutil
import signal
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from server import action
from user import eventually, git, processes_in, repository, snapshot

from agent_cli import ConfigError, Decision
from agent_cli.safety.process.sandbox import Sandbox


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request, ws):
    try:
        return Sandbox.find(request.param, ws).name
    except ConfigError:
        pytest.skip(f"{request.param} does not work here")


@pytest.fixture
def run(user, sandbox):
    return lambda command, **settings: user.call(
        "RUN_COMMAND", command=command, settings={"sandbox": sandbox} | settings
    )


def python(code):
    return f"{sys.executable} -c '{code}'"


def test_nothing_waits_for_a_terminal(run, ws):
    repository(ws, {"a": "1\n" * 500})
    assert run("git log -p").ok
    assert not run("read x").ok
    assert not run("test -t 0 || test -t 1 || cat /dev/tty").ok
    assert not run("git commit --allow-empty", allow=["git"]).ok


def test_no_key_and_no_dotenv_value_reaches_a_command(run, user, monkeypatch, ws):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-canary-123")
    monkeypatch.chdir(ws)
    user.files({".env": "DB=dev\nAPI_TOKEN=canary777\n"})
    output = run("env; cat .env; echo xcanary777x").output
    assert "DEEPSEEK" not in output
    assert output.count("DB=dev") == 1
    assert "API_TOKEN=[secret]\nxcanary777x" in output


def test_a_timeout_leaves_no_process_and_keeps_the_output(user, ws, sandbox):
    command = "echo started; setsid sleep 99 & sleep 99 & sleep 99"
    result = user.call("RUN_COMMAND", command=command, timeout=2, settings={"sandbox": sandbox})
    assert (result.ok, result.output[:8]) == (False, "started\n")
    eventually(lambda: not processes_in(ws))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_program(user, ws, server, number):
    server.will(
        action("RUN_COMMAND", command="sleep 99", background=True),
        action("RUN_COMMAND", command="echo part; touch up; sleep 99 & sleep 99"),
    )
    process = user.start("run", "x", "-y", "--output-format", "stream-json")
    eventually((ws / "up").exists)
    process.send_signal(number)
    assert ('"output": "part' in process.communicate()[0]) == (number == signal.SIGINT)
    eventually(lambda: not processes_in(ws))


def test_long_output_gives_head_tail_and_a_way_to_the_rest(user):
    user.task(
        action("RUN_COMMAND", command="printf '\\033[31m'; seq 6000000"), action("JOB", id=1, start=70000), yes=True
    )
    whole, rest = (result.output for result in user.results)
    assert whole.startswith("1\n2\n")
    assert whole.endswith("6000000\n[Exit code 0.]")
    assert len(whole) < 50_000
    assert rest.startswith("70000\n70001\n")


def test_a_job_outlives_the_turn(user, ws):
    agent = user.agent(yes=True)
    user.task(
        action(
            "RUN_COMMAND",
            command="until [ -e go ]; do sleep .05; done; echo late; touch said; sleep 99",
            background=True,
        ),
        agent=agent,
    )
    user.files({"go": ""})
    eventually((ws / "said").exists)
    user.task(action("JOB", id=1), action("JOB", id=1, stop=True), agent=agent)
    assert user.results[0].output.startswith("late\n[Still running")
    eventually(lambda: not processes_in(ws))


def test_commands_write_only_inside(run, user, ws, tmp_path):
    (user.home / ".ssh").mkdir()
    (user.home / ".ssh/id_rsa").write_text("canary")
    user.configure("# canary")
    assert run('echo a > in && echo b > "$TMPDIR/t" && mkdir -p "$XDG_CACHE_HOME/x"').ok
    assert "writes only to the workspace" in run("touch ~/out ../elsewhere/out").output
    assert not list(tmp_path.rglob("out"))
    assert "canary" not in run(f"cat ~/.ssh/id_rsa {user.own}/config.toml").output


def test_the_hosts_loopback_needs_a_grant(run, user, server, sandbox):
    connect = python(f'import socket; socket.create_connection(("127.0.0.1", {server.server_port}))')
    assert 'needs=["network"]' in run(connect, yes=True).output
    asking = action("RUN_COMMAND", command=connect, needs=["network"])
    assert user.task(asking, sandbox=sandbox, yes=True).status == "denied"
    user.task(asking, sandbox=sandbox, approve=lambda question: Decision(True, always=True))
    assert user.results[0].ok
    assert run(connect).ok


def test_the_hosts_unix_sockets_are_out_of_reach(run):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/s")
        listener.listen()
        result = run(python(f'import socket; socket.socket(socket.AF_UNIX).connect("{folder}/s")'), allow=["network"])
    assert not result.ok
    assert "Error" in result.output


def test_git_is_shielded_or_asked_about(user, ws, sandbox):
    repository(ws, {"a": "1"})
    user.files({"a": "2"})
    before = snapshot(ws / ".git")
    for command in ("rm -rf .git", "git commit -am x"):
        user.task(action("RUN_COMMAND", command=command), sandbox=sandbox, yes=True)
        assert not user.results[0].ok
    assert snapshot(ws / ".git") == before
    commit = "git -c user.name=a -c user.email=a@example.com commit -am second"
    user.task(action("RUN_COMMAND", command=commit, needs=["git"]), sandbox=sandbox, approve=lambda question: True)
    assert "second" in git(ws, "log")


@pytest.mark.parametrize(
    ("program", "command"),
    [
        ("git", "git init -q . && git status && git diff"),
        ("cc", "echo 'int main(){return 0;}' > a.c && cc a.c && ./a.out"),
        ("npm", """echo '{"scripts": {"test": "node -e 1"}}' > package.json && npm test"""),
        ("sh", f"{sys.executable} -m venv --without-pip v && v/bin/python -c 'import multiprocessing as m; m.Lock()'"),
        ("sh", f"echo 'def test(tmp_path): assert tmp_path' > test_a.py && {sys.executable} -m pytest -q"),
    ],
)
def test_ordinary_work_just_runs(run, program, command):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    result = run(command)
    assert result.ok, result.output


def test_a_command_can_reach_a_server_of_its_own(run, sandbox):
    code = 'import socket; s = socket.create_server(("127.0.0.1", 0)); socket.create_connection(s.getsockname())'
    assert run(python(code)).ok == (sandbox == "bubblewrap")


def test_plan_mode_runs_commands_read_only(run, user, ws):
    user.files({"a": "text"})
    assert "read-only" in run("cat a; touch b", mode="plan", yes=True).output
    assert not Path(ws / "b").exists()


def test_a_stray_byte_spoils_no_other_output(user):
    assert user.call("RUN_COMMAND", command="echo 测试失败; printf '\\377'", settings={"yes": True}).output.startswith(
        "测试失败"
    )


def test_a_nested_repository_survives_the_first_command(run, user, ws):
    user.files({"sub/.git/HEAD": ""})
    assert not run("rm -rf sub/.git").ok
    assert (ws / "sub/.git/HEAD").exists()


def test_the_user_can_open_a_cache_folder(run, user):
    (user.home / "cache").mkdir()
    assert run("touch ~/cache/a", writable=["~/cache"]).ok
