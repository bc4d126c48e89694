"""The user's own Python functions as tools."""

import dataclasses
import json
import os
import sys
from typing import Any

from ..errors import ConfigError
from ..permissions import Effect, Permissions
from .base import Tool
from .toolbox import Toolbox, call_function


def guarded(tool: Tool, toolbox: Toolbox, permissions: Permissions) -> Tool:
    """The tool behind the same approval as all others."""
    if toolbox.knows(tool.name):
        raise ConfigError("There is already a tool called {name}. Rename yours.", name=tool.name)

    async def run(**arguments: Any) -> str:
        if not tool.read_only:
            await permissions.permit(
                Effect("tool", f"{tool.name} {json.dumps(arguments, ensure_ascii=False)}", scope=tool.name)
            )
        typed = {key: tool.convert[key](value) if key in tool.convert else value for key, value in arguments.items()}
        result = await call_function(tool.function, typed)
        return (
            result
            if isinstance(result, str)
            else "Done."
            if result is None
            else json.dumps(result, ensure_ascii=False, default=str)
        )

    return dataclasses.replace(tool, function=run, description=f"{tool.description} {tool.nested_types}".strip())


def load_tools(path: str) -> list[Tool]:
    import importlib.machinery
    import importlib.util

    loader = importlib.machinery.SourceFileLoader(f"agent_cli_tools_{len(sys.modules)}", os.path.abspath(path))
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    try:
        exec(loader.source_to_code(loader.get_data(loader.path), loader.path), vars(module))  # leaves no __pycache__
    except (Exception, SystemExit) as error:
        raise ConfigError(
            "Cannot load {path}: {reason}", path=path, reason=f"{type(error).__name__}: {error}"
        ) from None
    if not (tools := [value for value in vars(module).values() if isinstance(value, Tool)]):
        raise ConfigError("{path} has no function marked with @tool (from agent_cli import tool).", path=path)
    return tools
