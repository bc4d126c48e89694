"""The tools of one conversation, and the one place where a failure becomes a result."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from ..budget import Budget
from ..errors import AgentError, ToolError
from ..messages import Call
from ..text import clip, nearest
from ..threads import in_thread
from .base import Outcome, Tool


async def call_function(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(**arguments)
    return await in_thread(lambda: function(**arguments))


class Toolbox:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._tools: dict[str, Tool] = {}

    def add(self, tools: Iterable[Tool]) -> None:
        self._tools |= {tool.name.lower(): tool for tool in tools}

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

    async def run(self, call: Call) -> Outcome:
        try:
            tool = self.find(call.name)
            result = await call_function(tool.function, tool.bind(call))
            outcome = result if isinstance(result, Outcome) else Outcome(result)
        except ToolError as error:
            outcome = Outcome(f"Error: {error.english}", ok=False, summary=str(error))
        except AgentError:
            raise
        except (Exception, SystemExit) as error:
            reason = (
                error.strerror if isinstance(error, OSError) and error.strerror else f"{type(error).__name__}: {error}"
            )
            outcome = Outcome(f"Error: {reason}", ok=False, summary=reason)
        # Tools that can page stay within the budget themselves; the margin is for their notes.
        outcome.text = clip(outcome.text, self._budget.output + 200, "; ask for less at a time")
        return outcome
