"""Running the check in a throwaway copy, with some files put back or changed."""

import time
from collections.abc import Mapping
from pathlib import Path

from ...agent.scope import Scope
from ...copies import Copy, Version, read_version
from ...core.errors import AgentError
from ...workers.commands import CommandsInACopy
from ..checks.check import CHECK_VARIABLES, SECONDS, Check
from .runners import REPORT, Run, Selection, narrowed, read_run

Files = Mapping[str, Version | None]
LEAST_PATIENCE_SECONDS = 10
CLOSING_SECONDS = 3  # of a run's time limit are left for its result


class Trials:
    """Nobody is asked: the user has let the check run on this code, and the old is their own."""

    def __init__(self, scope: Scope, check: Check) -> None:
        self.check = check
        self.latest_seconds = 0.0  # that a run took
        self._countdown = scope.checkout.project.countdown
        self._commands = CommandsInACopy(scope.checkout.project)
        self._displaced: dict[str, Version | None] = {}

    @property
    def patience(self) -> float:
        """Old code may hang where the new does not."""
        if self.check.result is None:
            return SECONDS
        return min(SECONDS, max(LEAST_PATIENCE_SECONDS, 3 * self.check.seconds))

    async def run(self, files: Files, selection: Selection | None, most: float = SECONDS) -> Run:
        """With no selection, the check runs just as it is written."""
        seconds = self._time_for(min(most, self.patience))
        copy = await self._commands.copy()
        try:
            self._arrange(copy, files)
        except OSError as error:
            raise AgentError("{reason}", reason=error) from None
        root = copy.top / copy.prefix
        line = self.check.command
        variables: dict[str, str] = {}
        if selection:
            line, variables = narrowed(line, selection, root, Path(copy.entrance.root))
        started = time.monotonic()
        ran = await self._commands.run(line, seconds, CHECK_VARIABLES | variables)
        self.latest_seconds = time.monotonic() - started
        report = read_version(root, REPORT)
        content = report.content if report and report.kind == "file" else None
        return read_run(ran.exit_code, ran.output, self.latest_seconds, content or b"")

    def _time_for(self, seconds: float) -> float:
        left = self._countdown.left
        if left is not None and left < CLOSING_SECONDS + 1:
            raise AgentError("The time limit is near.")
        return seconds if left is None else min(seconds, left - CLOSING_SECONDS)

    def _arrange(self, copy: Copy, files: Files) -> None:
        returning = {path: old for path, old in self._displaced.items() if path not in files}
        root = copy.top / copy.prefix
        self._displaced = {
            path: self._displaced[path] if path in self._displaced else read_version(root, path)
            for path in files
        }
        wanted = {**returning, **files, REPORT: None}
        for path in sorted(wanted, key=lambda path: wanted[path] is not None):
            copy.put(path, wanted[path])

    async def aclose(self) -> None:
        await self._commands.aclose()
