"""What commands and questions need from a terminal, and the plain terminal that offers it."""

import asyncio
import getpass
import io
import sys
from collections.abc import Iterable
from typing import Literal, Protocol

from ..core.encoding import decode
from ..core.events import FileDiff
from ..core.text import visible
from ..core.threads import in_thread
from ..workspace.diffs import Hunk, unified
from .reporting import write

Tone = Literal["", "dim", "bold", "yellow", "red", "green"]


class Dialog(Protocol):
    interactive: bool

    def say(self, text: str, tone: Tone = "") -> None: ...

    def progress(self, text: str) -> None: ...

    def show(self, changes: Iterable[FileDiff]) -> None: ...

    def show_hunk(self, hunk: Hunk) -> None: ...

    async def key(self, prompt: str, choices: dict[str, str]) -> str:
        """One of the choices' keys."""

    async def line(self, prompt: str, hidden: bool = False) -> str: ...

    async def edit(self, text: str, name: str) -> str | None:
        """The text as the user's editor left it, or None if the editor failed."""


class PlainDialog:
    def __init__(self, interactive: bool = False) -> None:
        self.interactive = interactive
        self._reading: asyncio.Task[bytes] | None = None

    def say(self, text: str, tone: Tone = "") -> None:
        write(text, sys.stderr if tone in ("yellow", "red") else sys.stdout)

    def progress(self, text: str) -> None:
        write(text, sys.stderr)

    def show(self, changes: Iterable[FileDiff]) -> None:
        for change in changes:
            self.say(unified(change).removesuffix("\n"))

    def show_hunk(self, hunk: Hunk) -> None:
        self.say("".join(sign + text.rstrip("\n") + "\n" for sign, _number, text in hunk.rows).rstrip("\n"))

    async def key(self, prompt: str, choices: dict[str, str]) -> str:
        _drop_typed_ahead()
        legend = "  ".join(f"[{key}] {label}" for key, label in choices.items())
        spellings = {"yes": "y", "no": "n"} | {key: key for key in choices}
        while (answer := (await self.line(f"{prompt}  {legend}")).lower()) not in spellings:
            pass
        return spellings[answer]

    async def line(self, prompt: str, hidden: bool = False) -> str:
        if hidden:
            return getpass.getpass(f"{prompt} ").strip()
        print(visible(prompt), end=" ", flush=True)
        return await self.read()

    async def read(self) -> str:
        """Reads a line. A blocked read cannot be cancelled, so an abandoned one serves the next question."""
        # Not sys.stdin: Python cannot shut down while a thread holds that one's lock.
        self._reading = self._reading or asyncio.create_task(in_thread(io.FileIO(0, closefd=False).readline))
        raw = await asyncio.shield(self._reading)
        self._reading = None
        if not raw:
            raise EOFError
        return decode(raw).text.strip()

    async def edit(self, text: str, name: str) -> str | None:
        from .editor import edit_text

        return edit_text(text, name)


def _drop_typed_ahead() -> None:
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
