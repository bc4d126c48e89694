"""Calls that no tag sets apart from prose: after `Action:`, as JSON, a list or a whole reply."""

import re

from ..conversation.entries import Call
from . import calls, literals, markers
from .cursor import Malformed, Reader, whole
from .reading import FENCED, NOT_READ, Reading

_LAST_WORD = re.compile(r"\w+\Z")
# What shows that broken data was meant as a call: `"arguments":`, or a start like `[read`.
_SIGN_OF_A_CALL = re.compile(r"""["'](action|arguments|params|parameters)["']\s*:|^\[\s*\w""")
_KEYWORD_WITH_STRING = re.compile(r"""\w+ ?= ?["']""")  # `path="`


def call_in_prose(reading: Reading, bracket: re.Match[str]) -> Reader[None]:
    """Passes over `name("…")` in one piece, so that no marker is found in its strings."""
    name = _LAST_WORD.search(reading.prose.tail)
    start = reading.cursor.offset - len(bracket[0])
    if name and (yield from reading.cursor.peek(markers.STRING_ARGUMENT)):
        try:
            yield from calls.arguments(reading.cursor, Call(name[0]))
        except Malformed:
            if name[0].isupper() and reading.tools.knows(name[0]) and not reading.native:
                raise
            _refuse_if_hiding(reading.since(start))
    reading.add_prose(reading.since(start))


def _refuse_if_hiding(text: str) -> None:
    """A string that does not end where it should may have swallowed a real marker."""
    if markers.MENTIONS_CALL.search(text) or markers.UNTHINK.search(text):
        raise Malformed(NOT_READ)


def _data(reading: Reading) -> Reader[list[Call]]:
    """The calls that the JSON or the list at the cursor stands for.

    What was read and is no call is prose.
    """
    cursor = reading.cursor
    start = cursor.offset
    example = reading.prose.introduced and (reading.native or reading.prose.in_fence)
    try:
        if (yield from cursor.accept(markers.LIST_OF_CALLS)):
            return (yield from calls.listed(cursor))
        data = yield from literals.literal(cursor, json=True)
    except Malformed:
        text = reading.since(start)
        if _SIGN_OF_A_CALL.search(text) and not example:
            raise
        _refuse_if_hiding(text)
        return []
    if isinstance(data, dict) and reading.native and "action" in data:
        return []
    found = calls.from_data(data, reading.tools, expected=False)
    if isinstance(data, dict) and isinstance(data.get("thought"), str) and not reading.native:
        reading.parsed.thoughts.append(data["thought"])
    if not example or all(_is_own_name(reading, call.name) for call in found):
        return found
    if not reading.native and any(reading.tools.understands(call.name) for call in found):
        raise Malformed(FENCED)  # another assistant's call may be an example from its documentation
    return []


def _is_own_name(reading: Reading, name: str) -> bool:
    return reading.tools.knows(name) or calls.is_answer(name)


def data_in_prose(reading: Reading, bracket: re.Match[str]) -> Reader[None]:
    cursor = reading.cursor
    start = cursor.offset
    earlier_thoughts = len(reading.parsed.thoughts)
    if not (yield from cursor.peek(markers.ACTION_OBJECT)) and not (yield from _at_a_call(reading)):
        cursor.skip(bracket)
        reading.add_prose(bracket[0])
        return
    reading.acting = True
    found = yield from _data(reading)
    reading.acting = False
    talked_about = bracket[0] == "[" and not (yield from cursor.peek(markers.NO_MORE_WORDS))
    if found and not reading.native and not talked_about:
        reading.refuse_if_quoted()
        reading.add(found)
    elif len(reading.parsed.thoughts) == earlier_thoughts:
        reading.add_prose(reading.since(start))


def _at_a_call(reading: Reading) -> Reader[bool]:
    """Whether `NAME(` or `[NAME(` is a tool's.

    A foreign name, such as `read`, needs a fitting keyword too.
    """
    call = yield from reading.cursor.peek(markers.KEYWORD_CALL)
    if not call:
        return False
    name, keyword = call.groups()
    if _is_own_name(reading, name):
        return True
    if not keyword:
        return False
    return reading.tools.understands(name) and reading.tools.takes(Call(name), keyword)


