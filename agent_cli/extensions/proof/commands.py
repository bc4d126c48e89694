"""`prove`: the whole proof of a change that has been made."""

from contextlib import aclosing

from ...agent.command import Invocation
from ...agent.scope import Scope
from ...commands.latest_proof import save_proof
from ...commands.records import owner_of, turns_of
from ...conversation.entries import Note, User
from ...core.errors import AgentError, ConfigError
from ...core.i18n import _
from ...shell import ShellCommand
from ...undo import changed_files
from ..checks.check import Check, CheckResult
from .change import sort_change
from .proving import prove_hunks, prove_tests
from .trials import Trials


async def prove(invocation: Invocation) -> None:
    if invocation.words:
        raise ConfigError("Write: {usage}", usage="prove [--all]")
    scope = await invocation.scope()
    journal = scope.checkout.journal
    if "--all" in invocation.flags:
        changes = journal.changes_of(turns_of(invocation))
    else:
        changes = journal.latest_changes(owner_of(invocation))
    if not changes:
        raise AgentError("There is no change to prove.")
    check = Check(scope, User(""), is_asked_for=True)
    if not check.command:
        raise ConfigError("There is no check. Name one with /check or --check.")
    await scope.checkout.shell.permit(scope, ShellCommand(check.command))
    async with aclosing(Trials(scope, check)) as trials:
        await _require_a_pass(scope, trials)
        change = sort_change(scope, changes, check.command)
        findings = await prove_tests(scope, change, trials, request="")
        await prove_hunks(scope, change, trials, findings)
    proof = findings.as_dict(scope.mask)
    save_proof(scope.settings, proof, changed_files(changes))
    invocation.report(proof, "\n".join(proof["summary"]))
    if invocation.in_conversation:
        told = " ".join(proof["summary"])
        scope.conversation.add(Note(f"[The user had the change tried against its tests: {told}]"))


async def _require_a_pass(scope: Scope, trials: Trials) -> None:
    """It runs in the copy. In the workspace, what it leaves behind would become the latest turn."""
    check = trials.check
    scope.checkout.project.show_progress(f"{_('Check')} {check.command}")
    run = await trials.run({}, None)
    if run.exit_code != 0:
        raise AgentError(
            "The check fails, so nothing can be told: {command}", command=check.command
        )
    check.result = CheckResult(True, output=run.output, seconds=run.seconds)
