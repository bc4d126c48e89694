"""What a shell command line would run, as far as its text shows."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

MAX_DEPTH = 20
_ASSIGNMENT = re.compile(r"\w+\+?=")
_KEYWORDS = frozenset(
    ["!", "{", "}", "if", "then", "elif", "else", "do", "while", "until", "coproc"]
)
_SHELLS = re.compile(r"(ba|z|da|k|fi)?sh|cmd|pwsh|powershell")
_RUNS_TEXT = re.compile(rf"{_SHELLS.pattern}|eval|su|watch|trap|env|flock|script")
_WRAPPERS = re.compile(
    r"sudo|doas|env|time|timeout|nice|ionice|nohup|setsid|stdbuf|command|builtin|exec|xargs|parallel|watch|flock|"
    r"busybox|npx|bunx|uvx|function|call|start|cmd"
)
_RUN_WORDS = frozenset(["run", "exec", "dlx", "-m", "-exec", "-execdir", "-ok", "-okdir"])
_LAUNCHERS = re.compile(
    r"find|uv|poetry|pdm|hatch|pipx|pipenv|conda|bundle|pnpm|yarn|py|python[\d.]*"
)
_REDIRECT = re.compile(r"<<<|<<-?|&>>?|[<>]&|>[>|]?|<>?")
_PLAIN = re.compile(r"""[^\s\\^'"`$;&|()<>]+""")


@dataclass
class Simple:
    """One program with its arguments, without their quotes."""

    words: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)  # the targets of redirections
    writes: list[str] = field(default_factory=list)


class CommandLine:
    """Splits a line at `;`, `&&`, `|`, line breaks, brackets and substitutions."""

    def __init__(self, text: str, windows: bool = sys.platform == "win32", depth: int = 0) -> None:
        self.commands: list[Simple] = []
        self.documents: list[str] = []  # here-documents
        self.plain = True  # no substitution and no open quote: the words are all that runs
        self._text, self._at, self._windows, self._depth = text, 0, windows, depth
        self._escape = "^" if windows else "\\"
        self._list("")
        self.commands = [one for one in self.commands if one.words or one.reads or one.writes]

    def _list(self, closer: str) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError("nested too deeply")
        text, command, awaited = self._text, Simple(), list[tuple[str, bool]]()
        while self._at < len(text):
            char = text[self._at]
            if char in " \t\r":
                self._at += 1
            elif char == "#" and not self._windows:
                self._at += len(self._up_to("\n"))
            elif redirect := _REDIRECT.match(text, self._at):
                self._redirect(redirect, command, awaited)
            elif char in ";&|()\n":
                self._at += 1
                self.commands.append(command)
                command = Simple()
                if char == closer:
                    break
                if char == "(":
                    self._list(")")
                while char == "\n" and awaited:
                    self._document(*awaited.pop(0))
            elif (word := self._word()) and not (
                word.isdigit() and text.startswith(("<", ">"), self._at)
            ):
                command.words.append(word)
        self.commands.append(command)
        self._depth -= 1

    def _up_to(self, mark: str) -> str:
        end = self._text.find(mark, self._at)
        return self._text[self._at : end if end >= 0 else None]

    def _redirect(
        self, found: re.Match[str], command: Simple, awaited: list[tuple[str, bool]]
    ) -> None:
        self._at = found.end()
        while self._text.startswith((" ", "\t"), self._at):
            self._at += 1
        start, operator = self._at, found[0]
        target = self._word()
        if not target:  # as in <(command)
            self.plain = False
        elif operator == "<<<":
            self.documents.append(target)
        elif operator.startswith("<<"):
            self.plain = (
                False  # in $((1 << 2)) it starts no document, and would hide the lines after it
            )
            awaited.append((target, target == self._text[start : self._at]))
        elif not (operator.endswith("&") and (target.isdigit() or target == "-")):
            (command.writes if ">" in operator else command.reads).append(target)

    def _document(self, end: str, expands: bool) -> None:
        if not (last := re.compile(rf"(?m)^\t*{re.escape(end)}$").search(self._text, self._at)):
            return  # what follows is read as commands
        self.documents.append(self._text[self._at : last.start()])
        while expands and self._at < last.start():
            self._piece()
        self._at = max(self._at, last.end())

    def _word(self) -> str:
        text, pieces = self._text, []
        while self._at < len(text) and text[self._at] not in " \t\r\n;&|()<>":
            if text.startswith("$'", self._at) and not self._windows:
                quoted = re.compile(r"\$'((?:[^'\\]|\\.)*)'?", re.DOTALL).match(text, self._at)
                assert quoted
                pieces.append(quoted[1])
                self._at, self.plain = quoted.end(), False
            elif text[self._at] == "'" and not self._windows:
                self._at += 1
                pieces.append(self._up_to("'"))
                self._at += len(pieces[-1]) + 1
            elif text.startswith(('"', '$"'), self._at):
                self._at = text.index('"', self._at) + 1
                while self._at < len(text) and text[self._at] != '"':
                    pieces.append(self._piece(quoted=True))
                self._at += 1
            else:
                pieces.append(self._piece())
        self.plain &= self._at <= len(text)
        return "".join(pieces)

    def _piece(self, quoted: bool = False) -> str:
        """A run of plain characters, an escaped one, or a substitution, whose commands are noted."""
        text, start = self._text, self._at
        if plain := _PLAIN.match(text, start):
            self._at = plain.end()
            return plain[0]
        self._at += 1
        following = text[self._at : self._at + 1]
        if text[start] == self._escape and (
            not quoted or (following in '"\\$`\n' and not self._windows)
        ):
            self._at += 1
            return following.strip("\n")
        if text[start] == "$" and following in ("{", "["):
            self.plain = False
        elif text.startswith("$(", start):
            self._at, self.plain = start + 2, False
            self._list(")")
        elif text[start] == "`":
            inner = self._up_to("`")
            self._at, self.plain = self._at + len(inner) + 1, False
            self.commands += CommandLine(inner, self._windows, self._depth).commands
        return text[start : self._at]


