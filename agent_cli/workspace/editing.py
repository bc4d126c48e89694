"""Working out what an edit changes. Nothing here touches the disk."""

import bisect
import difflib
import re
from collections import Counter

from ..core.encoding import Decoded
from ..core.errors import ToolError
from ..core.text import one_line, split_lines
from .diffs import changed_ranges, common_start

Edit = tuple[int, int, str]
_COMMENT = re.compile(r"\s*(?:#|//|/\*|<!--|--|;|\{/\*|\.\.\.|…|[(\[])")
_SPREAD = re.compile(r"[\[(]?\.\.\.[\w$.]+(?:[,\])}(]|$)")  # JavaScript
_ELISION = re.compile(
    r"\b(?:rest|remain(?:der|ing)|others?|existing|previous|original|everything else)\b.{0,50}"
    r"(?:\b(?:unchanged|as before|the same|omitted|as is|as above|goes here)\b|\.\.\.|…)"
    r"|\brest of (?:the )?(?:code|file|class|function|method|module|implementation)\b"
    r"|(?:\.\.\.|…)\s*\(?(?:rest|existing|unchanged|same|other)\b|^\W*(?:unchanged|same as before)\W*$"
    r"|(?:其[余他它]|剩余|原有|以[下上]|后续).{0,16}(?:不变|省略|同上|同前|保持)|此处省略",
    re.IGNORECASE,
)


def _lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _line_end(text: str, position: int) -> str:
    """That of the line at the position, or of the one before if it has none."""
    index = text.find("\n", position)
    index = text.rfind("\n") if index < 0 else index
    return "\r\n" if index > 0 and text[index - 1] == "\r" else "\n"


