"""What a tool or a handler is given: one agent's view of one turn."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from ..config.settings import Settings
from ..conversation.conversation import Conversation
from ..conversation.entries import Call, new_call_id
from ..core.errors import ToolError
from ..core.events import Notice
from ..core.outcome import Outcome
from ..models import Profile
from ..undo import MAX_FILE_BYTES, Caller, Writer, changed_files
from ..workspace import Workspace, require_file
from .checkout import Checkout
from .registry import Registry
from .style import Style
from .tool import Arguments, Tool
from .toolbox import Toolbox

State = TypeVar("State")


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None  # None if it ran out of time
    output: str


@dataclass(frozen=True, kw_only=True)
class Scope(Caller):
    checkout: Checkout
    workspace: Workspace
    conversation: Conversation
    profile: Profile
    style: Style
    toolbox: Toolbox
    for_model: bool = True  # the model made the call, or will see its result
    more_edits_follow: bool = False  # in the same reply, so a change may be half-way through
    _states: dict[Callable[[], Any], Any]
    _pipeline: Callable[["Scope", Call, Tool, bool], Awaitable[Outcome]]

    @property
    def settings(self) -> Settings:
        return self.checkout.settings

    @property
    def registry(self) -> Registry:
        return self.checkout.project.registry

    @property
    def writer(self) -> Writer:
        return Writer(self.checkout.journal, self, self.checkout.secrets.mask)

    @property
    def files_changed(self) -> list[str]:
        """By this turn, so far."""
        return changed_files(self.turn.changes)

    def mask(self, text: str) -> str:
        return self.checkout.secrets.mask(text)

    def notify(self, text: str) -> None:
        """Tells the user. The model does not see it."""
        self.emit(Notice(self.mask(text)))

    def state(self, kind: Callable[[], State]) -> State:
        """The agent's one instance of a class, for what is kept between calls."""
        if kind not in self._states:
            self._states[kind] = kind()
        return cast(State, self._states[kind])

    async def run(self, tool: Tool, arguments: Arguments, announce: bool = True) -> Outcome:
        """Sends a call through the pipeline. Unannounced, it is a part of the call in hand."""
        call = Call(tool.name, arguments, id=new_call_id() if announce else self.call_id)
        return await self._pipeline(self, call, tool, announce)

    async def call(self, tool: str, /, **arguments: Any) -> Outcome:
        """Calls one of the model's tools. The user sees the call, and the model does not."""
        on_its_own = replace(self, for_model=False)
        return await on_its_own.run(self.toolbox.find(tool), arguments, announce=not self.call_id)

    async def read_text(self, path: str) -> str:
        """A whole file, with its secrets masked. Guards see it as a call to read that file."""
        texts = []

        async def read(scope: Scope, path: str, **_paging: Any) -> str:
            real = self.workspace.resolve(path, "read")
            if require_file(self.workspace, real) > MAX_FILE_BYTES:
                raise ToolError(
                    "{path} is larger than 20 MB, which is too large to edit.", path=path
                )
            buffers = self.workspace.buffers
            texts.append(self.mask(buffers.decode(real, buffers.read(real)).text))
            return ""  # a result would be clipped

        tool = replace(self.toolbox.find("READ_FILE"), function=read)
        outcome = await replace(self, for_model=False).run(tool, {"path": path}, announce=False)
        if not outcome.ok:
            raise ToolError(outcome.summary)
        return texts[0]

    async def write_text(self, path: str, text: str) -> None:
        """Creates or replaces a file, as the model's tools would, so that it can be undone."""
        exists = os.path.lexists(self.workspace.resolve(path, "list"))
        tool = "UPDATE_FILE" if exists else "CREATE_FILE"
        outcome = await self.call(tool, path=path, content=text)
        if not outcome.ok:
            raise ToolError(outcome.summary)

    async def run_command(self, command: str, timeout: float = 120) -> CommandResult:
        """Runs a command as the model's tool would: in the sandbox, and under undo's watch."""
        outcome = await self.call("RUN_COMMAND", command=command, timeout=timeout)
        if outcome.command is None:
            raise ToolError(outcome.summary)
        output = self.checkout.shell.output_of(outcome.command.job)
        return CommandResult(outcome.command.exit_code, output)
