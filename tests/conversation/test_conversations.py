import json
import threading

import pytest
from server import Stream, action, answer, native, stalls
from user import eventually

from agent_cli import ConfigError


def test_a_conversation_is_listed_and_resumed(user, server):
    session = user.json("run", "记住 42")[1][0]["session"]
    user.cli("run", "another")
    assert [line.split()[-1] for line in user.cli("sessions").stdout.splitlines()] == ["another", "42"]
    user.cli("run", "--resume", session[:5], "--protocol", "native", "and now?")
    assert server.requests[-1]["messages"][1]["content"].endswith("记住 42")
    assert "another" not in json.dumps(server.requests[-1])


def test_two_agents_never_write_one_log(user):
    with pytest.raises(ConfigError, match="open in another"):
        user.agent(resume=user.task().session)


def test_a_torn_last_line_loses_only_itself(user, server):
    session = user.task(answer("first answer")).session
    user.leave()
    (log,) = user.own.glob("conversations/*/*.jsonl")
    assert json.loads(log.read_text().split("\n")[0])["version"] == 1
    log.write_bytes(log.read_bytes() + b'{"type": "user", "te')
    for text in ("second", "third"):
        user.task(resume=session, text=text)
        user.leave()
    assert [m["content"][-6:] for m in server.requests[-1]["messages"] if m["role"] == "user"] == [
        "Do it.",
        "second",
        "third",
    ]


def test_a_newer_log_is_refused(user):
    session = user.task().session
    user.leave()
    (log,) = user.own.glob("conversations/*/*.jsonl")
    log.write_text(log.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(ConfigError, match="newer"):
        user.agent(resume=session)


@pytest.mark.parametrize("protocol", ["xml", "native"])
def test_history_stays_legal_after_interrupts_and_empty_replies(user, server, ws, protocol):
    agent = user.agent(protocol=protocol, yes=True)
    slow = native(("RUN_COMMAND", '{"command": "touch up; sleep 99"}'), ("LIST_DIR", "{}"))
    for reply, reached in ((stalls("<final_"), lambda: server.requests), (slow, (ws / "up").exists)):
        threading.Thread(target=lambda reached=reached: eventually(reached) and agent.cancel()).start()
        assert user.task(reply, agent=agent).status == "interrupted"
    assert user.task(Stream([]), action("LIST_DIR"), answer(), agent=agent).status == "done"


def test_a_resumed_plan_is_told_that_planning_is_over(user, server):
    session = user.task(mode="plan").session
    user.leave()
    user.task(resume=session)
    assert "Plan mode is over" in server.told
