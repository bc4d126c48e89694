"""The `--check` command, which must pass before an answer is accepted."""

from ..core.events import Notice, Status
from ..core.i18n import _
from ..core.outcome import Outcome
from ..services.runner import Command
from ..tools.base import Tool
from ..tools.scope import Scope
from .loop import Rejection

MAX_FAILURES = 3
SECONDS = 600


async def check(scope: Scope, command: str) -> Outcome:
    return await scope.services.runner.run(scope, Command(command, SECONDS))


class Check:
    """Reviews the answers of one turn."""

    def __init__(self, command: str) -> None:
        self.passed: bool | None = None
        self._command, self._failures = command, 0

    async def __call__(self, scope: Scope, answer: str) -> Rejection | None:
        if not self._command or scope.settings.mode == "plan":
            return None
        outcome = await scope.run(Tool.of(check), {"command": self._command})
        if outcome.declined:
            scope.emit(Notice(_("The work is not checked: you declined {command}", command=self._command)))
            self.passed, self._command = None, ""
            return None
        self.passed = outcome.ok
        if outcome.ok:
            return None
        self._failures += 1
        ending: Status | None = "check_failed" if self._failures >= MAX_FAILURES else None
        return Rejection(f"Your answer is not accepted yet, because the check fails:\n{outcome.text}", ending)
