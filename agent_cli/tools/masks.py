"""Keeping the mask that stands for a secret out of files and commands."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..core.errors import ToolError
from ..history.in_view import shown_texts
from ..safety.masking import MASKED
from .base import Tool
from .scope import Scope

# These put a file's own secrets back, and `refuse_new_masks` then judges what would land.
_FILE_WRITERS = ("CREATE_FILE", "UPDATE_FILE", "EDIT_FILE", "WRITE_FUNCTION")


@dataclass
class _Inherited:
    """Whether the conversation held a mask before this agent's first call, as a resumed one may."""

    has_mask: bool | None = None


async def refuse_masked_arguments(scope: Scope, tool: Tool, arguments: dict[str, Any]) -> None:
    """A guard: no call of the model's that can change something may carry a mask."""
    if (inherited := scope.state(_Inherited)).has_mask is None:
        inherited.has_mask = any(MASKED in text for text in shown_texts(scope.conversation.entries))
    if tool.read_only or tool.name in _FILE_WRITERS or scope.toolbox.get(tool.name) is not tool:
        return
    unescaped = json.dumps(arguments, default=str).replace("\\", "")  # as sed or a shell would read it
    if MASKED in unescaped and _may_be_a_mask(scope):
        raise _refusal()


def refuse_new_masks(scope: Scope, old: str, new: str) -> None:
    if new.count(MASKED) > old.count(MASKED) and _may_be_a_mask(scope):
        raise _refusal()


def through_the_mask(scope: Scope, text: str, change: Callable[[str], str]) -> str:
    """Changes a text as the model sees it, and puts the secrets back."""
    mask = scope.services.secrets.mask
    if (result := mask.undo(text, change(mask(text)))) is None:
        raise _refusal()
    return result


def _may_be_a_mask(scope: Scope) -> bool:
    """Until a secret has been hidden, the mask's text is only text."""
    secrets = scope.services.secrets
    return secrets.has_masked or (bool(secrets.mask) and bool(scope.state(_Inherited).has_mask))


def _refusal() -> ToolError:
    return ToolError(
        "[secret] stands for a value that is hidden from you, and must not be written out. "
        "Leave that line as it is, or have the code read the value from the environment."
    )
