"""The user's own Python functions as tools."""

import dataclasses
import json
import os
import sys
from typing import Any

from ..core.errors import ConfigError
from ..core.threads import call_function
from .base import Tool


def custom_tool(tool: Tool) -> Tool:
    """The user's tool as the pipeline wants it: typed arguments in, text out, and an effect to permit."""

    async def run(**arguments: Any) -> str:
        typed = {key: tool.convert[key](value) if key in tool.convert else value for key, value in arguments.items()}
        result = await call_function(tool.function, **typed)
        if result is None:
            return "Done."
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)

    description = f"{tool.description} {tool.nested_types}".strip()
    return dataclasses.replace(tool, function=run, description=description, effect=None if tool.read_only else "tool")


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
