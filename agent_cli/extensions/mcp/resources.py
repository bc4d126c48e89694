"""The resources of MCP servers, which the user mentions as `@server:uri`."""

import re
from dataclasses import replace

from ...agent.scope import Scope
from ...agent.tool import Tool
from ...conversation.entries import User
from ...core.events import Notice
from ...core.i18n import _
from ...core.outcome import Outcome
from ...dialects import block
from .server import Server
from .servers import Servers

MAX_RESOURCES = 10
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)  # a fenced block, even if it is never closed


async def mentioned_resources(scope: Scope, request: User) -> str:
    """Reads each `@server:uri` of a request. Pictures are added to the request itself."""
    servers = {server.word: server for server in scope.checkout.state(Servers).all}
    if not servers:
        return ""
    names = "|".join(map(re.escape, servers))
    # `@server:uri` or `@server:"a uri"`, but not the `@` of an e-mail address.
    mention = (
        rf"""(?<![A-Za-z0-9_.+@-])@({names}):(?:"([^"\n]+)"|([^\s"'`<>，。；：！？、（）]+))"""
    )
    found = re.findall(mention, _CODE.sub("", request.text))
    wanted = list(
        dict.fromkeys((name, quoted or bare.rstrip(".,;:!?)]")) for name, quoted, bare in found)
    )
    if len(wanted) > MAX_RESOURCES:
        scope.emit(Notice(_("Only the first {count} mentions are attached.", count=MAX_RESOURCES)))
        del wanted[MAX_RESOURCES:]
    parts = []
    for name, uri in wanted:
        share = min(scope.room, 2 * scope.room // len(wanted))
        outcome = await _read(replace(scope, room=share), servers[name], uri)
        if outcome.ok:
            parts.append(
                f"[@{name}:{uri}]\n" + block("resource", outcome.text.removesuffix("\n") + "\n")
            )
            request.images += outcome.images
        else:
            path = f"{name}:{uri}"
            text = _("@{path} is not attached: {reason}", path=path, reason=outcome.summary)
            scope.emit(Notice(text))
    return "\n".join(parts)


async def _read(scope: Scope, server: Server, uri: str) -> Outcome:
    async def read_resource() -> Outcome:
        return await server.read(uri)

    return await scope.run(
        Tool.of(read_resource, read_only=True, internal=True), {}, announce=False
    )
