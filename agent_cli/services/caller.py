"""On whose behalf a service acts."""

from dataclasses import dataclass, replace

from ..core.events import Decision, Event, Live, Sink
from ..safety.permissions import Effect, Permissions
from ..workspace.undo.journal import TurnRecord


@dataclass(frozen=True, kw_only=True)
class Caller:
    turn: TurnRecord
    permissions: Permissions
    sink: Sink
    room: int  # tokens that the result may take
    call: str = ""

    def emit(self, event: Event | Live) -> None:
        self.sink(replace(event, call=self.call))

    async def permit(self, effect: Effect) -> Decision:
        return await self.permissions.permit(effect, self.call)
