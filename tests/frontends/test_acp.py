"""`agent-cli acp`, driven by the protocol's own client."""

import asyncio
import contextlib
import os
import sys

import acp
import pytest
from acp import schema
from server import Refusal, action, answer, stalls
from user import MCP_STUB as STUB
from user import PROGRAM, eventually


class Editor:
    def __init__(self):
        self.updates, self.questions, self.choice = [], [], "yes"

    async def session_update(self, session_id, update, **rest):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **rest):
        self.questions.append(tool_call)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=self.choice)
        )

    def text(self, kind):
        return "".join(update.content.text for update in self.updates if update.session_update == kind)

    @contextlib.asynccontextmanager
    async def connected(self, user, *options):
        async with acp.spawn_agent_process(
            self, *PROGRAM, *user.options[2:], "acp", *options, env=dict(os.environ)
        ) as (agent, _):
            assert (await agent.initialize(protocol_version=1)).agent_capabilities.load_session
            yield agent


def words(text):
    return [schema.TextContentBlock(type="text", text=text)]


def test_an_editor_works_asks_cancels_and_loads(user, server, ws):
    user.files({"a.py": "x = 1\n"})
    edit = action("EDIT_FILE", path="a.py", old="1", new="2")

    async def work():
        async with (editor := Editor()).connected(user) as agent:
            session = (await agent.new_session(cwd=str(ws), mcp_servers=[])).session_id
            await agent.set_session_mode(session_id=session, mode_id="ask")
            for editor.choice, content in (("no", "x = 1\n"), ("yes", "x = 2\n")):
                server.will("<thought>Easy.</thought>" + edit, answer("Edited."))
                link = schema.ResourceContentBlock(type="resource_link", name="a.py", uri=(ws / "a.py").as_uri())
                assert (
                    await agent.prompt(session_id=session, prompt=[*words("Fix it"), link])
                ).stop_reason == "end_turn"
                assert (ws / "a.py").read_text() == content
            assert "x = 1" in server.requests[0]["messages"][-1]["content"]
            assert editor.questions[0].content[0].new_text == "x = 2\n"
            start, end = [update for update in editor.updates if update.session_update.startswith("tool_call")][-2:]
            assert (start.kind, start.locations[0].path, end.status, end.content[0].old_text) == (
                "edit",
                str(ws / "a.py"),
                "completed",
                "x = 1\n",
            )
            assert editor.text("agent_thought_chunk") == "Easy.Easy."
            assert editor.text("agent_message_chunk").count("Edited.") == 2

            server.will(stalls(), Refusal(401, {"error": "no"}))
            turn = asyncio.create_task(agent.prompt(session_id=session, prompt=words("Slow")))
            await asyncio.to_thread(eventually, lambda: len(server.requests) == 5)
            await agent.cancel(session_id=session)
            assert (await turn).stop_reason == "cancelled"
            with pytest.raises(acp.RequestError, match="wants a key"):
                await agent.prompt(session_id=session, prompt=words("Again"))
        async with (editor := Editor()).connected(user) as agent:
            await agent.load_session(cwd=str(ws), session_id=session, mcp_servers=[])
            await asyncio.to_thread(eventually, lambda: "Again" in editor.text("user_message_chunk"))
            assert "Edited." in editor.text("agent_message_chunk")

    asyncio.run(work())


def test_the_editors_servers_work_and_a_printing_tool_does_no_harm(user, server, ws, tmp_path, caplog):
    (tmp_path / "t.py").write_text(
        "import os\nfrom agent_cli import tool\n@tool\ndef noisy():\n    print('x'); os.system('echo y')"
    )
    server.will(action("noisy"), action("s__echo", item={"n": 7}))

    async def work():
        async with Editor().connected(user, "--tools", str(tmp_path / "t.py")) as agent:
            servers = [schema.McpServerStdio(name="s", command=sys.executable, args=[STUB], env=[])]
            session = (await agent.new_session(cwd=str(ws), mcp_servers=servers)).session_id
            await agent.prompt(session_id=session, prompt=words("Go"))

    asyncio.run(work())
    assert '{"n": 7}' in server.told
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
