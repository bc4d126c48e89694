import json
import os
import re
import signal
import sys

import pytest
from server import Stream, action, answer, native
from user import MCP_STUB as STUB
from user import eventually, processes_in

from agent_cli.core.text import tokens

ITEM = {"item": {"tags": ["a", 1, {"b": None}]}}


def stub(*arguments, **config):
    return {"s": {"command": sys.executable, "args": [STUB, *arguments]} | config}


@pytest.mark.parametrize(
    "reply",
    [
        action("s__echo", **ITEM),
        json.dumps({"action": "s__echo", "params": ITEM}),
        f"Action: s__echo(item={ITEM['item']})",
        native(("s__echo", json.dumps(ITEM))),
    ],
)
def test_nested_arguments_arrive_in_every_dialect(user, reply):
    user.task(reply, mcp=stub(allow=["echo"]))
    assert json.loads(user.results[0].output) == ITEM


def test_a_tool_asks_unless_allowed(user):
    assert user.task(action("s__echo"), mcp=stub()).status == "denied"


def test_an_error_and_a_timeout_leave_the_turn_going(user):
    result = user.task(*map(action, ["s__fail", "s__hang", "s__echo"]), mcp=stub(timeout=4), yes=True)
    assert [outcome.ok for outcome in user.results] == [False, False, True]
    assert (result.status, user.notices) == ("done", [])


@pytest.mark.parametrize("arguments", [{}, ITEM], ids=["repeated as structure", "repeated as text"])
def test_a_picture_is_sent_once_and_never_as_text(user, server, arguments):
    user.task(action("s__picture", **arguments), mcp=stub(), yes=True)
    assert server.everything.count("iVBORw0KGg") == server.everything.count("data:image/png;base64,iVBORw0KGg") == 1


def test_a_server_that_dies_in_a_call_is_started_again_and_the_call_is_not_repeated(user, ws):
    user.task(action("s__die"), action("s__echo", **ITEM), mcp=stub(), yes=True)
    died, later = user.results
    assert not died.ok and "out of luck" in died.output and "may or may not" in died.output
    assert json.loads(later.output) == ITEM
    assert (ws / "deaths").read_text() == "x"


def test_a_server_that_died_between_requests_costs_no_call(user, server):
    agent = user.agent(mcp=stub(), yes=True)
    user.task(action("s__about"), agent=agent)
    first = json.loads(user.results[0].output)["pid"]
    os.kill(first, signal.SIGTERM)
    user.task(Stream([0.5, action("s__about")]), agent=agent)
    assert json.loads(user.results[0].output)["pid"] != first
    assert "started again" in user.notices[0]


@pytest.mark.parametrize("protocol", ["xml", "native"])
def test_a_changed_tool_list_reaches_the_model_and_the_system_message_stays(user, server, protocol):
    def calls(name, **arguments):
        return native((name, json.dumps(arguments))) if protocol == "native" else action(name, **arguments)

    replies = calls("s__relist", item={"tags": ["fresh"]}), calls("s__fresh"), calls("s__echo")
    user.task(*replies, mcp=stub(), yes=True, protocol=protocol)
    assert [result.ok for result in user.results] == [True, True, False]
    first, second, *_, last = server.requests
    assert last["messages"][: len(first["messages"])] == first["messages"]
    news = second["messages"][-1]["content"]
    assert "s__fresh(item=None) The tool fresh." in news and "Gone: s__echo" in news
    assert json.dumps(last["messages"]).count("The tools have changed") == 1
    if protocol == "native":
        offered = [tool["function"]["name"] for tool in second["tools"]]
        assert "s__fresh" in offered and "s__echo" not in offered


def test_a_list_that_grows_long_is_described_on_demand(user, server):
    grow = action("s__relist", item={"tags": [f"new_{n}" for n in range(80)]})
    user.task(grow, action("TOOL_INFO", name="s__new_79"), action("s__new_79"), mcp=stub(), yes=True)
    assert [result.ok for result in user.results] == [True] * 3
    news = server.requests[1]["messages"][-1]["content"]
    assert "TOOL_INFO(name)" in news and "s__new_79" in news and tokens(news) < 700


