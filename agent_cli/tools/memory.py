"""Saving and searching memories."""

import time

from ..core.errors import AgentError, ToolError
from ..core.i18n import _
from ..core.outcome import Outcome
from ..core.text import take
from ..safety.permissions import Effect
from ..services.memory.store import MAX_CHARACTERS
from .scope import Scope


async def remember(scope: Scope, text: str, everywhere: bool = False) -> Outcome:
    """Keep a fact for later conversations."""
    if not 0 < len(text.strip()) <= MAX_CHARACTERS:
        raise ToolError("A memory has 1 to {count} characters.", count=MAX_CHARACTERS)
    await scope.permit(Effect("user_memory" if everywhere else "memory", text))
    try:
        is_new = scope.services.remember(text, everywhere)
    except AgentError as error:
        raise ToolError(error.english) from None
    return Outcome("Remembered." if is_new else "That was already remembered.", summary=_("saved"))


async def recall(scope: Scope, query: str) -> Outcome:
    """Search kept facts and earlier tasks."""
    try:
        found = await scope.services.recall.find(query, with_tasks=True, strict=False)
    except AgentError as error:
        raise ToolError(error.english) from None
    lines = (f"[{time.strftime('%Y-%m-%d', time.localtime(item.time))}] {item.text}" for item in found)
    shown = take(lines, scope.room)[0]
    return Outcome(
        "\n".join(shown) or "Nothing is remembered about that.", summary=_("found: {count}", count=len(shown))
    )