def _line_number(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _fit(text: str, start: int, end: int, new: str) -> list[Edit]:
    """Edits that turn a span into `new`. Lines that stay keep their bytes; new lines take their neighbour's end."""
    old_lines, new_lines = split_lines(text[start:end]), split_lines(_lf(new))
    offsets = [start]
    for line in old_lines:
        offsets.append(offsets[-1] + len(line))
    edits = []
    for i1, i2, j1, j2 in changed_ranges(list(map(_lf, old_lines)), new_lines):
        lines = [
            line.replace("\n", _line_end(text, offsets[min(i1 + index, max(i1, i2 - 1))]))
            for index, line in enumerate(new_lines[j1:j2])
        ]
        edits.append(_trimmed(text, offsets[i1], offsets[i2], "".join(lines)))
    return edits


def _trimmed(text: str, start: int, end: int, new: str) -> Edit:
    """Without the characters at both ends that stay; they may be bytes that could not be decoded."""
    front = common_start(text[start:end], new)
    back = common_start(text[start + front : end][::-1], new[front:][::-1])
    return start + front, end - back, new[front : len(new) - back]


def refuse_elision(old: str, new: str) -> None:
    kept = Counter(line.strip() for line in new.split("\n"))
    before = Counter(line.strip() for line in old.split("\n"))
    if sum((before - kept).values()) < 3:
        return
    for line in kept - before:
        if _COMMENT.match(line) and not _SPREAD.match(line) and _ELISION.search(line[:200]):
            raise ToolError(
                "{line!r} would replace real code. Use EDIT_FILE for a part, or send the whole file.",
                line=one_line(line),
            )


def rewrite(file: Decoded, content: str) -> bytes:
    content = content.removeprefix("\ufeff")
    if not file.text:
        return file.bom + file.encode(content)
    return file.splice(_fit(file.text, 0, len(file.text), content))


def replace(file: Decoded, old: str, new: str, every: bool) -> bytes:
    text, old, new = _lf(file.text), _lf(old), _lf(new)
    if "\r" in text and "\n" not in text:  # lines that end in CR alone
        old, new = old.replace("\n", "\r"), new.replace("\n", "\r")
    if not old:
        if text:
            raise ToolError("old is empty. To add text, put a neighbouring line in both old and new.")
        return file.bom + file.encode(new)
    spans = _exact(text, old, new, every)
    if not spans and old.endswith("\n") and old.strip():  # a block's last line break may not be meant
        spans = _exact(text, old[:-1], new.removesuffix("\n"), every)
    spans = spans or _loose(text, old, new)
    if not spans:
        raise ToolError("old was not found. Copy it exactly from the file. {closest}", closest=_closest(text, old))
    if len(spans) > 1 and not (every and old.removesuffix("\n") in text):
        lines = ", ".join(str(_line_number(text, start)) for start, _end, _new in spans[:12])
        raise ToolError(
            "old matches {count} places, at lines {lines}. Add neighbouring lines to it, or pass all=True.",
            count=len(spans),
            lines=lines,
        )
    # Positions were found with every line end as LF.
    breaks = [match.start() - index for index, match in enumerate(re.finditer("\r\n", file.text))]
    edits: list[Edit] = []
    for start, end, replacement in spans:
        edits += _fit(
            file.text, start + bisect.bisect_left(breaks, start), end + bisect.bisect_left(breaks, end), replacement
        )
    return file.splice(edits)


def _exact(text: str, old: str, new: str, every: bool) -> list[Edit]:
    spans: list[Edit] = []
    start = text.find(old)
    while start >= 0 and (every or len(spans) < 1000):
        spans.append((start, start + len(old), new))
        start = text.find(old, start + (len(old) if every else 1))
    return spans


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _loose(text: str, old: str, new: str) -> list[Edit]:
    """Whole lines that differ from `old` in white space only."""
    lines, wanted = split_lines(text), split_lines(old.strip("\n"))
    keys, wanted_keys = ([" ".join(line.split()) for line in group] for group in (lines, wanted))
    if not any(wanted_keys):
        return []
    spans: list[Edit] = []
    offset = 0
    for index, key in enumerate(keys):
        if key == wanted_keys[0] and keys[index : index + len(wanted)] == wanted_keys and len(spans) < 12:
            found = lines[index : index + len(wanted)]
            replacement = _reindent(found, wanted, split_lines(new.strip("\n")))
            ending = "\n" if found[-1].endswith("\n") and replacement else ""
            spans.append((offset, offset + sum(map(len, found)), replacement + ending))
        offset += len(lines[index])
    return spans


def _reindent(found: list[str], wanted: list[str], new: list[str]) -> str:
    pairs = [(_indent(given), _indent(real)) for given, real in zip(wanted, found, strict=True) if given.strip()]
    levels = dict(reversed(pairs))
    real_lines = {given.rstrip("\n"): real.rstrip("\n") for given, real in zip(wanted, found, strict=True)}
    tabs = any("\t" in real for real in levels.values())
    step = min((len(given) for given in levels if given), default=4)
    result = []
    for line in (line.rstrip("\n") for line in new):
        if len(set(pairs)) == len(levels) and line in real_lines:
            result.append(real_lines[line])
        elif not line.strip():
            result.append("")
        else:
            own = _indent(line)
            base = max((given for given in levels if own.startswith(given)), key=len, default=None)
            if base is None:  # shallower than every line of `old`
                top = min(levels, key=len)
                result.append(levels[top][: len(levels[top]) * len(own) // len(top)] + line[len(own) :])
            elif len(set(pairs)) > len(levels) and len({real for given, real in pairs if given == base}) > 1:
                raise ToolError(
                    "old was not found. Copy it exactly from the file. {closest}", closest="It has:\n" + "".join(found)
                )
            else:
                extra = own[len(base) :]
                result.append(levels[base] + (extra.replace(" " * step, "\t") if tabs else extra) + line[len(own) :])
    return "\n".join(result)


def _closest(text: str, old: str) -> str:
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    words = set(re.findall(r"\w+", wanted[anchor]))
    likely = sorted(range(len(lines)), key=lambda index: -sum(word in lines[index] for word in list(words)[:8]))[:50]
    target = wanted[anchor].strip()[:200]
    best = max(likely, key=lambda index: difflib.SequenceMatcher(None, target, lines[index].strip()[:200]).ratio())
    first = max(0, best - min(anchor, 10) - 1)
    shown = "\n".join(line[:200] for line in lines[first : first + min(len(wanted), 20) + 2])
    return f"The closest lines, from line {first + 1}:\n{shown}"
