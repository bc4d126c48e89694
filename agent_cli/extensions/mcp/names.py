"""The names under which the model knows the tools of MCP servers."""

import hashlib
import re
from collections.abc import Callable

LONGEST = 64  # what providers accept
_NOT_ALLOWED = re.compile(r"[^A-Za-z0-9_-]")


def _with_fingerprint(server: str, tool: str) -> str:
    fingerprint = hashlib.sha256(ascii((server, tool)).encode()).hexdigest()[:8]
    name = _NOT_ALLOWED.sub("_", f"{server[: max(20, LONGEST - 11 - len(tool))]}__{tool}")
    return f"{name[: LONGEST - 9]}_{fingerprint}"


def tool_name(server: str, tool: str) -> str:
    """`server__tool`. One that is too long, or not ASCII, ends in a fingerprint of the whole."""
    name = f"{server}__{tool}"
    if len(name) <= LONGEST and name.isascii():
        return _NOT_ALLOWED.sub("_", name)
    return _with_fingerprint(server, tool)


class ToolNames:
    """The names that tools have been given.

    Permissions go by name, so a name is never given to a second tool, even once the first has gone.
    """

    def __init__(self) -> None:
        self._given: dict[tuple[str, str], str] = {}
        self._used: set[str] = set()  # in lower case, as a toolbox ignores case

    def give(self, server: str, tool: str, is_taken: Callable[[str], bool]) -> str:
        if (server, tool) not in self._given:
            name = tool_name(server, tool)
            if name.lower() in self._used or is_taken(name):
                name = _with_fingerprint(server, tool)
            self._given[server, tool] = name
            self._used.add(name.lower())
        return self._given[server, tool]
