"""The hooks that can send an answer back."""

from ..context.hooks import run_hooks
from ..core.events import Notice, Status
from ..core.i18n import _
from ..core.text import one_line
from ..tools.scope import Scope
from .loop import Rejection

MAX_BLOCKS = 5


class StopHooks:
    """Reviews the answers of one turn."""

    def __init__(self) -> None:
        self._blocks = 0

    async def __call__(self, scope: Scope, answer: str) -> Rejection | None:
        said = await run_hooks(scope, "Stop", {"stop_hook_active": self._blocks > 0, "last_assistant_message": answer})
        if said.stop or not said.blocks:
            return None
        self._blocks += 1
        reason = "\n".join(said.blocks)
        scope.emit(Notice(_("A hook sent the answer back: {reason}", reason=one_line(reason, 300))))
        ending: Status | None = "stuck" if self._blocks >= MAX_BLOCKS else None
        return Rejection(f"Your answer is not accepted yet, because a hook says:\n{reason}", ending)
