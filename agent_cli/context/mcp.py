"""What MCP servers add to a conversation: resources that the user mentions, and news of their tools."""

import re
from dataclasses import replace

from ..core.events import Notice
from ..core.i18n import _
from ..core.outcome import Outcome
from ..core.text import one_line
from ..dialects.formats import block
from ..history.entries import Assistant, Note, User
from ..services.mcp.server import Server
from ..tools.base import Tool
from ..tools.mcp import mcp_tools
from ..tools.scope import Scope

MAX_RESOURCES = 10
_PIN = "mcp tools"
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


async def mentioned_resources(scope: Scope, request: User) -> str:
    """Reads each `@server:uri` of a request. Pictures are added to the request itself."""
    servers = {server.word: server for server in scope.services.servers.all}
    if not servers:
        return ""
    names = "|".join(map(re.escape, servers))
    mention = rf"""(?<![A-Za-z0-9_.+@-])@({names}):(?:"([^"\n]+)"|([^\s"'`<>，。；：！？、（）]+))"""
    found = re.findall(mention, _CODE.sub("", request.text))
    wanted = list(dict.fromkeys((name, quoted or bare.rstrip(".,;:!?)]")) for name, quoted, bare in found))
    if len(wanted) > MAX_RESOURCES:
        scope.emit(Notice(_("Only the first {count} mentions are attached.", count=MAX_RESOURCES)))
        del wanted[MAX_RESOURCES:]
    parts = []
    for name, uri in wanted:
        outcome = await _read(replace(scope, room=min(scope.room, 2 * scope.room // len(wanted))), servers[name], uri)
        if outcome.ok:
            parts.append(f"[@{name}:{uri}]\n" + block("resource", outcome.text.removesuffix("\n") + "\n"))
            request.images += outcome.images
        else:
            scope.emit(Notice(_("@{path} is not attached: {reason}", path=f"{name}:{uri}", reason=outcome.summary)))
    return "\n".join(parts)


async def _read(scope: Scope, server: Server, uri: str) -> Outcome:
    async def read_resource() -> Outcome:
        return await server.read(uri)

    return await scope.run(Tool.of(read_resource, read_only=True), {}, announce=False)


def offer_mcp_tools(scope: Scope) -> None:
    """Puts the servers' tools in the toolbox, before the system message is fixed."""
    _replace_tools(scope)
    if scope.conversation.pinned.get(_PIN):
        scope.conversation.pin(_PIN, "")


async def tell_of_changed_tools(scope: Scope) -> None:
    """Before a step: brings the toolbox up to date. The system message stays, so a note says what differs."""
    conversation = scope.conversation
    if not scope.services.servers.all or isinstance(conversation.entries[-1], Assistant):
        return
    await scope.services.servers.catch_up()
    new, gone = _replace_tools(scope)
    lines = [f"{tool.signature} {tool.description}".strip() for tool in new if tool.listed]
    if unlisted := [tool.name for tool in new if not tool.listed]:
        lines.append(f"Ask TOOL_INFO before you use: {one_line(' '.join(unlisted), 1500)}")
    lines = ["New or changed:", *lines] if lines else []
    if gone:
        lines.append(f"Gone: {one_line(' '.join(gone), 1500)}")
    if lines:
        news = "\n".join(["[The tools have changed.", *lines]) + "]"
        conversation.add(Note(news))
        conversation.pin(_PIN, f"{conversation.pinned.get(_PIN, '')[-3000:]}\n{news}".strip())


def _replace_tools(scope: Scope) -> tuple[list[Tool], list[str]]:
    """Returns the tools that are new or changed, and the names of those that have gone."""
    toolbox = scope.toolbox
    tools = mcp_tools(scope.services, scope.profile.protocol == "native", toolbox.knows)
    names = {tool.name for tool in tools}
    gone = [tool.name for tool in toolbox.all if tool.effect == "mcp" and tool.name not in names]
    new = [
        tool
        for tool in tools
        if not (old := toolbox.get(tool.name)) or (old.description, old.schema) != (tool.description, tool.schema)
    ]
    for name in gone:
        toolbox.remove(name)
    toolbox.add(tools)
    return new, gone
