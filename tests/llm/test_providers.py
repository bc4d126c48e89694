"""Streams and errors as endpoints really send them."""

import json
import threading

import pytest
from server import Refusal, Stream, action, answer, delta, native, stalls

SOON = {"Retry-After": "0"}


@pytest.mark.parametrize(
    "failure",
    [
        Stream([action("CREATE_DIR", path="never")], finish=None),
        Stream(["<final_answer>half", {"error": {"message": "upstream broke", "code": 502}}]),
        Stream([b"data: {not json\n\n"]),
        Refusal(429, {"error": {"message": "Rate limit reached"}}, SOON),
        Refusal(503, b"<html>busy</html>", SOON),
        stalls("<final_answer>half"),
    ],
)
def test_what_can_succeed_is_retried_visibly(user, ws, failure):
    result = user.task(failure, answer("whole"), stall_timeout=2)
    assert (result.answer, result.steps) == ("whole", 1)
    assert user.notices[0].startswith("Retry 1")
    assert not (ws / "never").exists()


def test_retries_are_bounded(user, server):
    server.otherwise = Refusal(500, {"error": "down"}, SOON)
    assert user.task(retries=2).status == "error"
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("refusal", "cure"),
    [
        (Refusal(401, {"error": {"message": "Incorrect API key provided: sk-secret-123456"}}), "refused the key"),
        (Refusal(429, {"error": {"code": "insufficient_quota", "message": "spent"}}), "Top it up"),
        (Refusal(403, {"error": {"code": "AccountOverdueError", "message": "overdue"}}), "Top it up"),
        (Refusal(402, {"error": {"message": "Insufficient Balance"}}), "Top it up"),
        (Refusal(404, {"error": {"message": "The model `x` does not exist"}}), "lists: scripted"),
        (Refusal(200, b"<html>", {"Content-Type": "text/html"}), "base URL"),
    ],
)
def test_what_cannot_succeed_fails_at_once_with_its_cure(user, server, refusal, cure):
    result = user.task(refusal, api_key="sk-secret-123456")
    assert (result.status, len(server.requests)) == ("error", 1)
    assert cure in result.error
    assert "sk-secret" not in result.error


@pytest.mark.parametrize("suffix", ["/v1/", "/v1/chat/completions", "/v1 "])
def test_a_pasted_address_is_trimmed(user, server, suffix):
    assert user.task(base_url=server.origin + suffix).status == "done"


def test_a_missing_v1_is_named_and_not_forced(user, server):
    error = user.task(base_url=server.origin).error
    assert f"{server.origin}/chat/completions" in error
    assert "/v1" in error


def test_odd_deltas_are_merged(user, ws):
    def part(arguments, name=None, **fields):
        return delta(
            tool_calls=[{"id": None, "function": {"name": name, "arguments": arguments}} | fields], content=None
        )

    items = [
        {"choices": []},
        part('{"pa', "CREATE_DIR", id="a"),
        b": keep-alive\n\n",
        part('th": '),
        part('"x"}', "", id="a"),
        part('{"path": "y"}', "CREATE_DIR"),
    ]
    user.task(Stream(items, "tool_calls"), "ok", protocol="native")
    assert sorted(path.name for path in ws.iterdir()) == ["x", "y"]


def test_reasoning_is_sent_back_on_tool_turns(user, server):
    user.task(native(("LIST_DIR", "{}"), reasoning_content="Let me look."), "ok", protocol="native")
    assert server.requests[1]["messages"][-2]["reasoning_content"] == "Let me look."


def test_an_action_in_the_reasoning_field_is_not_run(user, ws, server):
    user.task(Stream([delta(reasoning_content=action("CREATE_DIR", path="a"))]))
    assert not (ws / "a").exists()
    assert "inside your reasoning" in server.told


def test_a_refused_extra_is_left_out(user, server):
    assert user.task(Refusal(400, {"error": {"message": "Unknown field stream_options"}})).status == "done"
    assert "stream_options" not in server.requests[1]


def test_the_output_cap_takes_the_name_that_is_wanted(user, server):
    user.task(
        Refusal(400, {"error": {"message": "Use 'max_completion_tokens' instead."}}), max_tokens=99, temperature=0
    )
    assert (server.requests[1]["max_completion_tokens"], server.requests[1]["temperature"]) == (99, 0)


def test_a_server_that_does_not_stream_works(user):
    whole = {
        "choices": [{"message": {"content": answer("hi")}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 900, "prompt_cache_hit_tokens": 800, "completion_tokens": 3},
    }
    result = user.task(Refusal(200, whole))
    assert (result.answer, result.usage.cached_input_tokens) == ("hi", 800)


@pytest.mark.parametrize(("owner", "field"), [("llamacpp", "grammar"), ("vllm", "structured_outputs")])
def test_a_small_model_gets_examples_and_a_grammar(user, server, owner, field):
    server.pages["/v1/models"] = {"data": [{"id": "tiny-1b", "owned_by": owner}]}
    user.task(model="tiny-1b")
    assert "CREATE_FILE(" in json.dumps(server.requests[0][field])
    assert len(server.requests[0]["messages"]) > 10


def test_a_complete_reply_is_kept_when_the_stream_then_stalls(user, server):
    stream = Stream([answer("whole"), {"choices": [{"delta": {}, "finish_reason": "stop"}]}, threading.Event()])
    assert user.task(stream, stall_timeout=2).answer == "whole"


def test_a_small_model_is_shown_what_a_request_names_and_need_not_read_it_again(user, server):
    server.pages["/v1/models"] = {"data": [{"id": "tiny-1b", "owned_by": "llamacpp"}]}
    user.files({"a.py": "MAX_SIZE = 7\n", "b.py": "", ".env": "MAX_SIZE=canary"})
    user.task(action("READ_FILE", path="a.py"), text="Explain a.py and .env", model="tiny-1b")
    assert server.requests[0]["messages"][-1]["content"].endswith(
        '<file path="a.py">\nMAX_SIZE = 7\n</file>\n\nExplain a.py and .env'
    )
    assert [name in server.requests[1]["grammar"] for name in ("a.py", "b.py")] == [False, True]
    user.task(text="What is MAX_SIZE?", model="tiny-1b")
    assert "a.py:1:MAX_SIZE = 7" in server.told
    assert "canary" not in server.everything


def test_the_grammar_is_dropped_when_it_traps_the_reply_in_reasoning(user, server):
    server.pages["/v1/models"] = {"data": [{"id": "thinker-4b", "owned_by": "llamacpp"}]}
    user.task(Stream([delta(reasoning_content=answer())]), model="thinker-4b")
    assert ["grammar" in request for request in server.requests] == [True, False]
