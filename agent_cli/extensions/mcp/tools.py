"""The tools of MCP servers, as the model is offered them."""

import json
from dataclasses import replace
from typing import Any

from ...agent.scope import Scope
from ...agent.tool import Tool
from ...conversation.entries import Note
from ...core.i18n import _
from ...core.outcome import Outcome
from ...core.text import one_line, tokens
from ...permissions import Effect, Permissions
from .server import Server
from .servers import Servers

FULLY_DESCRIBED_TOKENS = 700  # beyond this the prompt gives names only
NAMES_TOKENS = 850
_PIN = "mcp tools"


def offer_tools(scope: Scope) -> None:
    scope.toolbox.add(_present_tools(scope))


def unlisted_tools(scope: Scope) -> str:
    """The names of the tools that the system message does not describe."""
    if scope.conversation.pinned.get(_PIN):  # a new system message makes the old news needless
        scope.conversation.pin(_PIN, "")
    by_server: dict[str, list[str]] = {}
    for tool in scope.toolbox.all:
        if not tool.listed:
            server, _divider, name = tool.name.partition("__")
            by_server.setdefault(server, []).append(name)
    if not by_server:
        return ""
    share = NAMES_TOKENS * 3 // len(by_server)
    lines = ["More tools; ask TOOL_INFO before you use one:"]
    for server, names in by_server.items():
        lines.append(f"{server}__NAME, where NAME is: {one_line(' '.join(names), share)}")
    return "\n".join(lines)


async def tell_of_changed_tools(scope: Scope) -> None:
    """Brings the toolbox up to date. The system message stays, so a note says what differs."""
    servers = scope.checkout.state(Servers)
    toolbox = scope.toolbox
    if not servers.all:
        return
    await servers.catch_up()
    tools = _present_tools(scope)
    names = {tool.name for tool in tools}
    gone = [tool.name for tool in toolbox.all if _is_a_servers(tool) and tool.name not in names]
    news = _news([tool for tool in tools if _differs(tool, toolbox.get(tool.name))], gone)
    toolbox.keep_only(lambda tool: tool.name not in gone)
    toolbox.add(tools)
    if news:
        earlier = scope.conversation.pinned.get(_PIN, "")[-3000:]
        scope.conversation.add(Note(news))
        scope.conversation.pin(_PIN, f"{earlier}\n{news}".strip())


def tool_info(scope: Scope, name: str) -> str:
    """Describe the tools whose names hold this text."""
    unlisted = [tool for tool in scope.toolbox.all if not tool.listed]
    found = [tool for tool in unlisted if name.lower() in tool.name.lower()]
    if not found or scope.toolbox.knows(name):
        found = [scope.toolbox.find(name)]
    if len(found) > 5:
        return "\n".join(f"{tool.name} {one_line(tool.description, 60)}" for tool in found)
    return "\n".join(
        f"{tool.name} {tool.description}\n{json.dumps(tool.schema, ensure_ascii=False)}"
        for tool in found
    )


async def use_tool(scope: Scope, name: str, arguments: dict[str, Any]) -> Outcome:
    """Call a tool that TOOL_INFO described."""
    return await scope.run(scope.toolbox.find(name), arguments, announce=False)


def _present_tools(scope: Scope) -> list[Tool]:
    """If they are many, they come unlisted, with the tools that reach them."""
    servers = scope.checkout.state(Servers)
    tools = []
    for server in servers.all:
        for listed in server.tools:
            name = servers.tool_names.give(server.name, listed.name, scope.toolbox.knows)
            tools.append(_as_tool(server, listed, name, scope.permissions))
    if sum(tokens(tool.signature + tool.description) for tool in tools) <= FULLY_DESCRIBED_TOKENS:
        return tools
    helpers = [Tool.of(tool_info, read_only=True)]
    if scope.profile.protocol == "native":  # where only a listed tool can be called
        helpers.append(Tool.of(use_tool))
    return helpers + [replace(tool, listed=False) for tool in tools]


def _as_tool(server: Server, listed: Any, name: str, permissions: Permissions) -> Tool:
    caution = _("This tool runs outside the sandbox, and cannot be undone.")
    effect = Effect("mcp", "", caution=caution, always=name)
    allowed = server.config.get("allow", [])
    if "*" in allowed or listed.name in allowed:
        permissions.allow_always(effect)

    async def run(**arguments: Any) -> Outcome:
        return await server.call(listed.name, arguments)

    schema = {"properties": {}} | listed.input_schema
    tool = Tool(name, one_line(listed.description or "", 1000), schema, run, effect=effect)
    tool.description = f"{tool.description} {tool.nested_types}".strip()
    return tool


def _is_a_servers(tool: Tool) -> bool:
    return tool.effect is not None and tool.effect.kind == "mcp"


def _differs(tool: Tool, old: Tool | None) -> bool:
    return old is None or old.description != tool.description or old.schema != tool.schema


def _news(changed: list[Tool], gone: list[str]) -> str:
    if not changed and not gone:
        return ""
    lines = ["[The tools have changed."]
    if changed:
        lines.append("New or changed:")
    lines += [f"{tool.signature} {tool.description}".strip() for tool in changed if tool.listed]
    unlisted = " ".join(tool.name for tool in changed if not tool.listed)
    if unlisted:
        lines.append(f"Ask TOOL_INFO before you use: {one_line(unlisted, 1500)}")
    if gone:
        lines.append(f"Gone: {one_line(' '.join(gone), 1500)}")
    return "\n".join(lines) + "]"
