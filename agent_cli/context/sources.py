"""Everything that is added to the system message, or in front of a request."""

from collections.abc import Awaitable, Callable

from ..config.held import absolute
from ..core.errors import AgentError
from ..core.events import Notice
from ..core.text import take
from ..dialects.formats import Format, prompt
from ..history.entries import User
from ..tools.mcp import unlisted_tools
from ..tools.scope import Scope
from .hooks import prompt_hooks
from .instructions import skill_list, standing_instructions
from .mcp import mentioned_resources
from .mentions import mentions
from .prefetch import prefetch


def role(scope: Scope) -> str:
    own = scope.settings.system_prompt
    return (scope.services.setup.held.read(absolute(own)) or "").strip() if own else prompt("role")


def protocol_and_tools(scope: Scope) -> str:
    return Format(scope.profile.protocol).instructions(scope.toolbox.listed)


def batching(scope: Scope) -> str:
    return "" if scope.profile.small else "Batch independent calls: write several in one reply, and only then stop."


async def memories(scope: Scope, request: User) -> str:
    """The few facts that fit a request. Memory that fails never stops the request."""
    try:
        found = await scope.services.recall.find(request.text[:2000], with_tasks=False, strict=True)
    except AgentError as error:
        scope.emit(Notice(str(error)))
        return ""
    shown = take((f"- {item.text}" for item in found[:4]), scope.profile.budget.memories)[0]
    return "\n".join(["[Remembered from earlier conversations:", *shown]) + "]" if shown else ""


async def plan_mode(scope: Scope, request: User) -> str:
    if request.planning:
        return "[Plan mode: change nothing. Look around, then give your plan as the final answer.]"
    earlier = scope.conversation.requests
    return "[Plan mode is over.]" if earlier and earlier[-1].planning else ""


FOR_THE_SYSTEM: list[Callable[[Scope], str]] = [
    role,
    protocol_and_tools,
    batching,
    unlisted_tools,
    skill_list,
    standing_instructions,
]
FOR_A_REQUEST: list[Callable[[Scope, User], Awaitable[str]]] = [
    prompt_hooks,
    memories,
    mentions,
    mentioned_resources,
    prefetch,
    plan_mode,
]
