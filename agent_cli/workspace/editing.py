"""Working out what an edit changes. Nothing here touches the disk."""

import bisect
import re
from collections import Counter

from ..core.encoding import Decoded
from ..core.errors import ToolError
from ..core.text import one_line, split_lines
from .diffs import changed_ranges, common_start
from .matching import Edit, find_edits

# The start of a comment or an aside, such as `#`, `//`, `...` or `(`.
_COMMENT = re.compile(r"\s*(?:#|//|/\*|<!--|--|;|\{/\*|\.\.\.|…|[(\[])")
# JavaScript's spread, such as `...rest,`.
_SPREAD = re.compile(r"[\[(]?\.\.\.[\w$.]+(?:[,\])}(]|$)")
# Words that stand for code which was left out, such as `rest of the file` or `其余不变`.
_ELISION = re.compile(
    r"\b(?:rest|remain(?:der|ing)|others?|existing|previous|original|everything else)\b.{0,50}"
    r"(?:\b(?:unchanged|as before|the same|omitted|as is|as above|goes here)\b|\.\.\.|…)"
    r"|\brest of (?:the )?(?:code|file|class|function|method|module|implementation)\b"
    r"|(?:\.\.\.|…)\s*\(?(?:rest|existing|unchanged|same|other)\b"
    r"|^\W*(?:unchanged|same as before)\W*$"
    r"|(?:其[余他它]|剩余|原有|以[下上]|后续).{0,16}(?:不变|省略|同上|同前|保持)|此处省略",
    re.IGNORECASE,
)
# A backspace, or a form feed before a letter, which is what JSON makes of `\b` and `\frac`.
_DECODED_ESCAPE = re.compile(r"\x08|\f[a-z]")


def _lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _bare(line: str) -> str:
    """A line that was converted twice ends in two CRs, and is still the same line."""
    return line.rstrip("\r\n") + "\n" if line.endswith("\n") else line


def _line_end(text: str, position: int) -> str:
    """That of the line at the position, or of the one before if it has none."""
    index = text.find("\n", position)
    index = text.rfind("\n") if index < 0 else index
    return "\r\n" if index > 0 and text[index - 1] == "\r" else "\n"


def _fit(text: str, start: int, end: int, new: str) -> list[Edit]:
    """Edits that turn a span into `new`.

    Lines that stay keep their bytes, and new lines take their neighbour's end.
    """
    old_lines = split_lines(text[start:end])
    new_lines = split_lines(_lf(new))
    offsets = [start]
    for line in old_lines:
        offsets.append(offsets[-1] + len(line))
    edits = []
    for i1, i2, j1, j2 in changed_ranges(list(map(_bare, old_lines)), list(map(_bare, new_lines))):
        last_replaced = max(i1, i2 - 1)
        lines = []
        for index, line in enumerate(new_lines[j1:j2]):
            neighbour = min(i1 + index, last_replaced)
            lines.append(line.replace("\n", _line_end(text, offsets[neighbour])))
        edits.append(_trimmed(text, offsets[i1], offsets[i2], "".join(lines)))
    return edits


def _trimmed(text: str, start: int, end: int, new: str) -> Edit:
    """The edit without the characters at both ends that stay.

    They may be bytes that could not be decoded.
    """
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
                "{line!r} would replace real code."
                " Use EDIT_FILE for a part, or send the whole file.",
                line=one_line(line),
            )


def rewrite(file: Decoded, content: str) -> bytes:
    content = content.removeprefix("\ufeff")
    if not file.text:
        return file.bom + file.encode(content)
    return file.splice(_fit(file.text, 0, len(file.text), content))


def replace(file: Decoded, old: str, new: str, every: bool) -> bytes:
    text = _lf(file.text)
    old = _lf(old)
    new = _lf(new)
    if not old:
        if text:
            raise ToolError(
                "old is empty. To add text, put a neighbouring line in both old and new."
            )
        return file.bom + file.encode(new)
    if "\r" in text and "\n" not in text:  # lines that end in CR alone
        spans = find_edits(
            text.replace("\r", "\n"), old.replace("\r", "\n"), new.replace("\r", "\n"), every
        )
        return file.splice([(start, end, lines.replace("\n", "\r")) for start, end, lines in spans])
    spans = find_edits(text, old, new, every)
    # Positions were found with every line end as LF.
    breaks = [match.start() - index for index, match in enumerate(re.finditer("\r\n", file.text))]
    edits: list[Edit] = []
    for start, end, replacement in spans:
        edits += _fit(
            file.text,
            start + bisect.bisect_left(breaks, start),
            end + bisect.bisect_left(breaks, end),
            replacement,
        )
    return file.splice(edits)


def replace_in_text(text: str, old: str, new: str, every: bool) -> str:
    """The same edit on a view of a file, which has no bytes of its own to keep."""
    raw = text.encode(errors="surrogateescape")
    edited = replace(Decoded(raw, b"", "utf-8", text), old, new, every)
    return edited.decode(errors="surrogateescape")


def refuse_decoded_escapes(old: str, new: str) -> None:
    r"""JSON reads the `\b` of a pattern as a backspace, and the `\f` of `\frac` as a form feed."""
    if len(_DECODED_ESCAPE.findall(new)) > len(_DECODED_ESCAPE.findall(old)):
        raise ToolError("This would write a backspace or a form feed. For a backslash, write two.")
