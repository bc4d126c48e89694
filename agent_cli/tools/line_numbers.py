"""Keeping the numbers that READ_FILE puts before lines out of files."""

from ..agent.scope import Scope
from ..agent.tool import Tool
from ..conversation.entries import Observation, User
from ..conversation.in_view import LINE_NUMBER, NUMBER_SIGN
from ..core.errors import ToolError
from ..core.text import split_lines
from .lost_work import is_first_objection


def without_numbers(scope: Scope, present: str, *texts: str) -> list[str]:
    """A call's texts without copied line numbers.

    `present` is what the file holds. Numbered data stays as it is.
    """
    model_sees_numbers = scope.for_model and scope.style.numbered_lines
    if not model_sees_numbers or not any(map(_numbered, texts)):
        return list(texts)
    own = _lines(present)
    as_shown_now = {f"{number}{NUMBER_SIGN}{line}" for number, line in enumerate(own, 1)}
    copies = (as_shown_now | _read_before(scope)) - set(own)
    copied = [bool(copies.intersection(_numbered(text))) for text in texts]
    if not _numbered(present):
        if any(copied) or (len(texts) > 1 and _is_copy(texts[0], present)):
            return list(map(_stripped, texts))
        in_doubt = bool(present and _numbered(texts[-1]))
    else:  # the file has such lines of its own, so each text must show by itself that it is a copy
        copied = [
            known or _is_numbered_twice(text, present)
            for known, text in zip(copied, texts, strict=True)
        ]
        new_numbered_lines = set(_numbered(texts[-1])) - set(own)
        in_doubt = copied[0] and not copied[-1] and bool(new_numbered_lines)
    if in_doubt and is_first_objection(scope, "numbers", *texts):
        raise ToolError(
            "Line numbers are not part of the file: leave them out. If these are data, "
            "send this again."
        )
    return [_stripped(text) if known else text for known, text in zip(copied, texts, strict=True)]


def _read_before(scope: Scope) -> set[str]:
    """The numbered lines that reads have shown, except those that a file itself holds."""
    shown = set()
    for entry in scope.conversation.entries:
        if isinstance(entry, User):
            shown.update(_numbered(entry.context))
        elif isinstance(entry, Observation) and _is_a_read(scope.toolbox.get(entry.tool)):
            shown.update(_numbered(entry.output))
    return shown - set(map(_stripped, shown))


def _is_a_read(tool: Tool | None) -> bool:
    return tool is not None and tool.kind == "read"


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").split("\n")


def _numbered(text: str) -> list[str]:
    if NUMBER_SIGN not in text:
        return []
    return [line.lstrip(" ") for line in _lines(text) if LINE_NUMBER.match(line)]


def _stripped(text: str) -> str:
    return "".join(LINE_NUMBER.sub("", line) for line in split_lines(text))


def _is_numbered_twice(text: str, present: str) -> bool:
    return bool(_numbered(_stripped(text))) and not _numbered(_stripped(present))


def _is_copy(old: str, present: str) -> bool:
    """Whether an edit's `old` is the file's text with numbers, even if they are out of date."""
    bare = _stripped(old).strip()
    return bool(_numbered(old) and bare) and bare in present.replace("\r\n", "\n")
