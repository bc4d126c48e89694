"""What `<action>`, or a family's own wrapper, holds: one or more calls, each in any form."""

import re

from ..conversation.entries import Call
from . import calls, literals, markers, tagged
from .cursor import Cursor, Malformed, Reader
from .families import Form

_BETWEEN_CALLS = re.compile(f"{markers.FENCE.pattern}|[;,]")
_DATA = re.compile(r"(?:\[\s*)?\{")  # `{`, `[{`
_LIST = re.compile(r"\[(?=\s*[\w.-]+\()")  # the `[` of `[read(`
# What stands between a name and its JSON: nothing, or Mistral's `[CALL_ID]a1[ARGS]`.
_BEFORE_JSON = re.compile(r"(?:\[CALL_ID\]\w*)?(?:\[ARGS\])?\s*(?=\{)")
_BEFORE_PAIRS = re.compile(r"\s*<arg_key>")


def section(cursor: Cursor, tools: calls.Signatures, has_an_end: bool) -> Reader[list[Call]]:
    """Reads from the opening marker on. A section that has no end of its own gives way to prose."""
    found: list[Call] = []
    while True:
        yield from cursor.spaces()
        if (yield from cursor.accept(_BETWEEN_CALLS)):
            continue
        if found and ((yield from cursor.accept(markers.END_OF_SECTION)) or cursor.at_end()):
            return found
        marker = yield from cursor.peek(markers.MARKER)
        kind = markers.kind(marker) if marker else ""
        form = markers.piece(marker) if marker else None
        if marker and isinstance(form, Form):
            cursor.skip(marker)
            found.append((yield from form.read(cursor, tools)))
        elif marker and kind == "element" and tools.understands(marker[0][1:-1]):
            cursor.skip(marker)
            found.append((yield from tagged.element(cursor, tools, marker[0][1:-1])))
        elif marker and kind == "section" and not found:
            cursor.skip(marker)
        elif (yield from cursor.peek(_DATA)):
            data = yield from literals.literal(cursor, json=True)
            found += calls.from_data(data, tools, expected=True)
        elif (yield from cursor.accept(_LIST)):
            found += yield from calls.listed(cursor)
        elif found and (not has_an_end or kind not in ("", "element", "bracket")):
            return found  # if it has a closing tag, that was forgotten
        elif found and not (yield from cursor.peek(calls.CALL_START)):
            raise Malformed("An action holds a call and nothing else.")
        else:
            found.append((yield from _named(cursor, tools)))


def _named(cursor: Cursor, tools: calls.Signatures) -> Reader[Call]:
    """Reads a tool's name and its arguments: in brackets and blocks, as JSON, or in GLM's tags."""
    has_brackets = yield from cursor.peek(calls.CALL_START)
    call = yield from calls.name_and_arguments(cursor)
    if not has_brackets and (yield from cursor.accept(_BEFORE_JSON)):
        call.args = yield from literals.literal(cursor, json=True)
    elif (yield from cursor.peek(_BEFORE_PAIRS)):
        yield from tagged.values(cursor, call, tools, tagged.PAIRS)
    else:
        yield from calls.blocks(cursor, call, tools)
        if not (has_brackets or call.args or (yield from cursor.peek(markers.END_OF_SECTION))):
            raise Malformed("The call is not closed, or holds something that is not an argument.")
    return call
