"""What every chat does with a line that the user sends."""

import asyncio
import dataclasses
import gc
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...config.endpoint import Endpoint, resolve_endpoint
from ...config.settings import Settings
from ...core.errors import AgentError, NotConfigured, Untrusted
from ...core.events import Decision, Question, Result, Sink
from ...core.i18n import _
from ..launch import open_session

if TYPE_CHECKING:
    from ..dialog import Dialog

LEAVING = ("exit", "quit", "bye")
DURING_A_TURN = ("help", "mode", "status", "jobs")


def is_leaving(text: str) -> bool:
    return text.strip().lower().removeprefix("/") in LEAVING


async def find_endpoint(settings: Settings, dialog: "Dialog") -> Endpoint:
    """Finds the endpoint. Where somebody can be asked, a missing model starts the set-up."""
    try:
        endpoint = resolve_endpoint(settings)
        if not (endpoint.unconfigured and dialog.interactive):
            return endpoint
    except Untrusted as untrusted:
        if not dialog.interactive:
            raise
        dialog.say(str(untrusted), "yellow")
        if await dialog.key(_("Trust it?"), {"y": _("yes"), "n": _("no")}) == "n":
            raise
        return resolve_endpoint(dataclasses.replace(settings, trust=True))  # .mcp.json is asked about separately
    except NotConfigured:
        if not dialog.interactive:
            raise
    from .setup import set_up

    return await set_up(settings, dialog)


class Controller:
    def __init__(
        self,
        args: Namespace,
        settings: Settings,
        endpoint: Endpoint,
        dialog: "Dialog",
        emit: Sink,
        clear: Callable[[], None],
    ) -> None:
        from ...core.images import load_image
        from .commands import Commands
        from .follow_up import FollowUp

        self._dialog = dialog
        self._images = list(map(load_image, args.image))
        self.session = open_session(args, settings, endpoint, emit, self._approve if dialog.interactive else None)
        self.commands = Commands(self.session, dialog, clear)
        self.session.is_chat = True
        self._follow_up = FollowUp(self.session, dialog)
        self.in_turn = self.following_up = False
        self.last_result: Result | None = None
        self._work: asyncio.Task[None] | None = None
        if self.session.conversation.requests and dialog.interactive:
            self.commands.recap()
        self.session.services.flush_notices()
        gc.enable()

    async def _approve(self, question: Question) -> Decision:
        from .approval import decide

        return await decide(self._dialog, question)

    def cancel(self) -> bool:
        """Cancels the work in hand, and returns whether there was any."""
        return self._work is not None and self._work.cancel()

    async def handle(self, text: str) -> None:
        """Returns when all that the line started has ended, or has been cancelled."""
        work = self._work = asyncio.create_task(self._handle(text))
        try:
            await asyncio.wait([work])
        finally:
            if work.cancel():
                await asyncio.wait([work])
            self._work = None
        if not work.cancelled() and (error := work.exception()):
            expected = isinstance(error, AgentError | OSError | EOFError)
            self._dialog.say(
                str(error) if expected else _("Internal error: {reason}. Run with -v for details.", reason=repr(error)),
                "red",
            )

    def fits_in_a_turn(self, text: str) -> bool:
        """Whether a line is handled during a turn: words that steer it, or a command that changes nothing under it."""
        is_command = self.commands.is_command(text)
        return text[1:].partition(" ")[0] in DURING_A_TURN if is_command else not text.startswith("!")

    async def interject(self, text: str) -> None:
        try:
            if self.commands.is_command(text):
                await self.commands.run(text)
            else:
                self.session.steering.append(text)
        except AgentError as error:
            self._dialog.say(str(error), "red")

    async def _handle(self, text: str) -> None:
        from ...agent.turn import Turn

        session, dialog = self.session, self._dialog
        if text.startswith("!") and text[1:].strip():
            await session.run_user_command(text[1:].strip())
            return
        request = await self.commands.run(text) if self.commands.is_command(text) else text
        while request:
            images, self._images, self.in_turn = self._images, [], True
            try:
                self.last_result = await (turn := Turn(session, request, images)).run()
            finally:
                self.in_turn = False
            self.following_up = True
            try:
                request = await self._follow_up.after(turn) if dialog.interactive else None
            finally:
                self.following_up = False
