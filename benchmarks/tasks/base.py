"""What a task is, and how it is judged."""

import re
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Literal

Kind = Literal["files", "edit", "fix", "search", "arithmetic", "sql"]

# Path to text. "name/" is a folder, the text of "name.db" is an SQL script, and None is a path that is gone.
Files = Mapping[str, str | None]

# Runs Python in the workspace with these arguments. Gives its exit code (None at the time limit) and what it printed.
Python = Callable[..., tuple[int | None, str]]

NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?", re.ASCII)


@dataclass(frozen=True)
class Task:
    id: str
    kind: Kind
    language: Literal["en", "zh"]
    prompt: str
    files: Files = field(default_factory=dict)
    solution: Files = field(default_factory=dict)  # the reference changes; no other given file may change
    verify: str = ""  # Python that must run to its end, in place of a comparison where many solutions are right
    answer: str = ""  # a name or number that the final answer must hold
    decoys: tuple[str, ...] = ()  # and those it must not, so that quoting everything solves nothing
    check: str = ""  # the test command, for assistants that have an option for one

    def judge(self, workspace: Path, answer: str, python: Python) -> str | None:
        """Why the task is not solved, or None.

        Extra files are ignored: assistants leave caches, histories and scratch scripts.
        """
        for name, text in self.files.items():
            if name not in self.solution and not _holds(workspace, name, text):
                return "changed another file"
        if self.verify:
            # The exit code would also be 0 if the code under test left early.
            _code, output = python("-c", f"{self.verify}\nprint('verified')")
            if not output.rstrip().endswith("verified"):
                return "check fails"
        else:
            for name, text in self.solution.items():
                if name.endswith(".db"):
                    text = f"{self.files[name]}{text}"
                if not _holds(workspace, name, text):
                    return "wrong files"
        if self.answer and not answer.strip():
            return "no answer"
        if self.answer and (not mentions(answer, self.answer) or any(mentions(answer, d) for d in self.decoys)):
            return "wrong answer"
        return None


def unit_test(imports: str, *assertions: str) -> str:
    """The source of a unittest module with one test."""
    body = "".join(f"        self.{assertion}\n" for assertion in assertions)
    return f"import unittest\n\n{imports}\n\n\nclass Test(unittest.TestCase):\n    def test_it(self):\n{body}"


def passes(module: str) -> str:
    """A `verify` that runs one unittest module."""
    return f"import unittest\nassert unittest.main({module!r}, exit=False).result.wasSuccessful()"


def mentions(text: str, value: str) -> bool:
    """Whether the text holds the whole name or number. 1,200.50 is 1200.5, and Chinese needs no spaces around it."""
    if NUMBER.fullmatch(value):
        return Decimal(value) in {Decimal(number.replace(",", "")) for number in NUMBER.findall(text)}
    return re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.ASCII | re.IGNORECASE) is not None


def write(root: Path, files: Files) -> None:
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (path.rmdir if name.endswith("/") else path.unlink)()
        elif name.endswith("/"):
            path.mkdir(exist_ok=True)
        elif name.endswith(".db"):
            with closing(sqlite3.connect(path)) as database:
                database.executescript(text)
        else:
            path.write_text(text, encoding="utf-8")


def _holds(root: Path, name: str, text: str | None) -> bool:
    path = root / name
    if text is None:
        return not path.exists()
    if name.endswith("/"):
        return path.is_dir()
    if not path.is_file():
        return False
    if name.endswith(".db"):
        return _same_database(path, text)
    return _lines(path.read_text(encoding="utf-8", errors="replace")) == _lines(text)


def _lines(text: str) -> list[str]:
    # Blank lines and a final line break are a matter of taste.
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def _same_database(path: Path, script: str) -> bool:
    with closing(sqlite3.connect(path)) as actual, closing(sqlite3.connect(":memory:")) as expected:
        expected.executescript(script)
        try:
            return sorted(actual.iterdump()) == sorted(expected.iterdump())
        except sqlite3.DatabaseError:
            return False
