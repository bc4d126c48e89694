"""A project and a checkout are two things, so an agent can work in a copy."""

import asyncio
import shutil

from server import action, answer

from agent_cli.agent.agent import CoreAgent
from agent_cli.agent.checkout import Checkout
from agent_cli.agent.loop import Loop
from agent_cli.conversation.conversation import Conversation
from agent_cli.conversation.entries import User
from agent_cli.loading.built_in import load_settings
from agent_cli.loading.sessions import open_session
from agent_cli.models import resolve_endpoint
from agent_cli.undo import TurnRecord


def test_an_agent_in_a_copy_changes_only_the_copy_and_shares_the_projects_settings(user, server, ws, tmp_path):
    user.files({"a.txt": "one\n"})
    copy = shutil.copytree(ws, tmp_path / "copy")
    server.will(
        action("EDIT_FILE", path="a.txt", old="one", new="two"),
        action("CREATE_FILE", path=str(ws / "b.txt")),
        action("CREATE_FILE", path="denied.txt"),
        answer(),
    )
    settings = load_settings(ws, model="scripted", base_url=server.url, permissions={"deny": ["Edit(denied.txt)"]})
    session = open_session(settings, resolve_endpoint(settings), lambda event: None, None)
    second = Checkout(session.project, copy)

    async def work():
        await second.get_ready()
        agent, turn = CoreAgent(second, Conversation(), session.agent.profile), TurnRecord("s", "In the copy")
        await agent.take_request(turn, User("Do it.", turn=turn.id), "Do it.")
        loop = Loop(agent, turn, max_steps=5)
        await loop.run()
        await second.close()
        await session.close()
        return [call.outcome.ok for call in loop.performed]

    assert asyncio.run(work()) == [True, False, False]
    assert (copy / "a.txt").read_text() == "two\n"
    assert (ws / "a.txt").read_text() == "one\n"
    assert session.checkout.journal.latest_changes() == []
    assert second.journal.undo(None).done
    assert (copy / "a.txt").read_text() == "one\n"
