"""Keeping the mask that stands for a secret out of files and commands."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from ..conversation.in_view import shown_texts
from ..core.errors import ToolError
from ..workspace import MASKED
from .scope import Scope
from .tool import Arguments, Tool


@dataclass
class _Inherited:
    """Whether the conversation held a mask before this agent's first call, as a resumed one may."""

    has_mask: bool | None = None


def refuse_masked_arguments(scope: Scope, tool: Tool, arguments: Arguments) -> None:
    """No call that can change something may carry a mask."""
    inherited = scope.state(_Inherited)
    if inherited.has_mask is None:
        inherited.has_mask = any(MASKED in text for text in shown_texts(scope.conversation.entries))
    # An edit puts the file's own secrets back, and `refuse_new_masks` judges what would land.
    is_an_edit = tool.built_in and tool.kind == "edit"
    if tool.read_only or is_an_edit:
        return
    unescaped = json.dumps(arguments, default=str).replace("\\", "")  # as a shell would read it
    if MASKED in unescaped and _may_be_a_mask(scope):
        raise _refusal()


def refuse_new_masks(scope: Scope, old: str, new: str) -> None:
    if new.count(MASKED) > old.count(MASKED) and _may_be_a_mask(scope):
        raise _refusal()


def through_the_mask(scope: Scope, text: str, change: Callable[[str], str]) -> str:
    """Changes a text as the model sees it, and puts the secrets back."""
    mask = scope.checkout.secrets.mask
    result = mask.undo(text, change(mask(text)))
    if result is None:
        raise _refusal()
    return result


def _may_be_a_mask(scope: Scope) -> bool:
    """Until a secret has been hidden, the mask's text is only text."""
    secrets = scope.checkout.secrets
    return secrets.has_masked or bool(secrets.mask and scope.state(_Inherited).has_mask)


def _refusal() -> ToolError:
    return ToolError(
        "[secret] stands for a value that is hidden from you, and must not be written out. "
        "Leave that line as it is, or have the code read the value from the environment."
    )
