"""Closer checking for a small model, to which each round trip is dear and which rarely mends its own mistake."""

import re

from ...context.next_reply import STILL_FAILS
from ...core.events import Status
from ...history.entries import Note
from ...tools.scope import Scope
from ..loop import Performed
from .check import Check

ATTEMPTS = 10  # where there is a check, unless the user says otherwise
TEMPERATURE = 1.0  # with less, one attempt is much like the last
PATIENT_EVERY = 4  # some tasks take several edits before the check shows any gain
_PASSES = "The check passes now. Give the final answer."
_COPY = re.compile(r"^Nothing changed|^Error: .* nothing would change")


class CheckEachEdit:
    """Runs the check as soon as a file is written, and ends an attempt that makes no headway.

    A failure with news in it leaves one more try. After an edit without effect the model would only repeat itself.
    """

    def __init__(self, check: Check, attempt: int, is_last_attempt: bool) -> None:
        self._check, self._is_last_attempt = check, is_last_attempt
        self._patience = 6 if attempt % PATIENT_EVERY == 0 else 2

    async def __call__(self, scope: Scope, calls: list[Performed]) -> Status | None:
        if any(call.outcome.written for call in calls) and (verdict := await self._check.judge(scope, True)):
            news = _PASSES if verdict.passed else f"{STILL_FAILS}\n{verdict.report}"
            scope.conversation.add(Note(f"<observation>{news}</observation>"))
            if not (verdict.passed or self._check.fails_less_than_before(verdict)):
                self._patience -= 2 if self._check.says_the_same_as_before(verdict) else 1
        elif any(_COPY.search(call.outcome.text[:200]) for call in calls):
            self._patience -= 2
        elif not all(call.outcome.ok for call in calls):
            self._patience -= 1
        has_passed = self._check.verdict is not None and self._check.verdict.passed
        if self._patience <= 0 and not (self._is_last_attempt or has_passed):
            return "check_failed"
        return None
