"""Slash commands in an editor: the chat's own where they make sense there, skills, and MCP prompts."""

import re
from collections.abc import Iterable

from acp import schema

from ...agent.session import Session
from ...core.errors import AgentError, ConfigError
from ...core.events import FileDiff, Question
from ...core.i18n import _
from ...workspace.diffs import Hunk, unified
from ..chat.commands import COMMANDS, Commands
from ..dialog import Tone
from ..wording import fenced
from .choices import switch_model
from .updates import Updates

# With a hint for those that take an argument. The editor has its own ways to start, list and leave conversations.
_OFFERED = {
    **dict.fromkeys(["help", "undo", "redo", "compact", "status", "context", "mcp"], ""),
    "diff": "[--stat] [--all] [FILE...]",
    "restore": "[--list] FILE",
    "review": "[FOCUS]",
    "init": "[WISHES]",
    "plan": "[TASK]",
    "mode": "plan | ask | auto",
    "model": "[NAME]",
    "effort": "off | low | medium | high | default",
    "check": "COMMAND | auto | off",
    "attempts": "N",
    "add-dir": "DIR",
    "memory": "[search WORDS | forget ID]",
    "jobs": "[ID | stop ID]",
}


class _Transcript:
    """A dialog that collects what a command says, as Markdown."""

    interactive = False

    def __init__(self, updates: Updates) -> None:
        self._updates = updates
        self._parts: list[str] = []
        self._lines: list[str] = []

    def take(self) -> str:
        self._end_lines()
        parts, self._parts = self._parts, []
        return "\n".join(f"{part}\n" for part in parts)

    def _end_lines(self) -> None:
        if self._lines:  # in a block, so that columns line up and file names are not read as Markdown
            self._parts.append(fenced("\n".join(self._lines), "text"))
            self._lines = []

    def say(self, text: str, tone: Tone = "") -> None:
        self._lines.append(text)

    def progress(self, text: str) -> None:
        """An editor shows by itself that a request is under way."""

    def show(self, changes: Iterable[FileDiff]) -> None:
        self._end_lines()
        self._parts += [fenced(unified(change), "diff") for change in changes]

    def show_hunk(self, hunk: Hunk) -> None:
        self.say("".join(sign + text for sign, _number, text in hunk.rows))

    async def key(self, prompt: str, choices: dict[str, str]) -> str:
        return "y" if (await self._updates.approve(Question("command", prompt, self.take()))).allow else "n"

    async def line(self, prompt: str, hidden: bool = False) -> str:
        raise ConfigError("Use the chat.")

    async def edit(self, text: str, name: str) -> str | None:
        return None


class EditorCommands:
    def __init__(self, session: Session, updates: Updates) -> None:
        self._session, self._services, self._dialog = session, session.services, _Transcript(updates)
        self._chat = Commands(session, self._dialog, lambda: None)

    def _described(self) -> dict[str, str]:
        return {name: text for name, text in self._chat.described().items() if name in _OFFERED or name not in COMMANDS}

    def available(self) -> schema.AvailableCommandsUpdate:
        hints = _OFFERED | {name: prompt.usage for name, prompt in self._services.servers.prompts.items()}
        commands = []
        for name, text in self._described().items():
            hint = hints.get(name, "[ARGUMENTS]")
            commands.append({"name": name, "description": text, "input": {"hint": hint} if hint else None})
        return schema.AvailableCommandsUpdate.model_validate({"availableCommands": commands})

    def knows(self, text: str) -> bool:
        return text.startswith("/") and re.split(r"\s", text[1:])[0] in self._described()

    async def run(self, text: str) -> tuple[str, str | None]:
        """What there is to show, and the request for the model, if the text is or makes one."""
        if not self._chat.is_command(text):
            return "", text
        name, *argument = text[1:].split(maxsplit=1) or ["help"]
        name, request = name.lower(), None
        if name in ("help", "?"):
            self._dialog.say("\n".join(f"/{name:9} {text}" for name, text in self._described().items()))
        elif name in COMMANDS and name not in _OFFERED:
            self._dialog.say(_("/{name} works only in the terminal.", name=name))
        else:
            try:
                if name == "model" and argument:
                    await switch_model(self._session, argument[0])
                    self._dialog.say(_("Model: {name}", name=self._session.endpoint.label))
                else:
                    request = await self._chat.run(text)
            except (AgentError, OSError) as error:
                self._dialog.say(str(error))
        return self._dialog.take(), request
