"""Reasoning goes back to its sender, and only while its signature holds. The server refuses any other."""

import itertools
import json

import pytest
from server import Refusal, Stream, action, answer, delta, native
from wires import WIRES

SIGNING = ["responses", "anthropic"]


def thinks(thought, protocol, path="."):
    call = (
        native(("LIST_DIR", json.dumps({"path": path}))).items
        if protocol == "native"
        else [action("LIST_DIR", path=path)]
    )
    return Stream([delta(reasoning_content=thought), *call])


def last(server):
    return json.dumps(server.requests[-1])


@pytest.mark.parametrize("protocol", ["xml", "native"])
@pytest.mark.parametrize("api", SIGNING)
def test_it_goes_back_under_every_protocol_and_after_a_resume(user, server, api, protocol):
    settings = {"api": api, "protocol": protocol, "effort": "high"}
    agent = user.agent(**settings)
    first = user.task(thinks("One.", protocol), thinks("Two.", protocol, "./"), answer(), agent=agent)
    agent.close()
    assert user.task(answer(), resume=first.session, **settings).status == "done"
    assert last(server).index("One.") < last(server).index("Two.")


@pytest.mark.parametrize("api", SIGNING)
def test_a_reply_goes_back_in_the_order_that_it_came(user, server, api):
    call = native(("LIST_DIR", "{}")).items[0]
    items = [delta(reasoning_content="AAA"), "BBB\n", delta(reasoning_content="CCC"), call]
    user.task(Stream(items, "tool_calls"), "Done.", api=api, protocol="native")
    assert sorted(["call0", "CCC", "BBB", "AAA"], key=last(server).index) == ["AAA", "BBB", "CCC", "call0"]


@pytest.mark.parametrize("api", SIGNING)
def test_it_is_dropped_for_good_once_compaction_has_changed_what_came_before(user, server, api):
    user.files({f"{number}.txt": f"line {number}\n" * 300 for number in range(12)})
    steps = iter(range(13))

    def reply(body):
        if not body.get("tools"):
            return "A summary."
        if (step := next(steps)) == 12:
            return "Done."
        return native(("READ_FILE", f'{{"path": "{step}.txt"}}'), reasoning_content=f"Thought {step}.")

    server.otherwise = reply
    assert user.task(api=api, protocol="native", context_window=9000).status == "done"
    steps = [json.dumps(request) for request in server.requests if request.get("tools")]
    sent_back = [f"Thought {number}." in request for number, request in enumerate(steps[1:])]
    compactions = sum(notice.startswith("Compacted") for notice in user.notices)
    assert 0 < compactions == sent_back.count(False)


@pytest.mark.parametrize("api", SIGNING)
def test_a_new_tool_breaks_the_signature(user, server, api):
    def extra() -> str:
        return ""

    agent = user.agent(api=api, protocol="native")
    first = user.task(thinks("Early.", "native"), "Done.", agent=agent)
    agent.close()
    assert user.task("Fine.", api=api, protocol="native", resume=first.session, tools=[extra]).status == "done"
    assert "Early." not in last(server)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *(({"api": one}, {"api": other}) for one, other in itertools.permutations(WIRES, 2)),
        *(({"api": api}, {"api": api, "model": "another"}) for api in WIRES),
    ],
)
def test_a_conversation_moves_to_another_wire_or_model_without_it(user, server, before, after):
    odd_call = {"index": 0, "id": "functions.LIST_DIR:0", "function": {"name": "LIST_DIR", "arguments": "{}"}}
    user.files({"found.txt": ""})
    agent = user.agent(protocol="native", **before)
    first = user.task(Stream([delta(reasoning_content="Private.", tool_calls=[odd_call])]), "Done.", agent=agent)
    assert "Private." in last(server)
    agent.close()
    assert user.task("Fine.", protocol="native", resume=first.session, **after).answer == "Fine."
    assert "Private." not in last(server)
    assert "found.txt" in last(server)


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("responses", {"code": "invalid_encrypted_content", "message": "It could not be verified."}),
        ("anthropic", {"message": "messages.1.content.0: Invalid `signature` in `thinking` block"}),
    ],
)
def test_what_the_provider_can_no_longer_read_is_not_sent_again(user, server, api, refusal):
    user.task(
        thinks("Stale.", "xml"), Refusal(400, {"error": refusal}), thinks("Fresh.", "xml", "./"), answer(), api=api
    )
    assert ["Stale." in json.dumps(request) for request in server.requests] == [False, True, False, False]
    assert "Fresh." in last(server)


def test_claudes_signature_through_a_gateway_is_merged_and_sealed(user, server):
    fragments = [
        {"type": "reasoning.text", "index": 0} | part for part in ({"text": "Hm"}, {"text": "."}, {"signature": "S"})
    ]
    call = native(("LIST_DIR", "{}")).items[0]
    agent = user.agent(protocol="native")
    first = user.task(Stream([*(delta(reasoning_details=[one]) for one in fragments), call]), "Done.", agent=agent)
    merged = {"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "S"}
    assert server.requests[1]["messages"][-2]["reasoning_details"] == [merged]
    agent.close()
    user.files({"AGENTS.md": "A new rule."})
    user.task("Fine.", protocol="native", resume=first.session)
    assert "reasoning_details" not in last(server)


def test_a_budget_is_not_turned_on_in_the_middle_of_a_run_of_calls(user, server):
    user.task(native(("LIST_DIR", "{}")), "Done.", api="anthropic", protocol="native", effort="low")
    assert ["thinking" in request for request in server.requests] == [True, False]