@pytest.mark.parametrize(
    "names", [("x" * 70 + "_read", "x" * 70 + "_delete"), ("a.b", "a_b"), ("get", "GET"), ("读取", "删除")]
)
def test_tools_whose_names_would_collide_share_no_permission(user, server, names):
    agent = user.agent(mcp=stub(*names, allow=[names[0]]), protocol="native")
    user.task("Hello.", agent=agent)
    allowed, other = (
        next(
            f["name"]
            for tool in server.requests[0]["tools"]
            if f"tool {name}." in (f := tool["function"])["description"]
        )
        for name in names
    )
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in (allowed, other))
    assert user.task(native((allowed, "{}")), native((other, "{}")), agent=agent).status == "denied"
    assert user.results[0].output == f"This is {names[0]}."


def test_a_later_tool_does_not_inherit_the_name_of_one_that_has_gone(user):
    relist = action("s__relist", item={"tags": ["a_b"]})
    user.task(relist, action("s__a_b"), mcp=stub("a.b", allow=["relist", "a.b"]))
    assert "There is no tool s__a_b" in user.results[1].output


def test_the_roots_are_the_workspace_and_the_added_folders(user, ws, tmp_path):
    user.task(action("s__about"), mcp=stub(), yes=True, add_dir=[str(tmp_path / "elsewhere")])
    assert json.loads(user.results[0].output)["roots"] == [ws.as_uri(), (tmp_path / "elsewhere").as_uri()]


def test_a_server_hears_of_a_folder_that_is_added_later(user, server, tmp_path):
    user.configure(f"[mcp.s]\ncommand = '{sys.executable}'\nargs = ['{STUB}']\nallow = ['about']")
    server.will(answer(), action("s__about"))
    user.cli(stdin=f"one\n/add-dir {tmp_path / 'elsewhere'}\ntwo\n")
    assert server.told.count("notifications/roots/list_changed") == 1 and "elsewhere" in server.told


def test_a_mentioned_resource_is_attached(user, server):
    user.task(text="看@s:note://today/a.md，and @s:note://logo. Not @s:note://none, nor me@s:note://x", mcp=stub())
    words, picture = server.told
    assert "Buy milk." in words["text"] and picture["image_url"]["url"].startswith("data:image/png")
    assert len(user.notices) == 1 and user.notices[0].startswith("@s:note://none is not attached")


def test_a_prompt_is_a_command_that_takes_arguments(user, server):
    agent = user.agent(mcp=stub())
    for typed, arguments in {
        "Ann": {"who": "Ann"},
        "Ann in it's  own way": {"who": "Ann", "how": "in it's  own way"},
        '"Ann Lee" x=1': {"who": "Ann Lee", "how": "x=1"},
        r'how="very well" C:\Users\Ann': {"how": "very well", "who": r"C:\Users\Ann"},
    }.items():
        user.task(text=f"/s:greet {typed}", agent=agent)
        assert server.told.endswith(f"Greet with {json.dumps(arguments)}")
    user.task(text="/s:logo What is it?", agent=agent)
    assert server.told[0]["text"].endswith("What is it?") and server.told[1]["type"] == "image_url"
    assert user.task(text="/s:greet", agent=agent).error == "Write: /s:greet who [how]"
    assert "s:greet?" in user.task(text="/s:gret Ann", agent=agent).error
    assert len(server.requests) == 5


def test_prompts_work_in_the_chat_and_in_run(user, server):
    user.cli("mcp", "add", "s", "--", sys.executable, STUB)
    shown = user.cli(stdin="/s:greet Ann\n/mcp\n").stdout
    assert server.told.endswith('{"who": "Ann"}') and "/s:greet" in shown and "@s:note://logo" in shown
    user.cli("run", "/s:greet Bob")
    assert server.told.endswith('{"who": "Bob"}')


def test_a_missing_or_silent_server_gives_one_notice_and_no_noise(user, ws):
    user.configure(
        '[mcp.gone]\ncommand = "no-such-program"\n'
        f"[mcp.mute]\ncommand = '{sys.executable}'\nargs = ['{STUB}', 'silent']\ntimeout = 1"
    )
    done = user.cli(stdin="one\ntwo\n/mcp\n")
    assert done.stdout == "Done.\nDone.\n"
    assert done.stderr.count("is not available") == 2
    assert "noise" not in done.stderr
    eventually(lambda: not processes_in(ws))


def test_a_hundred_tools_cost_little_and_are_described_on_demand(user, server):
    user.task()
    user.task(
        action("TOOL_INFO", name="s__get_record_94"), action("s__get_record_94", **ITEM), mcp=stub("95"), yes=True
    )
    plain, extended = (tokens(server.requests[n]["messages"][0]["content"]) for n in (0, 1))
    assert extended - plain < 1000
    assert "tags" in user.results[0].output
    assert user.results[1].ok
