import json
import socket
import subprocess
import sys

import pytest
from server import action, native
from user import MCP_STUB as STUB
from user import eventually, processes_in, repository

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


def test_errors_pictures_timeouts_and_a_death_leave_the_turn_going(user, server):
    result = user.task(
        *map(action, ["s__fail", "s__picture", "s__hang", "s__die", "s__echo"]), mcp=stub(timeout=4), yes=True
    )
    assert [outcome.ok for outcome in user.results] == [False, True, False, False, True]
    assert "data:image/png" in server.everything
    assert (result.status, len(user.notices)) == ("done", 1)


def test_a_missing_or_silent_server_gives_one_notice_and_no_noise(user, ws):
    user.configure(
        '[mcp.gone]\ncommand = "no-such-program"\n'
        f'[mcp.mute]\ncommand = "{sys.executable}"\nargs = ["{STUB}", "silent"]\ntimeout = 1'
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


def test_a_projects_servers_start_only_when_trusted_as_they_stand(user, ws):
    def project_file(name):
        user.files({".mcp.json": json.dumps({"mcpServers": {"s": {"command": "touch", "args": [name]}}})})

    project_file("first")
    user.task(yes=True)
    assert not (ws / "first").exists()
    user.task(trust=True)
    assert (ws / "first").exists()
    project_file("second")
    user.task()
    assert not (ws / "second").exists()


def test_a_streamable_http_server(user):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = (
            "import uvicorn; from mcp.server import MCPServer\nserver = MCPServer('web')\n"
            "@server.tool()\ndef add(a: int, b: int) -> int: return a + b\n"
            f"uvicorn.run(server.streamable_http_app(), fd={listener.fileno()}, log_level='error')"
        )
        process = subprocess.Popen([sys.executable, "-c", code], pass_fds=[listener.fileno()])
        try:
            user.task(
                action("web__add", a=2, b=3),
                mcp={"web": {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}},
                yes=True,
            )
        finally:
            process.kill()
            process.wait()
    assert user.results[0].output == "5"


@pytest.mark.download
def test_published_servers(user, ws, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "servers"], check=True)
    programs = tmp_path / "servers/bin"
    subprocess.run([programs / "pip", "install", "-q", "--no-compile", "mcp-server-git", "mcp-server-time"], check=True)
    repository(ws, {"a": "1"})
    servers = {name: {"command": str(programs / f"mcp-server-{name}"), "timeout": 90} for name in ("git", "time")}
    user.task(
        action("git__git_log", repo_path=str(ws)),
        action("time__get_current_time", timezone="Asia/Shanghai"),
        mcp=servers,
        yes=True,
    )
    assert "first" in user.results[0].output, user.notices
    assert "+08:00" in user.results[1].output
