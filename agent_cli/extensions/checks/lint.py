"""The `lint` setting: the user's own commands, run on each file that a tool has written."""

import fnmatch
import re
import sys
from typing import Any

from ...agent.scope import Scope
from ...agent.tool import Tool
from ...core.errors import Denied
from ...core.events import Notice
from ...core.i18n import _
from ...core.outcome import Outcome
from ...shell import ShellCommand

# `{file}`, with any quotes that the user has put around it.
_FILE_PLACEHOLDER = re.compile(r"""["']?\{file\}["']?""")


async def lint(scope: Scope, command: str, file: str) -> Outcome:
    # The path goes in through the environment, so that no file name is read as shell syntax.
    reference = '"%AGENT_CLI_FILE%"' if sys.platform == "win32" else '"$AGENT_CLI_FILE"'
    if "{file}" in command:
        line = _FILE_PLACEHOLDER.sub(reference, command)
    else:
        line = f"{command} {reference}"
    linter = ShellCommand(line, 60, variables={"AGENT_CLI_FILE": f"./{file}"})
    return await scope.checkout.shell.run(scope, linter, users_own=True)


async def lint_written_files(
    scope: Scope, tool: Tool, arguments: dict[str, Any], outcome: Outcome
) -> str:
    reports = []
    for file in outcome.written:
        for pattern, command in scope.settings["lint"].items():
            if fnmatch.fnmatch(file, pattern) or fnmatch.fnmatch(file.rpartition("/")[2], pattern):
                reports.append(await _report(scope, command, file))
    return "\n".join(filter(None, reports))


async def _report(scope: Scope, command: str, file: str) -> str:
    try:
        outcome = await scope.run(
            Tool.of(lint, internal=True), {"command": command, "file": file}, announce=False
        )
    except Denied:  # the write has landed, so the turn goes on
        outcome = Outcome("", declined=True)
    if outcome.declined:
        scope.emit(
            Notice(_("Lint was not run, as it was not approved: {command}", command=command))
        )
        return f"[Lint was not run, as it was not approved: {command}]"
    return "" if outcome.ok else f"{command}:\n{outcome.text}"
