"""Finding the place that an edit means. Every line ends in LF here.

Text that ends in a line break stands for whole lines; other text is matched exactly. A near miss is
forgiven only over whole lines, and what the edit does not change is then kept as the file has it.
"""

import difflib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from ..core.errors import ToolError
from ..core.text import split_lines
from .diffs import changed_ranges
from .indentation import fit_indentation, indent_of, interrupts_a_block, loses_indentation

Edit = tuple[int, int, str]  # a span of the text, and what takes its place
_PLAIN_PUNCTUATION = str.maketrans("‘’‚‛“”„‟‐‑‒–—―−，：；（）！？", "''''\"\"\"\"-------,:;()!?")
# A run of space, a word, or one other character: `a  += 1` has six.
_TOKEN = re.compile(r"\s+|\w+|.")
# Two characters of one word, as `ab`, or a decimal point, as `1.5`. Chinese is left out, as it has
# no gaps between words.
_WORD_PAIR = re.compile(r"[\wÀ-ɏͰ-ӿ]{2}|\d\.\d", re.ASCII)
# A name such as `total_2`, which does not start with a digit.
_NAME = re.compile(r"[^\W\d]\w*")
_MOST_COUNTED = 1000


class NotFound(ToolError):
    """`old` fits nowhere."""


def find_edits(text: str, old: str, new: str, every: bool) -> list[Edit]:
    """The edits that put `new` in the place of `old`. Raises unless the place is beyond doubt."""
    whole_lines = old.endswith("\n") and bool(old.strip())
    if not whole_lines:
        edits = _exact(text, old, new, every)
        if edits:
            return edits
    if old.strip():
        edits = _by_lines(text, old, new, every and whole_lines)
        if edits:
            return edits
    if whole_lines and old.strip() in text:
        raise NotFound(
            "old was not found as whole lines."
            " For a part of a line, end it without a line break. {closest}",
            closest=_closest(text, old),
        )
    raise NotFound(
        "old was not found. Copy it exactly from the file. {closest}", closest=_closest(text, old)
    )


def _ambiguous(numbers: list[int], count: int) -> ToolError:
    return ToolError(
        "old matches {count} places, at lines {lines}."
        " Add neighbouring lines to it, or pass all=True.",
        count=count,
        lines=", ".join(map(str, numbers)),
    )


def _unclear_indentation(found: str) -> ToolError:
    return ToolError(
        "The indentation is unclear."
        " Give old and new as whole lines, indented as in the file:\n{lines}",
        lines=found[:2000].rstrip("\n"),
    )


def _occurrences(text: str, old: str, step: int) -> Iterator[int]:
    start = text.find(old)
    while start >= 0:
        yield start
        start = text.find(old, start + step)


def _exact(text: str, old: str, new: str, every: bool) -> list[Edit]:
    if every:
        starts = list(_occurrences(text, old, len(old)))
    else:
        starts = list(itertools.islice(_occurrences(text, old, 1), _MOST_COUNTED))
        if len(starts) > 1:
            raise _ambiguous([text.count("\n", 0, start) + 1 for start in starts[:12]], len(starts))
    starts = [start for start in starts if not _cuts_a_word(text, start, old, new)]
    if "\n" in new and "\n" not in old:
        lines = split_lines(new)
        for start in starts:
            _refuse_unclear_indentation(text, start, old, lines)
    return [(start, start + len(old), new) for start in starts]


