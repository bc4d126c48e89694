"""Having the check run only some tests, and reading how each of them went.

The check is any command line. So a runner is reached through its variables where it has some, and
otherwise only where it is the line's last command. Elsewhere all of the check runs.
"""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal
from xml.etree import ElementTree

from ...shell import CommandLine, program_name
from ..checks.discovery import text_of
from ..checks.failures import did_not_load, failing_tests
from .collecting import globs_of_other_files

Outcome = Literal["passed", "failed", "skipped", "unloaded"]

REPORT = ".agent-cli-report"
_JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_PYTEST = re.compile(r"\bpytest(?:\s|$)")
# What `pytest -k` and `go test -run` read as a plain name.
_PLAIN_NAME = re.compile(r"\w+(?:\.py)?")
_OUTCOMES_IN_TEXT: list[tuple[re.Pattern[str], Outcome]] = [
    (re.compile(r"--- PASS: (\w+) .*"), "passed"),  # Go
    (re.compile(r"--- SKIP: (\w+) .*"), "skipped"),
    (re.compile(r"test (\S+) (?:- should panic )?\.\.\. ok"), "passed"),  # Cargo
    (re.compile(r"test (\S+) \.\.\. ignored.*"), "skipped"),
    (re.compile(r"(\w+ \(\S+\)) \.\.\. ok"), "passed"),  # unittest
    (re.compile(r"(\w+ \(\S+\)) \.\.\. skipped.*"), "skipped"),
    (re.compile(r"ok \d+ - ([^#]+)"), "passed"),  # TAP
]
_NO_TEST_CHOSEN = 5  # pytest's exit code
_TOO_LITTLE_COVERAGE = re.compile(r"(?i)fail-under|required test coverage|coverage.* threshold")
# What a language says when a file cannot be compiled or imported.
_CANNOT_LOAD = re.compile(
    r"(?m)^(?:E +)?(?:ImportError|ModuleNotFoundError|SyntaxError)\b|^error: could not compile"
    r"|\[setup failed\]|Cannot find module|ERR_MODULE_NOT_FOUND|\berror TS\d+|COMPILATION ERROR"
)


@dataclass(frozen=True)
class Selection:
    """Without files, it is all of the check. Without names, all tests in the files."""

    files: tuple[str, ...] = ()
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Tested:
    label: str  # as the runner calls it
    outcome: Outcome
    name: str = ""  # the test's own, where the runner gives that apart from the label
    file: str = ""

    def is_called(self, name: str) -> bool:
        if self.name:
            return self.name == name
        return bool(re.search(rf"(?<!\w){re.escape(name)}(?![\w.])", self.label))

    def is_in(self, path: str) -> bool:
        """Runners count paths from a folder of their own."""
        one, other = f"/{path}", "/" + self.file.replace("\\", "/").lstrip("/")
        return bool(self.file) and (one.endswith(other) or other.endswith(one))


@dataclass
class Run:
    exit_code: int | None  # None if it ran out of time
    output: str
    seconds: float
    tests: list[Tested] = field(default_factory=list)
    is_itemised: bool = False  # every test that ran is listed

    @property
    def passed(self) -> bool:
        """A limit on coverage can fail a run of only some tests, in which all of them pass."""
        is_excused = self.exit_code == _NO_TEST_CHOSEN or _TOO_LITTLE_COVERAGE.search(self.output)
        if self.is_itemised and self.exit_code and is_excused:
            return not self.having("failed", "unloaded")
        return self.exit_code == 0 and not (self.is_itemised and self.having("failed", "unloaded"))

    def having(self, *outcomes: Outcome) -> list[Tested]:
        return [test for test in self.tests if test.outcome in outcomes]


def narrowed(
    check: str, selection: Selection, root: Path, seen: Path
) -> tuple[str, dict[str, str]]:
    """The line and its variables. `root` is the copy's workspace, which commands see at `seen`."""
    report = (seen / REPORT).as_posix()
    for_pytest = _for_pytest(selection, root, seen)
    variables = {"PYTEST_ADDOPTS": for_pytest, "GOFLAGS": _for_go(selection)}
    variables = {name: f"{os.environ.get(name, '')} {value}" for name, value in variables.items()}
    if len(_PYTEST.findall(check)) > 1:
        # Each would overwrite the report, or stop at choosing no test.
        del variables["PYTEST_ADDOPTS"]
    words = _last_command(check)
    programs = set(map(program_name, words))
    separator = []
    if words and program_name(words[0]) in _PACKAGE_MANAGERS and "test" in words[1:3]:
        programs = set(map(program_name, _last_command(_test_script(root))))
        separator = ["--"] if program_name(words[0]) == "npm" and "--" not in words else []
    scripts = [str(seen / file) for file in selection.files if file.endswith(_JAVASCRIPT)]
    more = []
    if "pytest" in programs and "--" not in words:
        more = ["--maxfail=0"]
    elif "unittest" in programs:
        more = ["-v", *(word for name in selection.names for word in ("-k", f"*.{name}"))]
    elif "vitest" in programs:
        more = [*scripts, "--reporter=default", "--reporter=json", f"--outputFile.json={report}"]
    elif "jest" in programs:
        more = [
            "--json",
            f"--outputFile={report}",
            *(["--runTestsByPath", *scripts] * bool(scripts)),
        ]
    elif programs >= {"cargo", "test"} and "--" not in words:
        more = _for_cargo(selection, words)
    if not more:
        return check, variables
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return f"{check.rstrip()} {join([*separator, *more])}", variables


