"""`agent-cli acp`: the Agent Client Protocol on stdio, for editors."""

import asyncio
import contextlib
import gc
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any, cast
from urllib.parse import urlsplit
from urllib.request import url2pathname

import acp
from acp import schema

from ... import __version__
from ...agent.session import Session
from ...agent.turn import Turn
from ...config.endpoint import resolve_endpoint
from ...core.errors import AgentError
from ...core.i18n import _
from ..launch import on_signals, open_session, settings_from, take_stdout
from .updates import Updates


@contextlib.contextmanager
def _as_request_error() -> Iterator[None]:
    try:
        yield
    except AgentError as error:
        raise acp.RequestError(-32603, str(error)) from None


def _server_config(server: Any) -> dict[str, Any]:
    if isinstance(server, schema.McpServerStdio):
        return {"command": server.command, "args": server.args, "env": {one.name: one.value for one in server.env}}
    return {"url": server.url, "headers": {one.name: one.value for one in server.headers}}


def _modes(session: Session) -> schema.SessionModeState:
    modes = {
        "auto": _("Asks only for what cannot be contained or undone"),
        "ask": _("Asks before each change or command"),
        "plan": _("Changes nothing"),
    }
    available = [schema.SessionMode(id=name, name=name.title(), description=text) for name, text in modes.items()]
    return schema.SessionModeState(current_mode_id=session.settings.mode, available_modes=available)


def _read_prompt(session: Session, blocks: list[Any]) -> tuple[str, list[str], str]:
    """The words, the pictures and the attached text. A linked file becomes a mention, so that it passes the gate."""
    words, images, attached = [], [], []
    for block in blocks:
        if block.type == "text":
            words.append(block.text)
        elif block.type == "image":
            images.append(f"data:{block.mime_type};base64,{block.data}")
        elif block.type == "resource_link":
            path = url2pathname(urlsplit(block.uri).path).removeprefix(os.path.join(session.settings.workspace, ""))
            words.append(f'@"{path}"' if block.uri.startswith("file:") else block.uri)
        elif block.type == "resource" and hasattr(block.resource, "text"):
            attached.append(f'<file path="{block.resource.uri}">\n{block.resource.text}\n</file>')
    return " ".join(words).strip() or "See what is attached.", images, "\n".join(attached)


class EditorAgent:
    def __init__(self, args: Namespace) -> None:
        self._args = Namespace(**vars(args) | {"latest": False, "resume": None})
        self._sessions: dict[str, tuple[Session, Updates]] = {}
        self._turns: dict[str, asyncio.Task[Any]] = {}

    def on_connect(self, connection: acp.Client) -> None:
        self._client = connection

    async def initialize(self, protocol_version: int, **_rest: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True),
        )
        about = schema.Implementation(name="agent-cli", version=__version__)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=capabilities, agent_info=about
        )

    def _open(self, cwd: str, servers: list[Any] | None, resume: str | None = None) -> tuple[Session, Updates]:
        with _as_request_error():
            settings = settings_from(self._args, cwd)
            settings.mcp = settings.mcp | {
                s.name: _server_config(s) for s in servers or [] if hasattr(s, "command") or hasattr(s, "url")
            }
            updates = Updates(self._client, settings)
            with contextlib.chdir(settings.workspace):  # an editor starts its agents anywhere; .env is the project's
                endpoint = resolve_endpoint(settings)
            session = open_session(self._args, settings, endpoint, updates, updates.approve)
            if resume is not None:
                session.resume(resume)
        updates.session_id = resume or session.id
        self._sessions[updates.session_id] = session, updates
        return session, updates

    def _find(self, session_id: str) -> tuple[Session, Updates]:
        if session_id not in self._sessions:
            raise acp.RequestError(
                -32602, _("No single conversation here is called {name}. See agent-cli sessions.", name=session_id)
            )
        return self._sessions[session_id]

    async def new_session(
        self, cwd: str, mcp_servers: list[Any] | None = None, **_rest: Any
    ) -> schema.NewSessionResponse:
        session, _updates = self._open(cwd, mcp_servers)
        return schema.NewSessionResponse(session_id=session.id, modes=_modes(session))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_rest: Any
    ) -> schema.LoadSessionResponse:
        session, updates = self._sessions.get(session_id) or self._open(cwd, mcp_servers, session_id)
        updates.replay(session.conversation.whole(), session.agent.toolbox)
        await updates.sent()
        return schema.LoadSessionResponse(modes=_modes(session))

    async def set_session_mode(self, session_id: str, mode_id: str, **_rest: Any) -> schema.SetSessionModeResponse:
        if mode_id not in ("plan", "ask", "auto"):
            raise acp.RequestError(-32602, _("Valid: {names}.", names="plan, ask, auto"))
        self._find(session_id)[0].settings.mode = mode_id
        return schema.SetSessionModeResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_rest: Any) -> schema.PromptResponse:
        session, updates = self._find(session_id)
        if session_id in self._turns:
            raise acp.RequestError(-32600, _("This conversation is still working on a request."))
        turn = self._turns[session_id] = asyncio.create_task(Turn(session, *_read_prompt(session, prompt)).run())
        try:
            await asyncio.wait([turn])
        finally:
            del self._turns[session_id]
        await updates.sent()
        if turn.cancelled():
            return schema.PromptResponse(stop_reason="cancelled")
        if (result := turn.result()).status == "error":
            raise acp.RequestError(-32603, result.error)
        return schema.PromptResponse(stop_reason="max_turn_requests" if result._at_step_limit else "end_turn")

    async def cancel(self, session_id: str, **_rest: Any) -> None:
        if turn := self._turns.get(session_id):
            turn.cancel()

    async def close(self) -> None:
        for turn in (turns := list(self._turns.values())):
            turn.cancel()
        await asyncio.gather(*turns, return_exceptions=True)
        await asyncio.gather(*(session.close() for session, _updates in self._sessions.values()))


async def _serve(args: Namespace) -> None:
    agent = EditorAgent(args)
    sys.stdout = take_stdout()
    reader, writer = await acp.stdio_streams(limit=64 << 20)
    if sys.platform != "win32":  # there the SDK looks sys.stdout up for each write
        sys.stdout = sys.stderr
    serving = asyncio.create_task(acp.run_agent(cast(acp.Agent, agent), writer, reader))
    with on_signals(serving.cancel, serving.cancel):
        await asyncio.wait([serving])
        await agent.close()


def main(args: Namespace) -> int:
    gc.enable()
    asyncio.run(_serve(args))
    return 0
