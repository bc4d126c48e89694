"""Tools from MCP servers."""

import json
from collections.abc import Callable
from typing import Any

from ..core.outcome import Outcome
from ..core.text import one_line, tokens
from ..safety.permissions import Permissions
from ..services.mcp.server import Server
from ..services.shared import Services
from .base import Tool
from .scope import Scope

FULLY_DESCRIBED_TOKENS = 700  # beyond this the prompt gives names only
NAMES_TOKENS = 850


def mcp_tools(services: Services, native: bool, is_taken: Callable[[str], bool] = lambda name: False) -> list[Tool]:
    """The servers' tools as they are now. If they are many, they come unlisted, with the tools that reach them."""
    servers = services.servers
    tools = [
        _tool(server, listed, servers.tool_names.give(server.name, listed.name, is_taken), services.permissions)
        for server in servers.all
        for listed in server.tools
    ]
    if sum(tokens(tool.signature + tool.description) for tool in tools) <= FULLY_DESCRIBED_TOKENS:
        return tools
    for tool in tools:
        tool.listed = False
    helpers = (
        [Tool.of(tool_info, read_only=True), Tool.of(use_tool)] if native else [Tool.of(tool_info, read_only=True)]
    )
    return helpers + tools


def unlisted_tools(scope: Scope) -> str:
    """The names of the tools that the prompt does not describe."""
    by_server: dict[str, list[str]] = {}
    for tool in scope.toolbox.all:
        if not tool.listed:
            server, _divider, name = tool.name.partition("__")
            by_server.setdefault(server, []).append(name)
    share = NAMES_TOKENS * 3 // max(1, len(by_server))
    lines = [
        f"{server}__NAME, where NAME is: {one_line(' '.join(names), share)}" for server, names in by_server.items()
    ]
    return "\n".join(["More tools; ask TOOL_INFO before you use one:", *lines]) if lines else ""


def tool_info(scope: Scope, name: str) -> str:
    """Describe the tools whose names hold this text."""
    found = [tool for tool in scope.toolbox.all if not tool.listed and name.lower() in tool.name.lower()]
    found = [exact] if (exact := scope.toolbox.get(name)) else found
    if len(found) > 5:
        return "\n".join(f"{tool.name} {one_line(tool.description, 60)}" for tool in found)
    found = found or [scope.toolbox.find(name)]
    return "\n".join(f"{tool.name} {tool.description}\n{json.dumps(tool.schema, ensure_ascii=False)}" for tool in found)


async def use_tool(scope: Scope, name: str, arguments: dict[str, Any]) -> Outcome:
    """Call a tool that TOOL_INFO described."""
    return await scope.run(scope.toolbox.find(name), arguments, announce=False)


def _tool(server: Server, listed: Any, name: str, permissions: Permissions) -> Tool:
    allowed = server.config.get("allow", [])
    if "*" in allowed or listed.name in allowed:
        permissions.allow_always("mcp", name)

    async def run(**arguments: Any) -> Outcome:
        return await server.call(listed.name, arguments)

    tool = Tool(
        name, one_line(listed.description or "", 1000), {"properties": {}} | listed.input_schema, run, effect="mcp"
    )
    tool.description = f"{tool.description} {tool.nested_types}".strip()
    return tool
