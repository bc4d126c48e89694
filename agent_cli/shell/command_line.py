"""What a shell command line would run, as far as its text shows."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

MAX_DEPTH = 20
# The start of `NAME=value` or `NAME+=value`.
_ASSIGNMENT = re.compile(r"\w+\+?=")
_KEYWORDS = frozenset(
    ["!", "{", "}", "if", "then", "elif", "else", "do", "while", "until", "coproc"]
)
_SHELLS = re.compile(r"(ba|z|da|k|fi)?sh|cmd|pwsh|powershell")
# Programs that run an argument as a command line, as in `sh -c "rm a"`.
_RUNS_TEXT = re.compile(rf"{_SHELLS.pattern}|eval|su|watch|trap|env|flock|script")
# Programs that run their arguments as a command, as in `sudo rm a`.
_WRAPPERS = re.compile(
    r"sudo|doas|env|time|timeout|nice|ionice|nohup|setsid|stdbuf|command|builtin|exec|xargs|"
    r"parallel|watch|flock|busybox|npx|bunx|uvx|function|call|start|cmd"
)
_RUN_WORDS = frozenset(["run", "exec", "dlx", "-m", "-exec", "-execdir", "-ok", "-okdir"])
# Programs that run what follows one of those words, as in `uv run rm a`.
_LAUNCHERS = re.compile(
    r"find|uv|poetry|pdm|hatch|pipx|pipenv|conda|bundle|pnpm|yarn|py|python[\d.]*"
)
# An operator such as `>`, `>>`, `>&`, `<` or `<<-`.
_REDIRECT = re.compile(r"<<<|<<-?|&>>?|[<>]&|>[>|]?|<>?")
# Characters that mean nothing to a shell, such as `src/app.py`.
_PLAIN = re.compile(r"""[^\s\\^'"`$;&|()<>]+""")
# A string with escapes, such as `$'a\tb'`. Its closing quote may be missing.
_DOLLAR_QUOTED = re.compile(r"\$'((?:[^'\\]|\\.)*)'?", re.DOTALL)
# An option of a shell that gives it no command: `-e`, but not `-c` or `-ec`.
_OPTION_WITHOUT_COMMAND = re.compile(r"-[^c]*")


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
        self._text = text
        self._at = 0
        self._windows = windows
        self._depth = depth
        self._escape = "^" if windows else "\\"
        self._list("")
        self.commands = [one for one in self.commands if one.words or one.reads or one.writes]

    def _list(self, closer: str) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError("nested too deeply")
        text = self._text
        command = Simple()
        # For each here-document that is still to come: its last line, and whether it expands.
        awaited: list[tuple[str, bool]] = []
        while self._at < len(text):
            char = text[self._at]
            redirect = _REDIRECT.match(text, self._at)
            if char in " \t\r":
                self._at += 1
            elif char == "#" and not self._windows:
                self._at += len(self._up_to("\n"))
            elif redirect:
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
            else:
                word = self._word()
                is_descriptor = word.isdigit() and text.startswith(("<", ">"), self._at)
                if word and not is_descriptor:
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
        start = self._at
        operator = found[0]
        target = self._word()
        joins_descriptors = operator.endswith("&") and (target.isdigit() or target == "-")
        if not target:  # as in <(command)
            self.plain = False
        elif operator == "<<<":
            self.documents.append(target)
        elif operator.startswith("<<"):
            # In $((1 << 2)) it starts no document, and would hide the lines after it.
            self.plain = False
            is_unquoted = target == self._text[start : self._at]
            awaited.append((target, is_unquoted))
        elif not joins_descriptors:
            targets = command.writes if ">" in operator else command.reads
            targets.append(target)

    def _document(self, end: str, expands: bool) -> None:
        closing_line = re.compile(rf"(?m)^\t*{re.escape(end)}$")
        last = closing_line.search(self._text, self._at)
        if not last:
            return  # what follows is read as commands
        self.documents.append(self._text[self._at : last.start()])
        while expands and self._at < last.start():
            self._piece()
        self._at = max(self._at, last.end())

    def _word(self) -> str:
        text = self._text
        pieces = []
        while self._at < len(text) and text[self._at] not in " \t\r\n;&|()<>":
            if text.startswith("$'", self._at) and not self._windows:
                quoted = _DOLLAR_QUOTED.match(text, self._at)
                assert quoted
                pieces.append(quoted[1])
                self._at = quoted.end()
                self.plain = False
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
        """Reads plain characters, an escaped one, or a substitution, whose commands are noted."""
        text = self._text
        start = self._at
        plain = _PLAIN.match(text, start)
        if plain:
            self._at = plain.end()
            return plain[0]
        self._at += 1
        following = text[self._at : self._at + 1]
        can_be_escaped = not quoted or (following in '"\\$`\n' and not self._windows)
        if text[start] == self._escape and can_be_escaped:
            self._at += 1
            return following.strip("\n")
        if text[start] == "$" and following in ("{", "["):
            self.plain = False
        elif text.startswith("$(", start):
            self._at = start + 2
            self.plain = False
            self._list(")")
        elif text[start] == "`":
            inner = self._up_to("`")
            self._at += len(inner) + 1
            self.plain = False
            self.commands += CommandLine(inner, self._windows, self._depth).commands
        return text[start : self._at]


def program_name(word: str) -> str:
    file_name = re.split(r"[/\\]", word)[-1].lower()
    return re.sub(r"\.(exe|cmd|bat)$", "", file_name)


def all_that_runs(text: str, depth: int = 0) -> Iterator[Simple]:
    """Every command in a line, also behind `sudo`, `xargs` or `sh -c`.

    Where that is unclear, it gives too many. Raises ValueError if the line is nested too deeply to
    tell.
    """
    line = CommandLine(text, depth=depth)
    scripts: list[str] = []
    for command in line.commands:
        for words in _unwrapped(command.words):
            yield Simple(words, command.reads, command.writes)
            name = program_name(words[0]) if words else ""
            if _RUNS_TEXT.fullmatch(name):
                scripts += [" ".join(words[1:])] if name == "eval" else words[1:]
            if _SHELLS.fullmatch(name) and all(map(_OPTION_WITHOUT_COMMAND.fullmatch, words[1:])):
                scripts += _possible_input(line)
    for script in dict.fromkeys(scripts):
        yield from all_that_runs(script, depth + 4)


def _possible_input(line: CommandLine) -> list[str]:
    """The texts in a line that a shell which reads its stdin may be fed."""
    printing = [one for one in line.commands if one.words[:1] in (["echo"], ["printf"])]
    return line.documents + [" ".join(one.words[1:]) for one in printing]


def _from_the_program_on(words: list[str]) -> list[str]:
    """The words without the keywords and assignments that lead them."""
    for index, word in enumerate(words):
        if word not in _KEYWORDS and not _ASSIGNMENT.match(word):
            return words[index:]
    return []


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    words = _from_the_program_on(words)
    yield words
    name = program_name(words[0]) if words else ""
    # Which of a wrapper's options take a value is not known, so the program may start at any word.
    if _WRAPPERS.fullmatch(name) and words[:2] not in (["command", "-v"], ["command", "-V"]):
        yield from (words[index:] for index in range(1, min(len(words), 30)))
    elif _LAUNCHERS.fullmatch(name):
        marks = [index for index, word in enumerate(words) if word in _RUN_WORDS][:5]
        for mark in marks:
            for index in range(mark + 1, min(len(words), mark + 10)):
                yield words[index:]
