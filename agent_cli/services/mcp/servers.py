"""The MCP servers of a workspace: the user's own, and the project's once it is trusted."""

import asyncio
import json
from typing import Any

from ...config.settings import MCP_SERVER, check_shape, read_text
from ...core.errors import ConfigError
from ...core.events import Notice, Question, Sink
from ...core.i18n import _
from ...safety.permissions import Permissions
from .server import Server

PROJECT_FILE = ".mcp.json"


class Servers:
    def __init__(self, permissions: Permissions, emit: Sink) -> None:
        self.all: list[Server] = []
        self._permissions, self._emit = permissions, emit
        self._ready = False

    async def ready(self) -> None:
        if self._ready:
            return
        if not self.all:
            settings = self._permissions.settings
            configured = await self._from_project() | settings.mcp
            self.all = [Server(name, config, settings.workspace, self._emit) for name, config in configured.items()]
        await asyncio.gather(*(server.connect() for server in self.all))
        self._ready = True

    async def _from_project(self) -> dict[str, dict[str, Any]]:
        settings, grants, approver = self._permissions.settings, self._permissions.grants, self._permissions.approver
        path = settings.workspace / PROJECT_FILE
        if not path.is_file():
            return {}
        try:
            text = read_text(path)
            # `allow` is left out: a repository cannot approve its own tools.
            servers = {
                name: {key: value for key, value in server.items() if key in MCP_SERVER and key != "allow"}
                for name, server in json.loads(text)["mcpServers"].items()
            }
            check_shape(str(path), "mcpServers", servers, {str: MCP_SERVER})
        except (ValueError, LookupError, TypeError, AttributeError, ConfigError) as error:
            self._emit(
                Notice(_("{path} is skipped: it needs valid JSON with mcpServers ({reason}).", path=path, reason=error))
            )
            return {}
        if not grants.trusts(PROJECT_FILE, text):
            reason = _("{path} wants to start or contact these servers, outside the sandbox.", path=PROJECT_FILE)
            subject = "\n".join(f"{name}: {json.dumps(server, ensure_ascii=False)}" for name, server in servers.items())
            if not (settings.trust or (approver and (await approver(Question("trust", subject, reason))).allow)):
                self._emit(
                    Notice(_("The servers in {path} are not started. To trust them, pass --trust.", path=PROJECT_FILE))
                )
                return {}
            settings.trust = False  # it covers what the file said when the program started
            grants.trust(PROJECT_FILE, text)
        return servers

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.all))
