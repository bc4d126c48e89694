"""Putting the three questions, so that no answer rests on a flaky test or on a poor copy."""

import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ...agent.scope import Scope
from ...core.errors import AgentError
from ...core.i18n import _
from ...core.threads import in_thread
from ..checks.check import Check
from ..checks.failures import is_test_file
from .change import SortedChange
from .findings import Answer, Findings, named, not_told_of_new_tests, not_told_of_originals
from .hunks import Search, hunks_of
from .inside import TestsInside
from .new_tests import NewTests
from .originals import Originals
from .runners import Selection
from .tasks import needs_failing_tests
from .trials import Trials

QUICK_SECONDS = 1  # a check this quick costs too little to go without a further run
MOST_TIMES_THE_CHECK = 1.9  # the rest of twice its time is for removing the copy
# A runner's word that it ran tests: `3 passed`, `Ran 2 tests` or Go's `ok  example.com/a`.
_RAN_TESTS = re.compile(
    r"(?m)\b[1-9]\d* (?:passed|passing|examples?|tests?)\b|^ok +\t.*(?:s|\(cached\))(?:\t.*)?$"
    r"|\bpass [1-9]|Tests run: [1-9]|\[100%\]"
)


async def prove_tests(scope: Scope, change: SortedChange, trials: Trials, request: str) -> Findings:
    obstacle = _obstacle(change, trials.check)
    if obstacle:
        answer = Answer(None, _("The check shows nothing of the change: {reason}", reason=obstacle))
        return Findings(answer, answer)
    proof = _Proof(scope, change, trials)
    await proof.run()
    findings = proof.findings
    empty = proof.new_tests.empty
    if empty:
        remark = _("These assert nothing: {names}.", names=named(empty))
        findings.new_tests = replace(findings.new_tests, line=f"{findings.new_tests.line} {remark}")
    if needs_failing_tests(request, bool(change.source)):
        findings.cannot_fail = list(dict.fromkeys([*findings.new_tests.tests, *empty]))
    return findings


async def prove_hunks(scope: Scope, change: SortedChange, trials: Trials, found: Findings) -> None:
    try:
        if trials.check.is_flaky:
            raise AgentError("the check does not pass each time, or not in a copy.")
        search = Search(scope, trials, found, NewTests(change).selection)
        await search.run(await in_thread(lambda: hunks_of(scope, change.source)))
    except AgentError as error:
        found.hunks_line = _("Which hunks the tests need cannot be told: {reason}", reason=error)


def _obstacle(change: SortedChange, check: Check) -> str:
    if check.is_flaky:
        return _("it has both failed and passed on the same files, so it is flaky.")
    if not (change.tests or _runs_tests(check)):
        return _("it reports no tests.")
    return "" if change.is_whole else _("some of the old files were not recorded.")


def _runs_tests(check: Check) -> bool:
    names_a_test = any(is_test_file(word, check.command) for word in check.command.split())
    return names_a_test or bool(_RAN_TESTS.search(check.output))


class _Proof:
    """The two questions come first. What is left of twice the check's time confirms the answers."""

    def __init__(self, scope: Scope, change: SortedChange, trials: Trials) -> None:
        self._deadline = time.monotonic() + MOST_TIMES_THE_CHECK * trials.check.seconds
        self.findings = Findings()
        self.new_tests = NewTests(change)
        self._originals = Originals(change, trials.check.command)
        self._inside = TestsInside(change.source)
        self._trials = trials
        self._progress = scope.checkout.project.show_progress
        self._is_quick = trials.check.seconds < QUICK_SECONDS
        self._is_copy_sound = False
        self._one_run = 0.0  # of only some tests, in seconds

    async def run(self) -> None:
        found = self.findings
        found.new_tests = await _or_else(not_told_of_new_tests, self._try_new_tests())
        found.originals = await _or_else(not_told_of_originals, self._try_originals())
        found.new_tests = await _or_else(not_told_of_new_tests, self._confirm_new_tests())
        found.originals = await _or_else(not_told_of_originals, self._confirm_originals())

    async def _try_new_tests(self) -> Answer:
        tests = self.new_tests
        if not tests.exist and self._inside.are_new:
            return not_told_of_new_tests(_("they are inside the source file."))
        if not tests.exist:
            return Answer(None, _("No test was added or changed, so none is known to need this."))
        self._progress(_("Trying the new tests on the old code"))
        if self._is_quick:  # right after the check, this also catches a test that takes turns
            await self._require_a_pass(tests.selection)
        answer = await tests.on_the_old_code(self._trials)
        self._one_run = self._trials.latest_seconds
        return answer

    async def _try_originals(self) -> Answer:
        answer = Answer(True, _("The original tests pass, and none was edited."))
        if self._originals.are_edited:
            self._progress(_("Trying the original tests on the new code"))
            answer = await self._originals.on_the_new_code(self._trials)
        if answer.value and not _runs_tests(self._trials.check):
            return not_told_of_originals(_("the check was not seen to run them."))
        if answer.value and self._inside.are_edited:
            return not_told_of_originals(_("they are inside the source file."))
        return answer

    async def _confirm_new_tests(self) -> Answer:
        answer = self.findings.new_tests
        if answer.value and not self._is_copy_sound:
            if not self._has_time_for(self._one_run):
                return _unconfirmed(answer)
            await self._require_a_pass(self.new_tests.selection)
        if answer.value is False and self._is_quick:
            _require(await self.new_tests.on_the_old_code(self._trials) == answer)
        return answer

    async def _confirm_originals(self) -> Answer:
        answer, originals = self.findings.originals, self._originals
        if answer.value is not False:
            return answer
        is_narrow = bool(originals.failing.files and self._one_run)
        seconds = self._one_run if is_narrow else self._trials.check.seconds
        if not self._is_copy_sound and (self._has_time_for(seconds) or not answer.tests):
            await self._require_a_pass(originals.failing)
        if not self._has_time_for(seconds):
            return _unconfirmed(answer)
        again = await originals.on_the_new_code(self._trials)
        _require(again.value is False)
        return answer

    async def _require_a_pass(self, selection: Selection) -> None:
        """The check has passed on the workspace, so it must do so on its copy."""
        _require((await self._trials.run({}, selection)).passed)
        self._is_copy_sound = True

    def _has_time_for(self, seconds: float) -> bool:
        return self._is_quick or time.monotonic() + seconds <= self._deadline


async def _or_else(not_told: Callable[[str], Answer], answering: Awaitable[Answer]) -> Answer:
    try:
        return await answering
    except AgentError as error:
        return not_told(str(error))


def _require(is_as_expected: bool) -> None:
    if not is_as_expected:
        raise AgentError("they are flaky, or do not pass in a copy of the workspace.")


def _unconfirmed(answer: Answer) -> Answer:
    remark = _("That is from one run, so a flaky test is not ruled out.")
    return replace(answer, line=f"{answer.line} {remark}")
