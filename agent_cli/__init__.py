"""A terminal coding assistant. The names in `__all__` are the whole public API."""

__version__ = "0.2.0"
__all__ = [
    "Agent",
    "ConfigError",
    "Decision",
    "Event",
    "Init",
    "Notice",
    "Question",
    "Result",
    "Step",
    "Tasks",
    "Thought",
    "ToolError",
    "ToolResult",
    "ToolUse",
    "Usage",
    "tool",
]

TYPE_CHECKING = False  # importing `typing` would slow `--version`
if TYPE_CHECKING:
    from .api import Agent, tool
    from .core.errors import ConfigError, ToolError
    from .core.events import (
        Decision,
        Event,
        Init,
        Notice,
        Question,
        Result,
        Step,
        Tasks,
        Thought,
        ToolResult,
        ToolUse,
        Usage,
    )
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "api" if name in ("Agent", "tool") else "core.events"
        if name.endswith("Error"):
            module = "core.errors"
        return getattr(import_module(f"{__name__}.{module}"), name)
