"""`/review`: a read-only agent with a fresh context reads the change."""

from pathlib import Path

from ...agent.scope import Scope
from ...agent.tool import Tool
from ...agent.turn import Proceed, Turn
from ...conversation.entries import Assistant, User
from ...core.errors import AgentError
from ...core.events import Status
from ...core.text import clip
from ...dialects import prompt
from ...workspace import unified
from .explore import explore

_UNCOMMITTED = "git diff HEAD --no-ext-diff -- . && git status --short ."


async def review_if_asked(turn: Turn, proceed: Proceed) -> Status:
    """A skill of the user's that is called `review` comes first."""
    name, _space, focus = turn.request.text.partition(" ")
    if name != "/review" or "review" in turn.session.saved_prompts():
        return await proceed("")
    turn.answer = await _review(turn.scope, turn.request, focus)
    return "done"


async def _change(scope: Scope) -> str:
    """What this conversation has changed, or else what is not committed."""
    journal = scope.checkout.journal
    diffs = journal.diffs(journal.changes_of(scope.conversation.turns))
    text = "".join(unified(diff) for diff in diffs if not scope.workspace.is_secret(diff.path))
    if text:
        return text
    code, output = await scope.checkout.shell.inspect(_UNCOMMITTED, 20) or (None, "")
    return output if code == 0 else ""


async def _review(scope: Scope, request: User, focus: str) -> str:
    """Returns the findings, which also stay in the conversation for the next request to act on."""
    change = (await _change(scope)).strip()
    if not change:
        raise AgentError("There is no change to review.")
    change = clip(scope.mask(change), scope.room * 2, "; read the files for the rest")
    brief = prompt("review", Path(__file__).parent)

    async def review(scope: Scope) -> object:
        return await explore(scope, f"{brief}\n{focus}\n<diff>\n{change}\n</diff>")

    outcome = await scope.run(Tool.of(review, kind="think", read_only=True, internal=True), {})
    if not outcome.ok:
        raise AgentError("The review failed: {reason}", reason=outcome.summary)
    scope.conversation.add(
        User(f"Review the change. {focus}".strip(), turn=scope.turn.id, planning=request.planning)
    )
    scope.conversation.add(Assistant("", answer=outcome.text))
    return outcome.text
