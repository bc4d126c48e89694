"""What memory adds to a turn, and takes from it."""

from ...agent.scope import Scope
from ...agent.turn import Turn
from ...conversation.entries import User
from ...core.dialog import Dialog
from ...core.errors import AgentError
from ...core.events import Question
from ...core.i18n import _
from ...core.text import take
from .memories import Memories

MOST_FACTS = 4


async def fitting_facts(scope: Scope, request: User) -> str:
    """The few facts that fit a request. Memory that fails never stops the request."""
    if not request.turn:
        return ""
    recall = scope.checkout.state(Memories).recall
    try:
        found = await recall.find(request.text[:2000], with_tasks=False, strict=True)
    except AgentError as error:
        scope.notify(str(error))
        return ""
    lines = [f"- {item.text}" for item in found[:MOST_FACTS]]
    shown, _more = take(lines, scope.profile.budget.memories)
    return "\n".join(["[Remembered from earlier conversations:", *shown]) + "]" if shown else ""


def keep_task(turn: Turn) -> None:
    if turn.result.status == "done":
        checkout = turn.session.checkout
        task = checkout.secrets.mask_keys(turn.request.text)
        answer = checkout.secrets.mask(turn.result.answer)
        checkout.state(Memories).store.add_task(task, answer, turn.result.files_changed)


async def offer_lesson(turn: Turn, dialog: Dialog) -> None:
    """Offers to keep the reflection after which the model succeeded."""
    approver = turn.session.project.approver
    if not (approver and turn.loop and turn.loop.reflections):
        return
    lesson = turn.loop.reflections[-1]
    reason = _("The task succeeded after this reflection.")
    decision = await approver(Question("lesson", lesson, reason, _prompt=_("Remember this?")))
    if decision.allow:
        turn.session.checkout.state(Memories).remember(lesson)
