"""On whose behalf an engine acts."""

from dataclasses import dataclass, replace

from ..core.events import Decision, Event, Live, Sink
from ..core.verdict import Verdict
from ..permissions import Effect, Permissions
from .record import TurnRecord


@dataclass(frozen=True, kw_only=True)
class Caller:
    turn: TurnRecord
    permissions: Permissions
    sink: Sink
    room: int  # tokens that the result may take
    call_id: str = ""
    verdict: Verdict | None = None  # what the guards said of the call

    def emit(self, event: Event | Live) -> None:
        self.sink(replace(event, call=self.call_id))

    async def permit(self, effect: Effect) -> Decision:
        return await self.permissions.permit(effect, self.verdict, self.call_id)
