"""The parts of a long source file that bear on a request, for a model with no room for it all."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...agent.scope import Scope
from ...core.i18n import _
from ...core.outcome import Outcome
from ...core.text import split_lines, tokens
from ...tools.reading import read_file
from ...workspace import MAX_CHARACTERS, Definition, Source, language_of

_WORD = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)  # Chinese has no space before a name
# After a file's name: `:12`, `(12,5)`, `#L12` or `", line 12`.
_LINE_NUMBER = r'(?:[:(]|#L|"?,? line )(\d{1,9})'
_GAP = "[Lines {first}-{last} are left out.]\n"
_GAP_TOKENS = tokens(_GAP)


@dataclass(frozen=True)
class Clues:
    """Texts that may name a definition or a line."""

    request: str
    failure: str = ""  # all that a failed check printed


def read_what_matters(clues: Clues, scope: Scope, path: str) -> Outcome:
    """The whole file if it fits. Otherwise an excerpt or, with nothing to go by, its first page."""
    first_page = read_file(scope, path)
    real = scope.workspace.resolve(path, "read")
    if not (first_page.partial and language_of(real.name)) or real.stat().st_size > MAX_CHARACTERS:
        return first_page
    buffers = scope.workspace.buffers
    file = _File(real.name, buffers.decode(real, buffers.read(real)).text)
    named = [*file.named_in(clues.request), *file.named_in(clues.failure)]
    # A failure is in the code, which a first page of licence and imports may not reach.
    if not (named or (clues.failure and file.definitions)):
        return first_page
    wanted = dict.fromkeys([*file.with_what_they_use(named), *file.definitions])
    parts = [*map(file.lines_of, wanted), *file.between_definitions()]
    chosen = file.fitting(parts, scope.room)
    foremost = next(iter(wanted))
    if foremost.line not in chosen:
        return read_file(scope, path, start=foremost.line)
    return Outcome(file.shown(chosen), summary=_("lines: {count}", count=len(chosen)), partial=True)


class _File:
    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._lines = dict(enumerate(split_lines(text.replace("\r\n", "\n")), 1))
        self.definitions = Source(name, text).definitions()
        self._by_name: dict[str, list[Definition]] = {}
        self._around: dict[Definition, list[Definition]] = {}
        path: list[Definition] = []
        for one in self.definitions:
            self._by_name.setdefault(one.name, []).append(one)
            self._around[one] = path[: one.depth]
            path = [*self._around[one], one]
        self._containers = {outer for around in self._around.values() for outer in around}

    def named_in(self, text: str) -> list[Definition]:
        """Those at a line that the text gives come first, as a line says more than a name."""
        numbers = re.findall(rf"(?<![\w-]){re.escape(self._name)}{_LINE_NUMBER}", text, re.ASCII)
        at_lines = [
            one
            for number in dict.fromkeys(map(int, numbers))
            for one in reversed(self.definitions)  # a method before its class
            if one.line <= number <= one.last_line
        ]
        words = dict.fromkeys(_WORD.findall(text))
        return [*at_lines, *(one for word in words for one in self._by_name.get(word, ()))]

    def with_what_they_use(self, first: list[Definition]) -> list[Definition]:
        """The nearest come first. A class uses its methods."""
        found = list(dict.fromkeys(first))
        unmet = dict(self._by_name)
        for one in found:  # grows as it is read
            for word in _WORD.findall(self._text(range(one.line, one.last_line + 1))):
                found += unmet.pop(word, ())
        return found

    def lines_of(self, one: Definition) -> set[int]:
        """A function with its decorators and its class's first line, or that line alone."""
        first = one.line
        while self._lines.get(first - 1, "").lstrip().startswith(("@", "#[")):
            first -= 1
        last = one.line if one in self._containers else one.last_line
        return {*range(first, last + 1), *(outer.line for outer in self._around[one])}

    def between_definitions(self) -> Iterator[set[int]]:
        """Each stretch of imports, constants or comments."""
        inside = {number for one in self.definitions for number in self.lines_of(one)}
        for is_inside, numbers in itertools.groupby(self._lines, inside.__contains__):
            if not is_inside:
                yield set(numbers)

    def fitting(self, parts: list[set[int]], room: int) -> set[int]:
        """The lines of as many whole parts as fit, the earlier ones first."""
        chosen: set[int] = set()
        for part in parts:
            text = self._text(part - chosen)
            cost = tokens(text) + _GAP_TOKENS
            if text.strip() and cost <= room:
                chosen |= part
                room -= cost
        return chosen

    def shown(self, chosen: set[int]) -> str:
        pieces = []
        for is_chosen, run in itertools.groupby(self._lines, chosen.__contains__):
            numbers = list(run)
            text = self._text(numbers)
            is_gap = not is_chosen and text.strip()
            pieces.append(_GAP.format(first=numbers[0], last=numbers[-1]) if is_gap else text)
        return "".join(pieces)

    def _text(self, numbers: Iterable[int]) -> str:
        return "".join(self._lines.get(number, "") for number in numbers)
