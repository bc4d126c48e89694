"""Running checks in a copy that nobody keeps."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...agent.scope import Scope
from ...agent.tool import Tool
from ...copies import Entrance
from ...core.errors import AgentError
from ...core.outcome import Outcome
from ...models import CUSTOM, Endpoint
from ...shell import ShellCommand
from ...undo import TurnRecord
from ...workers.order import Order
from .entering import fit_to_the_copy, settings_for
from .parent import Parent, serve

PROBE_SECONDS = 20
# Extensions that no command needs, and that take time to load.
_ONLY_FOR_A_MODEL = ("mcp", "memory", "foreign_tools", "web", "sql", "calculator", "small_models")


def serve_commands(given: dict[str, Any]) -> int:
    """The other side of `workers/commands.py`."""
    return serve(partial(_run_commands, Order(**given)))


async def _run_commands(order: Order, parent: Parent) -> None:
    """Until the parent closes its input."""
    async with scope_for_checks(order, parent) as scope:
        wanted = await parent.ask(ran=None, error="")
        while True:
            try:
                ending = (await run_check(scope, order, ShellCommand(**wanted))).command
            except AgentError as error:
                wanted = await parent.ask(ran=None, error=str(error))
                continue
            assert ending
            code = None if ending.timed_out else ending.exit_code
            ran = {"exit_code": code, "output": scope.checkout.shell.output_of(ending.job)}
            wanted = await parent.ask(ran=ran, error="")


@contextlib.asynccontextmanager
async def scope_for_checks(order: Order, parent: Parent) -> AsyncIterator[Scope]:
    settings = settings_for(order)
    # The user's own code runs outside the sandbox, and here it may be as a model has left it.
    order.tool_files = []
    settings.extensions = []
    settings.without = [*settings.without, *_ONLY_FOR_A_MODEL]
    settings.set_mode("auto")
    session = parent.open_session(order, settings, Endpoint(CUSTOM, "", ""))
    try:
        fit_to_the_copy(session.checkout, order)
        await session.checkout.get_ready()
        yield replace(session.agent.scope(TurnRecord(session.id, "")), for_model=False)
    finally:
        await session.close()


async def run_check(scope: Scope, order: Order, wanted: ShellCommand) -> Outcome:
    """Where no sandbox closes the original, a pass counts only if Python was led to the copy."""
    shell = scope.checkout.shell
    entrance = Entrance(**order.entrance)
    log = Path(entrance.guard, "log")
    is_exposed = entrance.is_elsewhere and shell.sandbox.name == "off"
    variables = wanted.variables | ({"AGENT_CLI_GUARD_LOG": str(log)} if is_exposed else {})

    async def check(scope: Scope, command: str) -> Outcome:
        to_run = replace(wanted, line=command, variables=variables, is_throwaway=True)
        return await shell.run(scope, to_run, users_own=True)

    def take_log() -> list[str]:
        words = log.read_text().split() if log.exists() else []
        log.unlink(missing_ok=True)
        return words

    tool = Tool.of(check, kind="execute", internal=True)
    outcome = await scope.run(tool, {"command": entrance.check_line(wanted.line)})
    if outcome.command is None:
        raise AgentError("{reason}", reason=outcome.summary)
    if outcome.ok and is_exposed and "loaded" not in take_log():
        probe = ShellCommand('python -c "" || python3 -c ""', PROBE_SECONDS, variables=variables)
        await shell.run_with_input(scope, replace(probe, read_only=True), b"", confined=False)
        if "needed" in take_log():
            raise AgentError(
                "Your Python imports this project from the original folder, and the check may have "
                "run on that. Let it keep PYTHONPATH, or pass --check off."
            )
    return outcome