def program_name(word: str) -> str:
    return re.sub(r"\.(exe|cmd|bat)$", "", re.split(r"[/\\]", word)[-1].lower())


def all_that_runs(text: str, depth: int = 0) -> Iterator[Simple]:
    """Every command in a line, also behind `sudo`, `xargs` or `sh -c`. Where that is unclear, it gives too many.

    Raises ValueError if the line is nested too deeply to tell.
    """
    line = CommandLine(text, depth=depth)
    scripts: list[str] = []
    for command in line.commands:
        for words in _unwrapped(command.words):
            yield Simple(words, command.reads, command.writes)
            name = program_name(words[0]) if words else ""
            if _RUNS_TEXT.fullmatch(name):
                scripts += [" ".join(words[1:])] if name == "eval" else words[1:]
            if _SHELLS.fullmatch(name) and all(
                re.fullmatch(r"-[^c]*", word) for word in words[1:]
            ):  # reads stdin
                scripts += line.documents
                scripts += [
                    " ".join(one.words[1:])
                    for one in line.commands
                    if one.words[:1] in (["echo"], ["printf"])
                ]
    for script in dict.fromkeys(scripts):
        yield from all_that_runs(script, depth + 4)


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    start = next(
        (
            n
            for n, word in enumerate(words)
            if word not in _KEYWORDS and not _ASSIGNMENT.match(word)
        ),
        None,
    )
    words = [] if start is None else words[start:]
    yield words
    name = program_name(words[0]) if words else ""
    # Which of a wrapper's options take a value is not known, so the program may start at any word.
    if _WRAPPERS.fullmatch(name) and words[:2] not in (["command", "-v"], ["command", "-V"]):
        yield from (words[index:] for index in range(1, min(len(words), 30)))
    elif _LAUNCHERS.fullmatch(name):
        marks = [index for index, word in enumerate(words) if word in _RUN_WORDS][:5]
        yield from (
            words[index:] for mark in marks for index in range(mark + 1, min(len(words), mark + 10))
        )
