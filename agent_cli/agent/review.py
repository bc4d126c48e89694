"""`/review`: a read-only agent with a fresh context reads the change."""

from ..core.errors import AgentError
from ..core.text import clip
from ..dialects.formats import prompt
from ..history.entries import Assistant, User
from ..tools.base import Tool
from ..tools.scope import Scope
from ..workspace.diffs import unified
from .explore import explore

_UNCOMMITTED = "git diff HEAD --no-ext-diff -- . && git status --short ."


async def _change(scope: Scope) -> str:
    """What this conversation has changed, or else what is not committed."""
    journal = scope.services.journal
    diffs = journal.diffs(journal.changes_of(scope.conversation.turns))
    if text := "".join(unified(diff) for diff in diffs if not scope.workspace.is_secret(diff.path)):
        return text
    code, output = await scope.services.runner.inspect(_UNCOMMITTED, 20) or (None, "")
    return output if code == 0 else ""


async def review_change(scope: Scope, request: User, focus: str) -> str:
    """Returns the findings, which also stay in the conversation for the next request to act on."""
    if not (change := (await _change(scope)).strip()):
        raise AgentError("There is no change to review.")
    change = clip(scope.services.secrets.mask(change), scope.room * 2, "; read the files for the rest")

    async def review(scope: Scope) -> object:
        return await explore(scope, f"{prompt('review')}\n{focus}\n<diff>\n{change}\n</diff>")

    outcome = await scope.run(Tool.of(review, read_only=True), {})
    if not outcome.ok:
        raise AgentError("The review failed: {reason}", reason=outcome.summary)
    scope.conversation.add(User(f"Review the change. {focus}".strip(), turn=scope.turn.id, planning=request.planning))
    scope.conversation.add(Assistant("", answer=outcome.text))
    return outcome.text
