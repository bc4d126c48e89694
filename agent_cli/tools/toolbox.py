"""The tools of one agent."""

from collections.abc import Iterable
from typing import Any

from ..core.errors import ToolError
from ..core.text import nearest
from ..history.entries import Call
from .base import Tool


class Toolbox:
    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools: dict[str, Tool] = {}
        self.add(tools)

    def add(self, tools: Iterable[Tool]) -> None:
        self._tools |= {tool.name.lower(): tool for tool in tools}

    def remove(self, name: str) -> None:
        del self._tools[name.lower()]

    @property
    def all(self) -> list[Tool]:
        return list(self._tools.values())

    @property
    def listed(self) -> list[Tool]:
        return [tool for tool in self._tools.values() if tool.listed]

    def get(self, name: str) -> Tool | None:
        return self._tools.get(name.lower().removeprefix("functions."))

    def knows(self, tool: str) -> bool:
        return self.get(tool) is not None

    def takes(self, call: Call, argument: str) -> bool:
        if (tool := self.get(call.name)) is None:
            return True
        given = {tool.argument(name) for name in call.args}
        free = [key for key in tool.parameters if key not in given][len(call.positional) :]
        return tool.argument(argument) in free

    def find(self, name: str) -> Tool:
        if tool := self.get(name):
            return tool
        close = self.get(nearest(name, self._tools) or "")
        names = ", ".join(tool.name for tool in self.listed)
        raise ToolError(
            "There is no tool {name}. Use {choices}.",
            name=name,
            choices=close.signature if close else f"one of {names}",
        )

    def fits(self, call: Call) -> bool:
        try:
            self.find(call.name).bind(call)
        except ToolError:
            return False
        return True

    def describe(self, call: Call) -> tuple[str, dict[str, Any]]:
        """The name and the arguments as the tool has them, or as they were written if they do not fit."""
        if (tool := self.get(call.name)) is None:
            return call.name, call.args
        try:
            return tool.name, tool.bind(call)
        except ToolError:
            return tool.name, call.args
