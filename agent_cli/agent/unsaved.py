"""The pipeline's stage that lets the file tools see an editor's unsaved text."""

from typing import Any

from ..core.errors import ToolError
from ..tools.base import Tool
from ..tools.paths import locate
from ..tools.scope import Scope

_READ_A_FILE = ("READ_FILE", "EDIT_FILE", "UPDATE_FILE", "CREATE_FILE")


async def look_in_the_editor(scope: Scope, tool: Tool, arguments: dict[str, Any]) -> None:
    if scope.workspace.buffers.editor and tool.name in _READ_A_FILE:
        try:
            path = locate(scope.workspace, arguments["path"], "read")
        except ToolError:
            return  # the tool says why
        await scope.workspace.buffers.look(path)
