"""What the chat asks after a turn."""

from ...agent.session import Session
from ...agent.turn import FOLLOW_UPS, Turn
from ...core.dialog import Dialog, confirm
from ...core.i18n import _
from ...core.text import clip


async def follow_up(turn: Turn, dialog: Dialog) -> str | None:
    """Returns the next request, if the user's reply makes one."""
    result = turn.result
    session = turn.session
    if result.status == "stuck" and result._at_step_limit:
        return "Go on." if await confirm(dialog, _("Go on?")) else None
    if result.status != "done":
        return None
    if session.settings.mode == "plan":
        return await _offer_to_carry_out(result.answer, session, dialog)
    for handler in session.project.registry[FOLLOW_UPS]:
        await handler(turn, dialog)
    return None


async def _offer_to_carry_out(plan: str, session: Session, dialog: Dialog) -> str | None:
    if not await confirm(dialog, _("Carry it out?")):
        return None
    session.settings.mode = session.settings.working_mode
    room = session.agent.profile.budget.output
    session.conversation.pin("plan", f"The plan that the user approved:\n{clip(plan, room)}")
    return _("Carry out the plan.")