def _refuse_unclear_indentation(text: str, start: int, old: str, new: list[str]) -> None:
    """Raises if several lines that replace a part of an indented line seem not to fit there."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    if not indent_of(before):
        return
    given = indent_of(old) if before.isspace() else ""
    end = start + len(old)
    is_indentation_lost = loses_indentation(indent_of(before + old), given, new)
    if is_indentation_lost or interrupts_a_block(new, text[end : end + 2000]):
        raise _unclear_indentation(before + old)


def _cuts_a_word(text: str, start: int, old: str, new: str) -> bool:
    """Whether the edit changes a piece of a longer word or number, as `n = 1` would in `n = 16`."""
    end = start + len(old)
    ends_between_digits = re.match(r"\d\d", text[end - 1 : end + 1])
    if _NAME.fullmatch(old) and not ends_between_digits:
        return False  # a piece of a name is taken at its word
    sides = (
        (text[max(0, start - 2) : start][::-1], old, new),
        (text[end : end + 2], old[::-1], new[::-1]),
    )
    for outside, old_side, new_side in sides:
        is_inside_a_word = _WORD_PAIR.match(old_side[0] + outside)
        if is_inside_a_word and _TOKEN.findall(old_side)[:1] != _TOKEN.findall(new_side)[:1]:
            return True
    return False


def _folded(line: str) -> str:
    return " ".join((line if line.isascii() else line.translate(_PLAIN_PUNCTUATION)).split())


def _by_lines(text: str, old: str, new: str, every: bool) -> list[Edit]:
    lines = split_lines(text if text.endswith("\n") else text + "\n")
    if not old.endswith("\n"):
        old += "\n"
        if new:
            new += "\n"
    given = split_lines(old), split_lines(new)
    places = [(first, *given) for first in _places(lines, given[0], every)]
    offsets = [0, *itertools.accumulate(map(len, lines))]
    edits = []
    for first, wanted, replacement in places or _with_stray_blank_edges(lines, *given):
        start = offsets[first]
        end = offsets[first + len(wanted)]
        result = _adapted(lines[first : first + len(wanted)], wanted, replacement)
        removes_line_break = new.rstrip(" ") == old[:-1] or end == len(text)
        if end > len(text) or (not new.endswith("\n") and removes_line_break):
            result = result.removesuffix("\n")
        edits.append((start, min(end, len(text)), result))
    return edits


def _places(lines: list[str], wanted: list[str], every: bool) -> list[int]:
    """Where the wanted lines begin.

    That is the one closest fit or, with `every`, all that differ only in outer space.
    """
    if every:
        places = _runs(lines, wanted, str.strip, overlapping=False)
        if places:
            return places
    places = _runs(lines, wanted, _folded, overlapping=True)
    exact = [
        first
        for first in places
        if lines[first].endswith(wanted[0]) and lines[first + 1 : first + len(wanted)] == wanted[1:]
    ]
    places = exact or places
    if len(places) > 1:
        raise _ambiguous([first + 1 for first in places[:12]], len(places))
    return places


def _runs(
    lines: list[str], wanted: list[str], key: Callable[[str], str], overlapping: bool
) -> list[int]:
    keys = list(map(key, lines))
    wanted_keys = list(map(key, wanted))
    places: list[int] = []
    for index, line in enumerate(keys):
        free = overlapping or not places or index >= places[-1] + len(wanted)
        if free and line == wanted_keys[0] and keys[index : index + len(wanted)] == wanted_keys:
            places.append(index)
    return places


def _blanks(lines: Iterable[str]) -> int:
    return sum(1 for _line in itertools.takewhile(str.isspace, lines))


def _with_stray_blank_edges(
    lines: list[str], wanted: list[str], new: list[str]
) -> list[tuple[int, list[str], list[str]]]:
    """The one place that fits once both texts lose their stray blank lines.

    Those are the blank first and last lines that the file does not have.
    """
    front = _blanks(wanted)
    back = _blanks(reversed(wanted))
    core = wanted[front : len(wanted) - back]
    if core == wanted:
        return []
    places = _places(lines, core, every=False)
    if not places:
        return []
    above = min(front, _blanks(reversed(lines[: places[0]])))
    below = min(back, _blanks(lines[places[0] + len(core) :]))
    new = new[min(front - above, _blanks(new)) :]
    new = new[: len(new) - min(back - below, _blanks(reversed(new)))]
    return [(places[0] - above, wanted[front - above : front + len(core) + below], new)]


def _adapted(found: list[str], wanted: list[str], new: list[str]) -> str:
    """The new lines as the model would have written them, had it copied the old ones exactly."""
    new = [line.removesuffix("\n") + "\n" for line in new]
    if found == wanted:
        return "".join(new)
    indented = fit_indentation(found, wanted, new)
    if indented is None:
        raise _unclear_indentation("".join(found))
    result = []
    position = 0
    for i1, i2, j1, j2 in changed_ranges(wanted, new):
        result += found[position:i1]
        if i2 - i1 == j2 - j1:
            result += map(_changed_line, found[i1:i2], wanted[i1:i2], indented[j1:j2])
        else:
            result += (
                _changed_or_added(found[i1:i2], wanted[i1:i2], line) for line in indented[j1:j2]
            )
        position = i2
    return "".join(result + found[position:])


def _changed_or_added(found: list[str], wanted: list[str], new: str) -> str:
    slipped = {
        given.strip()[:200]: (real, given)
        for real, given in zip(found[:30], wanted[:30], strict=True)
    }
    slipped = {
        key: (real, given)
        for key, (real, given) in slipped.items()
        if real.lstrip() != given.lstrip()
    }
    similar = difflib.get_close_matches(new.strip()[:200], slipped, 1, 0.7)
    return _changed_line(*slipped[similar[0]], new) if similar else new


def _changed_line(real: str, given: str, new: str) -> str:
    """The new line, with the file's spaces and punctuation where the model left its copy alone."""
    if not real.strip() or not new.strip():
        return new
    real_tokens = _TOKEN.findall(real.lstrip())
    given_tokens = _TOKEN.findall(given.lstrip())
    new_tokens = _TOKEN.findall(new.lstrip())
    for i1, i2, j1, j2 in reversed(changed_ranges(given_tokens, new_tokens)):
        real_tokens[i1:i2] = new_tokens[j1:j2]
    space = _other_space(real if _other_space(given) == _other_space(new) else new)
    return indent_of(new) + space + "".join(real_tokens)


def _other_space(line: str) -> str:
    """The space after a line's indentation, such as that which begins a Chinese paragraph."""
    return line[len(indent_of(line)) : len(line) - len(line.lstrip())]


def _closest(text: str, old: str) -> str:
    lines = text.split("\n")
    wanted = old.strip("\n").split("\n")
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    words = re.findall(r"\w+", wanted[anchor])[:8]
    likely = sorted(
        range(len(lines)), key=lambda index: -sum(word in lines[index] for word in words)
    )[:50]
    target = wanted[anchor].strip()[:200]
    best = max(
        likely,
        key=lambda index: difflib.SequenceMatcher(None, target, lines[index].strip()[:200]).ratio(),
    )
    first = max(0, best - min(anchor, 10) - 1)
    shown = "\n".join(line[:200] for line in lines[first : first + min(len(wanted), 20) + 2])
    return f"The closest lines, from line {first + 1}:\n{shown}"
