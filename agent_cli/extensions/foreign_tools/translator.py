"""Deciding when a call is another assistant's, and which of our tools then does it."""

from dataclasses import dataclass

from ...agent.binding import bind, is_still_open
from ...agent.scope import Scope
from ...agent.tool import Arguments, Tool
from ...agent.toolbox import Toolbox
from ...conversation.entries import Call
from ...core.errors import ToolError
from ...workspace import Workspace
from . import translations
from .compound import COMPOUND_TOOLS


def install(scope: Scope) -> None:
    scope.toolbox.translator = ForeignCalls(scope.workspace)


@dataclass
class ForeignCalls:
    workspace: Workspace | None  # it decides, for one, whether `Write` creates or replaces

    def understands(self, name: str) -> bool:
        return translations.is_foreign(name)

    def takes(self, call: Call, argument: str) -> bool:
        if translations.is_remark(argument):
            return True
        return is_still_open(translations.foreign_tool(call.name), call, argument)

    def bind(self, call: Call, toolbox: Toolbox) -> tuple[Tool, Arguments]:
        namesake = toolbox.get(call.name)
        if namesake is None or translations.holds_a_patch(call.args):
            return self._translated(call, toolbox)
        try:
            return namesake, bind(namesake, call)
        except ToolError as misfit:  # others have a `read_file` too, with other arguments
            try:
                return self._translated(call, toolbox)
            except ToolError:
                raise misfit from None

    def _translated(self, call: Call, toolbox: Toolbox) -> tuple[Tool, Arguments]:
        ours = translations.translate(call, self.workspace)
        if ours.name in COMPOUND_TOOLS:
            toolbox.find("EDIT_FILE")  # an agent that cannot edit cannot patch
        tool = COMPOUND_TOOLS.get(ours.name) or toolbox.find(ours.name)
        return tool, bind(tool, ours)
