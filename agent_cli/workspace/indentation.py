"""Giving an edit's new lines the indentation of the place where they land."""

import itertools
import re

from .diffs import common_start

# The end of a line such as `if ready:` or `items = [  # note`.
_OPENS_A_BLOCK = re.compile(r"[:{(\[]\s*(?:(?:#|//).*)?$")
# The start of a line such as `}`, `</div>` or `end`, but not `end = 1`.
_CLOSES_A_BLOCK = re.compile(r"\s*(?:[)\]}]|</|end\b(?!\s*(?:[-+*/:]?=|[:.(\[])))")
_WIDTHS = (4, 2, 8)  # of a tab, most likely first


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def loses_indentation(place: str, given: str, new: list[str]) -> bool:
    """Whether later lines look indented from `given`, and not from the place's indentation.

    `given` is the indentation of the first line.
    """
    if not new:
        return False
    # After a blank line, a new definition may begin.
    later = list(itertools.takewhile(str.strip, new[1:]))
    if later and _OPENS_A_BLOCK.search(new[0]) and len(indent_of(later[0])) <= len(place):
        return not _CLOSES_A_BLOCK.match(later[0])
    statements = itertools.takewhile(lambda line: not _CLOSES_A_BLOCK.match(line), later)
    return any(indent_of(line) == given for line in statements)


def interrupts_a_block(new: list[str], rest: str) -> bool:
    """Whether new lines end in a statement at the margin, though the file goes on indented."""
    last = next((line for line in reversed(new[1:]) if line.strip()), " ")
    following = next((line for line in rest.split("\n")[1:] if line.strip()), "")
    is_statement = not (
        indent_of(last) or _OPENS_A_BLOCK.search(last) or _CLOSES_A_BLOCK.match(last)
    )
    return is_statement and bool(indent_of(following))


def fit_indentation(found: list[str], wanted: list[str], new: list[str]) -> list[str] | None:
    """`new`, moved as `wanted` must be moved to become `found`.

    None if that is uneven or can be read in two ways.
    """
    pairs = [
        (indent_of(given), indent_of(real))
        for given, real in zip(wanted, found, strict=True)
        if given.strip()
    ]
    written = [line for line in new if line.strip()]
    if all(given == real for given, real in pairs) or not written:
        return new
    given, place = pairs[0]
    later_lines_agree = len(pairs) > 1 and all(given == real for given, real in pairs[1:])
    if later_lines_agree and place.startswith(given):
        return _first_line_only(given, place, wanted, new)
    if indent_of(written[0]) == place != given and written[0] not in wanted:
        return None  # perhaps only `old` slipped
    if len(pairs) == 1 and not given and _may_be_absolute(place, written):
        return None
    for before, after in _tab_conversions(pairs, written):
        shifts = {_shift(given.replace(before, after), real) for given, real in pairs}
        if len(shifts) != 1:
            continue
        taken, added = shifts.pop()
        if not (taken and added):
            return _reindented(new, before, after, taken, added)
    return None


def _first_line_only(given: str, place: str, wanted: list[str], new: list[str]) -> list[str] | None:
    """For a copy that began after the first line's indentation, and is exact from there on."""
    if new[0] in wanted[1:]:
        return new
    if not new[0].strip() or indent_of(new[0]) != given:
        return None
    for line in new[1:]:
        if line.strip() and indent_of(line) == given and line not in wanted[1:]:
            return None
    return [place + new[0][len(given) :], *new[1:]]


def _may_be_absolute(place: str, written: list[str]) -> bool:
    """Whether the lines after the first may already have the place's indentation."""
    later = [indent_of(line) for line in written[1:]]
    if not later or not all(indent.startswith(place) for indent in later):
        return False
    return not (_OPENS_A_BLOCK.search(written[0]) and later[0] == place)


def _tab_conversions(pairs: list[tuple[str, str]], written: list[str]) -> list[tuple[str, str]]:
    """Ways to turn the model's tabs or spaces into the file's.

    One that needs no shift as well comes first.
    """
    model = "".join([*(given for given, _real in pairs), *map(indent_of, written)])
    file = "".join(real for _given, real in pairs)
    if "\t" in file and " " in model and "\t" not in model:
        ways = [
            (" " * width, "\t")
            for width in _WIDTHS
            if not any(len(indent_of(line)) % width for line in written)
        ]
    elif "\t" in model and " " in file and "\t" not in file:
        ways = [("\t", " " * width) for width in _WIDTHS]
    else:
        ways = [("", "")]
    return sorted(ways, key=lambda way: any(given.replace(*way) != real for given, real in pairs))


def _shift(given: str, real: str) -> tuple[str, str]:
    """What to take from the front of one indentation, and what to put there, to get the other."""
    shared = common_start(given[::-1], real[::-1])
    return given[: len(given) - shared], real[: len(real) - shared]


def _reindented(
    lines: list[str], before: str, after: str, taken: str, added: str
) -> list[str] | None:
    result = []
    for line in lines:
        indent = indent_of(line).replace(before, after)
        if not line.strip():
            result.append("\n")
        elif indent.startswith(taken):
            result.append(added + indent[len(taken) :] + line.lstrip(" \t"))
        else:
            return None
    return result
