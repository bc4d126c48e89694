"""The MCP servers of a workspace: the user's own, and the project's once it is trusted."""

import asyncio
import json

from ...config.settings import read_text
from ...core.errors import AgentError, ConfigError
from ...core.events import Notice, Question, Sink
from ...core.i18n import _
from ...core.outcome import Outcome
from ...safety.permissions import Permissions
from ...workspace.gate import Workspace
from .config import PROJECT_FILE, Config, project_servers
from .names import ToolNames
from .prompts import Prompt, expand, prompts_of
from .server import Server


class Servers:
    def __init__(self, permissions: Permissions, emit: Sink, workspace: Workspace) -> None:
        self.all: list[Server] = []
        self.tool_names = ToolNames()
        self._permissions, self._emit = permissions, emit
        self._workspace = workspace
        self._project_settled = False
        self._tried: set[Server] = set()
        self._asked_to_sign_in: set[Server] = set()
        self._warned: set[str] = set()
        self._one_at_a_time = asyncio.Lock()

    def named(self, word: str) -> Server | None:
        return next((server for server in self.all if word in (server.word, server.name)), None)

    @property
    def prompts(self) -> dict[str, Prompt]:
        """By their commands, without the slash."""
        return prompts_of(self.all)

    async def expand(self, text: str) -> Outcome | None:
        """The text and pictures that `/server:prompt` stands for. None if the text is not such a command."""
        return await expand(self.all, text)

    async def ready(self, ask: bool = True) -> None:
        """Starts the servers. Without `ask`, those that need a word from the user are left for a later call."""
        async with self._one_at_a_time:
            settings = self._permissions.settings
            known = {server.name for server in self.all}
            for name, config in (await self._from_project(ask) | settings.mcp).items():
                if name not in known and not config.get("disabled"):
                    self.all.append(Server(name, config, self._workspace, settings.folders, self._emit))
            # The user may have signed in from another terminal.
            starting = [server for server in self.all if server not in self._tried or server.wanted_sign_in]
            await asyncio.gather(*(server.start() for server in starting))
            self._tried.update(starting)
            for server in starting:
                if server.wanted_sign_in and ask:
                    await self._offer_sign_in(server)
                if server.problem and (ask or not server.wanted_sign_in):
                    self._warn(
                        _("The MCP server {name} is not available: {reason}", name=server.name, reason=server.problem)
                    )
        await self.catch_up()

    async def catch_up(self) -> None:
        await asyncio.gather(*(server.catch_up() for server in self.all))

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._emit(Notice(text))

    async def _offer_sign_in(self, server: Server) -> None:
        if (approver := self._permissions.approver) is None or server in self._asked_to_sign_in:
            return
        self._asked_to_sign_in.add(server)
        reason = _("This MCP server wants you to sign in, in your browser.")
        if (await approver(Question("sign_in", f"{server.name}: {server.config['url']}", reason))).allow:
            try:
                await server.sign_in(self._warn)
                self._asked_to_sign_in.remove(server)
            except AgentError as error:
                self._warn(str(error))

    async def _from_project(self, ask: bool) -> dict[str, Config]:
        settings, grants, approver = self._permissions.settings, self._permissions.grants, self._permissions.approver
        path = settings.workspace / PROJECT_FILE
        servers: dict[str, Config] = {}
        if not self._project_settled and path.is_file():
            try:
                text = read_text(path)
                servers = project_servers(path, text, self._warn)
            except ConfigError as error:
                self._warn(str(error))
        servers = {name: one for name, one in servers.items() if not one.get("disabled") and name not in settings.mcp}
        if servers and not grants.trusts(PROJECT_FILE, text):
            if not ask and not settings.trust:
                return {}
            reason = _("{path} wants to start or contact these servers, outside the sandbox.", path=PROJECT_FILE)
            subject = "\n".join(f"{name}: {json.dumps(server, ensure_ascii=False)}" for name, server in servers.items())
            if settings.trust or (approver and (await approver(Question("trust", subject, reason))).allow):
                grants.trust(PROJECT_FILE, text)
            else:
                self._warn(_("The servers in {path} are not started. To trust them, pass --trust.", path=PROJECT_FILE))
                servers = {}
        self._project_settled = True
        return servers

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.all))
