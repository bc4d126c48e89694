"""What the chat asks after a turn."""

from ...agent.checking.discovery import find_test_command
from ...agent.session import Session
from ...agent.turn import Turn
from ...core.events import Question
from ...core.i18n import _
from ...core.text import clip
from ..dialog import Dialog
from .approval import decide


class FollowUp:
    def __init__(self, session: Session, dialog: Dialog) -> None:
        self._session, self._settings, self._dialog = session, session.settings, dialog
        self._grants = session.services.permissions.grants
        found = find_test_command(self._settings.workspace)
        if found and not self._settings.check:
            if self._grants.trusts("check", found):
                self._settings.check = "auto"
            elif self._grants.trusts("no check", found):
                self._settings.check = "off"

    async def after(self, turn: Turn) -> str | None:
        """Returns the next request, if the user's reply makes one."""
        result = turn.result
        if result.status == "stuck" and result._at_step_limit:
            return "Go on." if await self._yes(_("Go on?")) else None
        if result.status != "done":
            return None
        if self._settings.mode == "plan":
            return await self._offer_to_carry_out(result.answer)
        if turn.lesson:
            question = Question("lesson", turn.lesson, _("The task succeeded after this reflection."))
            if (await decide(self._dialog, question)).allow:
                self._session.services.remember(turn.lesson)
        if result.files_changed and not self._settings.check:
            await self._offer_the_tests()
        return None

    async def _yes(self, prompt: str) -> bool:
        return await self._dialog.key(prompt, {"y": _("yes"), "n": _("no")}) == "y"

    async def _offer_to_carry_out(self, plan: str) -> str | None:
        if not await self._yes(_("Carry it out?")):
            return None
        self._settings.mode = self._settings.working_mode
        room = self._session.agent.profile.budget.output
        self._session.conversation.pin("plan", f"The plan that the user approved:\n{clip(plan, room)}")
        return _("Carry out the plan.")

    async def _offer_the_tests(self) -> None:
        """Asks once for each workspace and command."""
        found = find_test_command(self._settings.workspace)
        if not found or self._grants.trusts("check", found) or self._grants.trusts("no check", found):
            return
        wanted = await self._yes(_("From now on, check each change with {command}?", command=found))
        self._grants.trust("check" if wanted else "no check", found)
        self._settings.check = "auto" if wanted else "off"
