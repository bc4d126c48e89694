"""Closer checking for a small model, which is slow, and rarely mends its own mistake."""

import itertools
import re
from dataclasses import dataclass

from ...agent.scope import Scope
from ...agent.tool import Arguments, Tool
from ...conversation.entries import Note, User
from ...core.outcome import Outcome
from ...extension import Extension
from ..checks.check import Check
from ..checks.discovery import find_test_command
from ..checks.strategy import STRATEGIES, Strategy
from ..checks.turns import work_of
from .prefetch import prefetch
from .switches import gets_examples

# "Fix the parser" or "make the tests pass".
_ASKS_FOR_A_FIX = re.compile(
    r"\b(?:fix|repair|debug)\b|\bmake\b.{0,80}\bpass\b|修复|修正|修好|改正", re.IGNORECASE
)
# "How do I fix this?"
_QUESTION = re.compile(
    r"^\W*(?:how|what|why|which|where|did|does|is|explain)\b|怎么|如何|为什么|解释", re.IGNORECASE
)
# Such as `Traceback (most recent call last):`, a row of carets, or `Ran 3 tests in 0.1s`.
_PADDING = re.compile(
    r"Traceback \(most|\s*[\^~]+$|[=-]{20,}$|Ran \d+ tests? in |\[Exit code \d+\.\]$|[.EFsx]+$"
)
# A frame of a traceback: `  File "/src/app.py", line 3`.
_FRAME = re.compile(r'\s+File "(?:.*[/\\])?(?P<file>.+)", line (?P<line>\d+)')


def setup(app: Extension) -> None:
    app.provide(STRATEGIES, _strategy)
    app.on_request(_show_files_and_failure)
    app.after_call(_note_edit)
    app.before_step(_check_after_edits)


class _BriefReports(Strategy):
    def shorten(self, report: str) -> str:
        """Leaves out the frame of Python's tracebacks, for a model that reads slowly."""
        kept: list[str] = []
        place = ""
        for line in report.splitlines():
            frame = _FRAME.match(line)
            if frame:
                place = "" if line.endswith("<module>") else f"{frame['file']}:{frame['line']}: "
            elif not _PADDING.match(line):
                kept.append(place + line.strip() if place else line)
                place = ""
        return "\n".join(line for line, _repeats in itertools.groupby(kept))


class _CloseChecking(_BriefReports):
    attempts = 10

    def default_check(self, scope: Scope, request: User) -> str:
        """The tests, for a request to fix something.

        Without a failing test to look at, a small model invents a bug. Tests run unasked only in a
        sandbox.
        """
        if scope.settings.mode != "auto" or not asks_for_a_fix(request):
            return ""
        is_contained = scope.checkout.shell.sandbox.name != "off"
        return "auto" if is_contained and find_test_command(scope.workspace.root) else ""

    def temperature(self, attempt: int) -> float:
        """The second attempt differs by what it is told. Later ones would be much like the two."""
        return 0.3 if attempt == 2 else 1.0


def asks_for_a_fix(request: User) -> bool:
    words = request.text[:4000]
    return bool(_ASKS_FOR_A_FIX.search(words)) and not (_QUESTION.search(words) or request.planning)


def _strategy(scope: Scope) -> Strategy | None:
    if not scope.profile.small:
        return None
    return _CloseChecking() if gets_examples(scope) else _BriefReports()


@dataclass
class _Edits:
    unchecked: bool = False


def _close_check(scope: Scope) -> Check | None:
    work = work_of(scope)
    return work.check if work and scope.profile.small and gets_examples(scope) else None


async def _show_files_and_failure(scope: Scope, request: User) -> str:
    check = _close_check(scope)
    if not (check and request.turn):
        return await prefetch(scope, request)
    scope.state(_Edits).unchecked = False
    before = await check.glance_before(scope)
    if before is None or before.passed:
        return await prefetch(scope, request)
    files = await prefetch(scope, request, before.output or before.report, before.failing)
    return f"{files}\n[Now `{check.command}` fails:\n{before.report}]".lstrip()


def _note_edit(scope: Scope, tool: Tool, arguments: Arguments, outcome: Outcome) -> None:
    if outcome.written:
        scope.state(_Edits).unchecked = True


async def _check_after_edits(scope: Scope) -> None:
    """Runs the check as soon as a file is written, which saves the round trip of asking for it."""
    check = _close_check(scope)
    edits = scope.state(_Edits)
    if not (check and edits.unchecked):
        return
    edits.unchecked = False
    result = await check.judge(scope, in_passing=True)
    if result is None:
        return
    if result.passed:
        news = "The check passes now. Give the final answer."
    else:
        news = f"The check still fails:\n{result.report}"
    scope.conversation.add(Note(f"<observation>{news}</observation>"))
