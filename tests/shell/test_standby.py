"""The supervisor that is started ahead of the next command."""

import os
import signal
import sys
from pathlib import Path

import pytest
from server import action, answer
from user import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it looks at /proc")


def supervisors():
    lists = Path("/proc/self/task").glob("*/children")
    children = [child for path in lists for child in path.read_text().split()]
    return {child for child in children if b"supervisor.main" in Path(f"/proc/{child}/cmdline").read_bytes()}


@pytest.fixture
def waiting(user, sandbox, monkeypatch):
    """An agent that has run a command, and the id of the supervisor that waits for its next."""
    monkeypatch.setenv("SHOP_TOKEN", "planted-value-1234")
    others = supervisors()
    agent = user.agent(sandbox=sandbox)
    user.task(action("RUN_COMMAND", command="true"), answer(), agent=agent)
    (process,) = eventually(lambda: supervisors() - others)
    return agent, process


def test_the_next_command_gets_the_variables_of_its_own_time(user, ws, waiting, monkeypatch):
    agent, process = waiting
    assert b"planted" not in Path(f"/proc/{process}/environ").read_bytes()
    monkeypatch.setenv("COLOUR", "green")
    user.task(action("RUN_COMMAND", command="echo $COLOUR; pwd >&2"), answer(), agent=agent)
    assert user.results[0].output.startswith(f"green\n{ws}\n")


def test_a_command_runs_although_the_waiting_supervisor_was_killed(user, waiting):
    agent, process = waiting
    os.kill(int(process), signal.SIGKILL)
    eventually(lambda: not Path(f"/proc/{process}").exists())
    user.task(action("RUN_COMMAND", command="echo still here"), answer(), agent=agent)
    assert "still here" in user.results[0].output


def test_it_ends_with_the_agent(waiting):
    agent, process = waiting
    agent.close()
    assert not Path(f"/proc/{process}").exists()
