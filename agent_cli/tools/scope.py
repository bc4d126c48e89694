"""What a tool, a context source or a pipeline stage can reach."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from ..config.settings import Settings
from ..core.outcome import Outcome
from ..history.conversation import Conversation
from ..history.entries import Call, new_call_id
from ..llm.profile import Profile
from ..services.caller import Caller
from ..services.shared import Services
from ..services.writer import Writer
from ..workspace.gate import Workspace
from .base import Tool
from .toolbox import Toolbox

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Scope(Caller):
    """One agent's view of one turn."""

    services: Services
    workspace: Workspace
    conversation: Conversation
    profile: Profile
    toolbox: Toolbox
    states: dict[type, Any]
    pipeline: Callable[["Scope", Call, Tool, bool], Awaitable[Outcome]]
    attempt: int = 1
    more_edits_follow: bool = False  # in the same reply, so the files may be half-way through a change

    @property
    def settings(self) -> Settings:
        return self.services.settings

    @property
    def writer(self) -> Writer:
        return Writer(self.services.journal, self, self.services.secrets.mask)

    def state(self, kind: type[T]) -> T:
        """The agent's one instance of a class, for what a tool keeps between calls."""
        return cast(T, self.states.setdefault(kind, kind()))

    async def run(self, tool: Tool, arguments: dict[str, Any], announce: bool = True) -> Outcome:
        """Sends a call of the program's own through the pipeline. Unannounced, it is a part of the call in hand."""
        call = Call(tool.name, arguments, id=new_call_id() if announce else self.call)
        return await self.pipeline(self, call, tool, announce)
