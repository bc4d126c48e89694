"""EXPLORE: a nested agent that only reads, and returns only its findings."""

from dataclasses import replace

from ..core.errors import ModelError, ToolError
from ..core.events import Event, Live
from ..core.i18n import _
from ..core.outcome import Outcome
from ..dialects.formats import prompt
from ..history.conversation import Conversation
from ..history.entries import Note, User
from ..tools.scope import Scope
from .agent import Agent

MOST_STEPS = 25


async def explore(scope: Scope, task: str) -> Outcome:
    """Have a read-only helper do a wide search and report."""
    if not task.strip():
        raise ToolError("The task is empty.")

    def emit(event: Event | Live) -> None:
        scope.sink(event if event.call else replace(event, call=scope.call))

    tools = [tool for tool in scope.toolbox.all if tool.read_only and tool.function is not explore]
    helper = Agent(scope.services, Conversation(), scope.profile, tools, name=f"explore-{scope.call}", sink=emit)
    await helper.prepare(scope.turn)
    helper.conversation.begin(scope.conversation.surroundings)
    helper.conversation.add(User(task, context=prompt("explore"), turn=scope.turn.id))
    loop = helper.loop(scope.turn)
    loop.max_steps = min(loop.max_steps, MOST_STEPS)
    try:
        if await loop.run() != "done" and loop.at_step_limit:
            helper.conversation.add(Note("[No more calls. Give your findings now, as the final answer.]"))
            loop.max_steps += 1
            await loop.run()
    except ModelError as error:  # the one who asked can still do the work itself
        return Outcome(f"Error: {error.english}", False, str(error))
    if not loop.answer:
        raise ToolError("The helper got stuck. Look for yourself, or give it a narrower task.")
    return Outcome(loop.answer, summary=_("steps: {count}", count=loop.steps))