def _at_data(reading: Reading) -> Reader[bool]:
    """Whether JSON that may hold calls, or a list of calls, begins at the cursor."""
    opening = markers.NATIVE_DATA if reading.native else markers.LIST_OF_OBJECTS
    if (yield from reading.cursor.peek(opening)):
        return True
    first = yield from reading.cursor.next_character()
    return first == "[" and (yield from _at_a_call(reading))


def bare_calls(reading: Reading) -> Reader[None]:
    """Reads a reply that is nothing but calls to known tools.

    If more follows, the calls were only talked about.
    """
    cursor = reading.cursor
    if reading.prose.parts or reading.parsed.calls:
        return
    if (yield from cursor.next_character()) == " " and (yield from cursor.peek(markers.MARKER)):
        return  # it may be one that must start a line
    yield from cursor.spaces()
    first = yield from cursor.next_character()
    may_begin_calls = first in "[{" if reading.native else first not in ("<", "{")
    if not may_begin_calls:
        return
    start = cursor.offset
    found: list[Call] = []
    while True:
        if not reading.native and (yield from cursor.accept(markers.FENCE)):
            pass
        elif (yield from _at_data(reading)):
            more = yield from _data(reading)
            if not more:
                found = []
                break
            found += more
        elif not reading.native and (yield from _at_a_call(reading)):
            found.append((yield from calls.name_and_arguments(cursor)))
            yield from _blocks(reading, found[-1])
        elif not (found and (yield from cursor.accept(markers.AFTER_A_BARE_CALL))):
            break
        yield from cursor.spaces()
    following = yield from cursor.peek(markers.MARKER)
    following_kind = markers.kind(following) if following else ""
    ends_the_reply = cursor.at_end() or following_kind in (*markers.AFTER_ACTING, "noise")
    if found and ends_the_reply:
        reading.add(found)
    else:
        reading.add_prose(reading.since(start))


def _blocks(reading: Reading, call: Call) -> Reader[None]:
    """The raw blocks after a call that has no `<action>` around it."""
    tag = yield from reading.cursor.peek(markers.TAG)
    if not tag:
        return
    is_closing, name = tag.groups()
    if not is_closing and reading.tools.takes(call, name):
        yield from calls.blocks(reading.cursor, call, reading.tools, enclosed=False)


def labelled_action(reading: Reading, label: re.Match[str]) -> Reader[None]:
    cursor = reading.cursor
    start = yield from cursor.peek(markers.LABELLED_CALL)
    has_arguments = start and start["arguments"]
    is_tool_alone = start and start["alone"] is not None and reading.tools.knows(start[1])
    if not (has_arguments or is_tool_alone):
        reading.add_prose(label[0])
        return
    reading.refuse_if_quoted()
    reading.acting = True
    yield from cursor.spaces()
    yield from cursor.accept(markers.FENCE)
    call = yield from calls.name_and_arguments(cursor)
    if not (call.args or call.positional) and (yield from cursor.accept(markers.INPUT_LABEL)):
        yield from cursor.spaces()
        yield from cursor.accept(markers.FENCE)
        call = yield from _action_input(reading, call.name)
    else:
        yield from _blocks(reading, call)
    reading.add([call])


def _action_input(reading: Reading, name: str) -> Reader[Call]:
    cursor = reading.cursor
    if (yield from cursor.peek(markers.QUOTED)):
        return calls.with_input(name, (yield from literals.literal(cursor, json=True)))
    parts: list[str] = []
    yield from cursor.until(markers.END_OF_LINE, parts.append, 1)
    line = "".join(parts).strip(" \r`")
    if _KEYWORD_WITH_STRING.match(line):
        call = Call(name)
        whole(f"{line})", lambda keywords: calls.arguments(keywords, call))
        return call
    return Call(name, positional=[literals.Bare(line)] if line else [])
