"""Tools from MCP servers."""

import asyncio
import json
import re
from typing import Any

from ..config.settings import MCP_SERVER, check_shape, read_text
from ..errors import ConfigError
from ..events import Notice, Question, Sink
from ..i18n import _
from ..messages import Call
from ..permissions import Effect, Permissions
from ..text import one_line, tokens
from .base import Outcome, Tool
from .mcp_server import Server
from .toolbox import Toolbox

PROJECT_FILE = ".mcp.json"
FULLY_DESCRIBED_TOKENS = 700  # beyond this the prompt gives names only
NAMES_TOKENS = 850


class Servers:
    def __init__(self, permissions: Permissions, toolbox: Toolbox, emit: Sink) -> None:
        self.configured: dict[str, dict[str, Any]] = dict(permissions.settings.mcp)
        self.all: list[Server] = []
        self._permissions, self._toolbox, self._emit = permissions, toolbox, emit
        self._unlisted: dict[str, list[str]] = {}
        self._ready = False

    async def ready(self) -> None:
        if self._ready:
            return
        if not self.all:
            configured = await self._from_project() | self.configured
            self.all = [
                Server(name, config, self._permissions.settings.workspace, self._emit)
                for name, config in configured.items()
            ]
        await asyncio.gather(*(server.connect() for server in self.all))
        self._ready = True
        found = [(server, self._tool(server, listed)) for server in self.all for listed in server.tools]
        if sum(tokens(tool.signature + tool.description) for _server, tool in found) > FULLY_DESCRIBED_TOKENS:
            for server, tool in found:
                tool.listed = False
                self._unlisted.setdefault(server.prefix, []).append(tool.name.removeprefix(server.prefix))
            helpers: list[Any] = [self.tool_info, *[self.use_tool] * (self._permissions.settings.protocol == "native")]
            self._toolbox.add(map(Tool.of, helpers))
        self._toolbox.add(tool for _server, tool in found)

    def listing(self) -> str:
        share = NAMES_TOKENS * 3 // max(1, len(self._unlisted))
        lines = [
            f"{prefix}NAME, where NAME is: {one_line(' '.join(names), share)}"
            for prefix, names in self._unlisted.items()
        ]
        return "\n".join(["More tools; ask TOOL_INFO before you use one:", *lines]) if lines else ""

    def tool_info(self, name: str) -> str:
        """Describe the tools whose names hold this text."""
        found = [tool for tool in self._toolbox.all if not tool.listed and name.lower() in tool.name.lower()]
        found = [exact] if (exact := self._toolbox.get(name)) else found
        if len(found) > 5:
            return "\n".join(f"{tool.name} {one_line(tool.description, 60)}" for tool in found)
        found = found or [self._toolbox.find(name)]
        return "\n".join(
            f"{tool.name} {tool.description}\n{json.dumps(tool.schema, ensure_ascii=False)}" for tool in found
        )

    async def use_tool(self, name: str, arguments: dict[str, Any]) -> Outcome:
        """Call a tool that TOOL_INFO described."""
        return await self._toolbox.run(Call(name, arguments))

    def _tool(self, server: Server, listed: Any) -> Tool:
        name = (server.prefix + re.sub(r"[^A-Za-z0-9_-]", "_", listed.name))[:64]
        allowed = server.config.get("allow", [])
        if "*" in allowed or listed.name in allowed:
            self._permissions.allow_always("mcp", name)

        async def run(**arguments: Any) -> Outcome:
            await self._permissions.permit(
                Effect("mcp", f"{name} {json.dumps(arguments, ensure_ascii=False)}", scope=name)
            )
            return await server.call(listed.name, arguments)

        tool = Tool(name, one_line(listed.description or "", 1000), {"properties": {}} | listed.input_schema, run)
        tool.description = f"{tool.description} {tool.nested_types}".strip()
        return tool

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
