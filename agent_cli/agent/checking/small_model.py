"""Closer checking for a small model, to which each round trip is dear and which rarely mends its own mistake."""

from ...core.events import Status
from ...history.entries import Note
from ...tools.scope import Scope
from ..loop import Performed
from .check import Check

ATTEMPTS = 6  # where there is a check, unless the user says otherwise
SETBACKS_IN_AN_ATTEMPT = 2


class CheckEachEdit:
    """Runs the check as soon as a file is written, and ends an attempt that makes no headway."""

    def __init__(self, check: Check, is_last_attempt: bool) -> None:
        self._check, self._is_last_attempt = check, is_last_attempt
        self._setbacks = 0

    async def __call__(self, scope: Scope, calls: list[Performed]) -> Status | None:
        if any(call.outcome.written for call in calls) and (verdict := await self._check.judge(scope)):
            news = "passes now. Give the final answer." if verdict.passed else f"still fails:\n{verdict.report}"
            scope.conversation.add(Note(f"<observation>The check {news}</observation>"))
            self._setbacks += not verdict.passed
        elif not all(call.outcome.ok for call in calls):
            self._setbacks += 1
        has_passed = self._check.verdict is not None and self._check.verdict.passed
        if self._setbacks >= SETBACKS_IN_AN_ATTEMPT and not (self._is_last_attempt or has_passed):
            return "check_failed"
        return None
