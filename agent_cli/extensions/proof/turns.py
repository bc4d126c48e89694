"""Where the proof takes part in a turn."""

from contextlib import aclosing
from dataclasses import dataclass, replace

from ...agent.scope import Scope
from ...agent.turn import Proceed, Turn
from ...commands.latest_proof import save_proof
from ...core.events import Status
from ...core.i18n import _
from ...core.verdict import Verdict
from ...undo import Change
from ..checks.turns import work_of
from .findings import Findings


@dataclass
class _Latest:
    turn: str = ""
    changes: int = -1  # how many the turn had made when it was found
    findings: Findings | None = None
    was_sent_back: bool = False


def _latest(scope: Scope) -> _Latest:
    latest = scope.state(_Latest)
    if latest.turn != scope.turn.id:
        vars(latest).update(vars(_Latest(scope.turn.id)))
    return latest


def _models_changes(scope: Scope) -> list[Change]:
    """Without the files that only changed while the check ran."""
    record = scope.turn
    numbered = enumerate(record.changes)
    own = {change.path for number, change in numbered if number not in record.during_checks}
    return [change for change in record.changes if change.path in own]


async def _findings(scope: Scope) -> Findings | None:
    """None unless the check has passed after a change."""
    work = work_of(scope)
    if not (work and work.check.has_passed(scope) and _models_changes(scope)):
        return None
    latest = _latest(scope)
    if latest.changes != len(scope.turn.changes):
        from .change import sort_change
        from .proving import prove_tests
        from .trials import Trials

        change = sort_change(scope, _models_changes(scope), work.check.command)
        async with aclosing(Trials(scope, work.check)) as trials:
            latest.findings = await prove_tests(scope, change, trials, work.turn.request.text)
        latest.changes = len(scope.turn.changes)
    return latest.findings


async def review_by_proof(scope: Scope, answer: str) -> Verdict | None:
    findings = await _findings(scope)
    work, latest = work_of(scope), _latest(scope)
    if not (findings and findings.cannot_fail and work) or latest.was_sent_back:
        return None
    if work.turn.loop and work.turn.loop.at_step_limit:
        return None
    latest.was_sent_back = True
    names = ", ".join(findings.cannot_fail[:10])
    scope.notify(_("These new tests cannot fail, and go back to the model: {names}", names=names))
    return Verdict.deny(
        f"Your answer is not accepted yet. These new tests would not notice if your change were "
        f"missing, as they pass on the old code too or assert nothing: {names}. Make them fail "
        "without your change. If they are meant to pass on both, say so in your answer."
    )


async def finish_the_proof(turn: Turn, proceed: Proceed) -> Status:
    """The hunks are tried once, when the model has nothing more to change."""
    status = await proceed("")
    scope = turn.scope
    findings = await _findings(scope)
    work = work_of(scope)
    if findings and work and scope.settings["prove"]:
        from .change import sort_change
        from .proving import prove_hunks
        from .trials import Trials

        change = sort_change(scope, _models_changes(scope), work.check.command)
        async with aclosing(Trials(scope, work.check)) as trials:
            await prove_hunks(scope, change, trials, findings)
    return status


def add_to_result(turn: Turn) -> None:
    if turn.result.check_passed is None:
        return
    latest = _latest(turn.scope)
    findings = (latest.findings if turn.result.check_passed else None) or Findings()
    turn.result = replace(turn.result, proof=findings.as_dict(turn.scope.mask))


def remember(turn: Turn) -> None:
    result = turn.result
    if result.proof and result.files_changed:
        save_proof(turn.session.settings, result.proof, result.files_changed)