def _last_command(line: str) -> list[str]:
    """Its words, if more can be written after them."""
    with contextlib.suppress(ValueError):
        marked = CommandLine(f"{line.rstrip()} {REPORT}")
        words = marked.commands[-1].words if marked.commands and marked.plain else []
        return words[:-1] if words[-1:] == [REPORT] else []
    return []


def _test_script(root: Path) -> str:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return str(json.loads(text_of(root / "package.json"))["scripts"]["test"])
    return ""


def _for_pytest(selection: Selection, root: Path, seen: Path) -> str:
    report = (seen / REPORT).as_posix()
    words = [f"--junitxml={report}", "-o", "junit_family=xunit1", "--continue-on-collection-errors"]
    files = [PurePosixPath(file).name for file in selection.files if file.endswith(".py")]
    if files and all(map(_PLAIN_NAME.fullmatch, files)):
        names = " or ".join(filter(_PLAIN_NAME.fullmatch, selection.names))
        words += "-k", f"({' or '.join(files)})" + (f" and ({names})" if names else "")
        others = globs_of_other_files(selection.files, root, seen)
        words += [f"--ignore-glob={pattern}" for pattern in others]
    return shlex.join(words)


def _for_go(selection: Selection) -> str:
    names = "|".join(filter(_PLAIN_NAME.fullmatch, selection.names))
    has_go = any(file.endswith(".go") for file in selection.files)
    return f"-v -count=1 -run=^({names})$" if names and has_go else "-v -count=1"


def _for_cargo(selection: Selection, words: list[str]) -> list[str]:
    more = [] if "--no-fail-fast" in words else ["--no-fail-fast"]
    paths = list(map(PurePosixPath, selection.files))
    are_targets = all(str(path.parent) == "tests" and path.suffix == ".rs" for path in paths)
    if are_targets and set(words[2:]) <= {"-q", "--quiet", "--offline", "--locked"}:
        more += [word for path in paths for word in ("--test", path.stem)]
    return [*more, "--", "--format=pretty"] if {"-q", "--quiet"} & set(words) else more


def read_run(exit_code: int | None, output: str, seconds: float, report: bytes) -> Run:
    run = Run(exit_code, output, seconds)
    with contextlib.suppress(ValueError, LookupError, TypeError, ElementTree.ParseError):
        run.tests = list(_from_junit(report) if report[:1] == b"<" else _from_jest(report))
        run.is_itemised = True
        return run
    for line in map(str.strip, output.splitlines()):
        found = ((pattern.fullmatch(line), outcome) for pattern, outcome in _OUTCOMES_IN_TEXT)
        run.tests += [Tested(match[1], outcome) for match, outcome in found if match]
    for label in sorted(failing_tests(output)):
        run.tests.append(Tested(label, "unloaded" if did_not_load(label) else "failed"))
    is_explained = run.having("failed") or run.having("unloaded")
    if exit_code and (did_not_load(output) or (_CANNOT_LOAD.search(output) and not is_explained)):
        run.tests.append(Tested("", "unloaded"))
    return run


def _from_junit(report: bytes) -> Iterator[Tested]:
    outcomes: dict[str, Outcome] = {"failure": "failed", "error": "unloaded", "skipped": "skipped"}
    for case in ElementTree.fromstring(report).iter("testcase"):
        stated = [outcomes[part.tag] for part in case if part.tag in outcomes]
        outcome: Outcome = stated[0] if stated else "passed"
        file, name = case.get("file", ""), case.get("name", "").partition("[")[0]
        if case.get("classname"):
            yield Tested(f"{file}::{name}", outcome, name, file)
        else:  # it stands for a whole file
            yield Tested(file, outcome, file=file)


def _from_jest(report: bytes) -> Iterator[Tested]:
    """Vitest writes the same."""
    outcomes: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}
    for file in json.loads(report)["testResults"]:
        path, short = file["name"], os.path.basename(file["name"])
        tests = file["assertionResults"]
        for test in tests:
            label = " > ".join(filter(None, [short, *test["ancestorTitles"], test["title"]]))
            yield Tested(label, outcomes.get(test["status"], "skipped"), test["title"], path)
        if file["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
            yield Tested(short, "unloaded", file=path)
