"""The pipeline's stage that lets the file tools see an editor's unsaved text."""

from typing import Any

from ..tools.base import Tool
from ..tools.paths import fetch_unsaved_text
from ..tools.scope import Scope

_READ_A_FILE = ("READ_FILE", "EDIT_FILE", "UPDATE_FILE", "CREATE_FILE", "MULTI_EDIT", "INSERT_LINES")


async def look_in_the_editor(scope: Scope, tool: Tool, arguments: dict[str, Any]) -> None:
    if tool.name in _READ_A_FILE:
        await fetch_unsaved_text(scope.workspace, arguments["path"])
