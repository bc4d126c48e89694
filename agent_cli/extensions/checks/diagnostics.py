"""What the project's own linter and type checker say after an edit, and did not say before."""

import asyncio
import re
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...agent.scope import Scope
from ...agent.tool import Tool
from ...core.events import Notice
from ...core.i18n import _
from ...core.outcome import Outcome
from ...core.text import one_line
from .discovery import program_in, text_of

SECONDS = 20
MOST_SHOWN = 12
# `app.py:3:1: message` or `app.ts(3,1): message`, but not a note on another finding.
_FINDING = re.compile(
    r"\s*(?P<file>\S.*?\.\w+)(?::\d+(?::\d+)?(?::| -)|\(\d+,\d+\):) (?!note:)(?P<message>.+)"
)
# The line in mypy's settings that says what to check: `files = src`.
_MYPY_TARGETS = re.compile(r"(?m)^(?:files|packages) *=")


@dataclass(frozen=True)
class Checker:
    program: str
    arguments: str  # it checks the whole project, as an edit can break another file
    endings: tuple[str, ...]
    # One of these, or its table in pyproject.toml, shows that the project uses it.
    own_files: tuple[str, ...]

    def command(self, root: Path) -> str | None:
        used = any((root / name).is_file() for name in self.own_files)
        if not (used or f"[tool.{self.program}" in text_of(root / "pyproject.toml")):
            return None
        program = program_in(root, self.program)
        if not program and shutil.which(self.program):
            program = self.program
        if not program:
            return None
        if self.program == "mypy" and not _MYPY_TARGETS.search(self._settings(root)):
            return f"{program} {self.arguments} ."
        # Vite's own tsconfig.json names no files.
        if self.program == "tsc" and (root / "tsconfig.app.json").is_file():
            return f"{program} {self.arguments} -p tsconfig.app.json"
        return f"{program} {self.arguments}"

    def _settings(self, root: Path) -> str:
        return "".join(text_of(root / name) for name in (*self.own_files, "pyproject.toml"))


_PYTHON = (".py", ".pyi")
_CHECKERS = (
    Checker(
        "ruff",
        "check --no-cache --no-fix --output-format concise",
        _PYTHON,
        ("ruff.toml", ".ruff.toml"),
    ),
    Checker("mypy", '--no-pretty --cache-dir "$TMPDIR/mypy"', _PYTHON, ("mypy.ini", ".mypy.ini")),
    Checker("pyright", "--level error", _PYTHON, ("pyrightconfig.json",)),
    Checker("tsc", "--noEmit --pretty false", (".ts", ".tsx", ".mts", ".cts"), ("tsconfig.json",)),
)


@dataclass
class _Known:
    turn: str = ""
    # By command, as of its latest run in this turn.
    findings: dict[str, list[str]] = field(default_factory=dict)
    due: set[str] = field(default_factory=set)
    too_slow: set[str] = field(default_factory=set)


async def diagnose(scope: Scope, command: str) -> Outcome:
    known = scope.state(_Known)
    ran = await scope.checkout.shell.inspect(command, SECONDS)
    if ran and ran[0] is None:
        known.too_slow.add(command)
        scope.emit(
            Notice(
                _(
                    "This is too slow to run after each edit, and is left out: {command}",
                    command=command,
                )
            )
        )
    if not ran or ran[0] is None:
        return Outcome("")
    findings = [line.strip() for line in ran[1].splitlines() if _FINDING.fullmatch(line[:1000])]
    before = known.findings.get(command, findings)
    known.findings[command] = findings
    return Outcome("\n".join(_new(before, findings)))


def _new(before: list[str], after: list[str]) -> list[str]:
    def without_position(line: str) -> tuple[str, str]:
        match = _FINDING.fullmatch(line[:1000])
        assert match
        return match["file"], re.sub(r"\bline \d+", "", match["message"])

    old = Counter(map(without_position, before))
    new = []
    for line in after:
        old[without_position(line)] -= 1
        if old[without_position(line)] < 0:
            new.append(one_line(line, 240))
    return new


async def _run_all(scope: Scope, commands: set[str]) -> list[str]:
    calls = (
        scope.run(Tool.of(diagnose, internal=True), {"command": command}, announce=False)
        for command in sorted(commands)
    )
    reports = [outcome.text for outcome in await asyncio.gather(*calls) if outcome.ok]
    return [line for report in reports for line in report.splitlines()]


async def learn_old_findings(scope: Scope, tool: Tool, arguments: dict[str, Any]) -> None:
    """Runs the checkers for a file before the turn's first edit of its kind."""
    path = arguments.get("path")
    known = scope.state(_Known)
    if tool.read_only or not isinstance(path, str):
        return
    # They run the project's own programs, which the modes other than auto would have to ask about.
    if not scope.settings["diagnostics"] or scope.settings.mode != "auto":
        return
    if known.turn != scope.turn.id:
        known.turn = scope.turn.id
        known.findings = {}
        known.due = set()
    fitting = (
        checker.command(scope.workspace.root)
        for checker in _CHECKERS
        if path.endswith(checker.endings)
    )
    commands = set(filter(None, fitting)) - known.too_slow
    await _run_all(scope, commands - known.findings.keys())
    known.due |= commands & known.findings.keys()


async def new_findings(
    scope: Scope, tool: Tool, arguments: dict[str, Any], outcome: Outcome
) -> str:
    known = scope.state(_Known)
    if scope.more_edits_follow or "path" not in arguments or tool.read_only:
        return ""
    due = known.due - known.too_slow
    known.due = set()
    lines = await _run_all(scope, due)
    if len(lines) > MOST_SHOWN:
        lines[MOST_SHOWN:] = [f"… and {len(lines) - MOST_SHOWN} more"]
    return "\n".join(["[New problems:", *lines]) + "]" if lines else ""
