"""The chat without decoration: one request a line."""

import asyncio
import contextlib
import sys
from argparse import Namespace

from ...config.settings import Settings
from ...events import EXIT_CODES
from ..dialog import PlainDialog
from ..launch import on_signals
from ..reporting import Reporter
from .talk import Talk, find_endpoint, is_leaving


class PlainChat:
    def __init__(self, args: Namespace, settings: Settings, interactive: bool) -> None:
        self._args, self._settings, self._dialog = args, settings, PlainDialog(interactive)
        self._talk: Talk | None = None
        self._exit_code = 0

    async def run(self) -> int:
        conversing = asyncio.create_task(self._converse())

        def interrupt() -> None:
            if not (self._talk and self._talk.cancel()):
                self._exit_code = EXIT_CODES["interrupted"]
                conversing.cancel()

        with on_signals(interrupt, conversing.cancel):
            try:
                with contextlib.suppress(EOFError, asyncio.CancelledError):
                    await conversing
            finally:
                if self._talk:
                    await self._talk.session.close()
        return self._exit_code

    async def _converse(self) -> None:
        dialog = self._dialog
        endpoint = await find_endpoint(self._settings, dialog)
        self._talk = Talk(
            self._args, self._settings, endpoint, dialog, Reporter(self._args.output_format, sys.stdout), lambda: None
        )
        while not is_leaving(text := await (dialog.line(">") if dialog.interactive else dialog.read())):
            if text:
                await self._talk.handle(text)
                if (result := self._talk.session.last_result) and result.status == "denied":
                    self._exit_code = EXIT_CODES["denied"]
        self._exit_code = 0
