"""The ways in which models write one call."""

import re
from typing import Any, Protocol

from ..core import literals
from ..core.cursor import Cursor, Malformed, Reader
from ..history.entries import Call

NAME = r"[A-Za-z_][\w.-]{0,79}"
_NAME = re.compile(NAME)
_OPEN, _CLOSE, _COMMA = re.compile(r"[ \t]*[(（]"), re.compile(r"[)）]"), re.compile(r"[,，]")
_KEYWORD = re.compile(r"([A-Za-z_][\w-]*)[ \t]*(?:=(?!=)|:(?=\s*[\"']))")
_BLOCK = re.compile(r"<([A-Za-z_]\w*)(-\w+)?>")
_LINE_BREAK = re.compile(r"\r?\n")
_END_OF_ACTION = re.compile(r"</action>", re.IGNORECASE)
_PARAMETER = re.compile(r"""<(?:\w+:)?parameter(?:=|\s+name=)["']?([\w.-]+)["']?[^>\n]*>""")
_END_OF_PARAMETER = re.compile(r"</(?:\w+:)?parameter>")
_END_OF_FUNCTION = re.compile(r"</(?:\w+:)?(?:function|invoke)>")
_NEXT_STEP = re.compile(rf"(?:Action|Thought|Observation|Final Answer)[:：]|<final_answer>|<observation>|({NAME})\(")
_OBJECT = re.compile(r"\{")
_NAME_KEYS = ("action", "tool", "tool_name", "name", "function")
_ARGUMENT_KEYS = ("params", "arguments", "parameters", "args", "action_input", "input")


class Signatures(Protocol):
    """What the scanner needs to know of the tools."""

    def knows(self, tool: str) -> bool: ...

    def takes(self, call: Call, argument: str) -> bool:
        """Whether the name is an argument of the call's tool that has no value yet."""


def _set(call: Call, name: str, value: Any) -> None:
    if name in call.args:
        raise Malformed(f"The argument {name} is given twice.")
    call.args[name] = value


def name_and_arguments(cursor: Cursor) -> Reader[Call]:
    """`NAME(value, key=value)`; the brackets may be left out when there is nothing in them."""
    if not (name := (yield from cursor.accept(_NAME))):
        raise Malformed("An action must start with the name of a tool.")
    call = Call(name[0])
    if not (yield from cursor.accept(_OPEN)):
        return call
    separated = True
    while True:
        yield from cursor.spaces()
        if (yield from cursor.accept(_CLOSE)):
            return call
        if not separated:
            raise Malformed("A comma or ) is missing, or a quote inside a string is not escaped.")
        if keyword := (yield from cursor.accept(_KEYWORD)):
            yield from cursor.spaces()
            _set(call, keyword[1], (yield from literals.argument(cursor)))
        else:
            call.positional.append((yield from literals.argument(cursor)))
        yield from cursor.spaces()
        separated = bool((yield from cursor.accept(_COMMA)))


def blocks(cursor: Cursor, call: Call, tools: Signatures, enclosed: bool = True) -> Reader[None]:
    """Raw `<argument>` blocks after a call. Without an enclosing `<action>`, the next step ends one too."""
    yield from cursor.spaces()
    while (opening := (yield from cursor.peek(_BLOCK))) and opening[1] not in ("action", "observation", "final_answer"):
        cursor.skip(opening)
        yield from cursor.accept(_LINE_BREAK)
        _set(call, opening[1], "")
        closing = re.compile(re.escape("</" + opening[0][1:]))
        parts: list[str] = []
        while True:
            if not (end := (yield from cursor.until(closing, parts.append))):
                raise Malformed(f"The block {opening[0]} must end with </{opening[0][1:]} and then </action>.")
            cursor.skip(end)
            gap = yield from cursor.spaces()
            following = yield from cursor.peek(_BLOCK)
            if (following and tools.takes(call, following[1])) or (yield from cursor.peek(_END_OF_ACTION)):
                break
            step = None if enclosed else (yield from cursor.peek(_NEXT_STEP))
            if cursor.at_end() or (step and (not step[1] or tools.knows(step[1]))):
                break
            parts += end[0], gap
        call.args[opening[1]] = "".join(parts)


def parameters(cursor: Cursor, name: str) -> Reader[Call]:
    """The body of a leaked `<function=NAME>` or `<invoke name=NAME>`."""
    call = Call(name)
    yield from cursor.spaces()
    if (yield from cursor.peek(_OBJECT)):
        call.args = yield from literals.literal(cursor, json=True)
        yield from cursor.spaces()
    while opening := (yield from cursor.accept(_PARAMETER)):
        parts: list[str] = []
        while True:
            if not (end := (yield from cursor.until(_END_OF_PARAMETER, parts.append))):
                raise Malformed("A parameter is never closed.")
            cursor.skip(end)
            gap = yield from cursor.spaces()
            if (yield from cursor.peek(_PARAMETER)) or (yield from cursor.peek(_END_OF_FUNCTION)) or cursor.at_end():
                break
            parts += end[0], gap
        text = "".join(parts)
        if "parameter=" in opening[0]:
            text = re.sub(r"\A\r?\n|\r?\n\Z", "", text)
        _set(call, opening[1], text)
    if not (yield from cursor.accept(_END_OF_FUNCTION)) and not cursor.at_end():
        raise Malformed("The call is not closed.")
    return call


def with_input(name: str, value: Any) -> Call:
    """A call whose arguments came as one value: an object, an object as JSON text, or the first argument."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = literals.parse(value)
    if isinstance(value, dict):
        return Call(name, value)
    return Call(name, positional=value if isinstance(value, list) else [] if value in (None, "") else [value])


def from_object(data: dict[str, Any], tools: Signatures, expected: bool) -> Call | None:
    """The call that a JSON object stands for. Unless one is `expected`, the object may be mere data."""
    key = next((key for key in _NAME_KEYS if key in data), None)
    if key is None:
        return None
    if isinstance(name := data[key], dict):
        return from_object(name, tools, expected)
    if not isinstance(name, str):
        return None
    given = next((key for key in _ARGUMENT_KEYS if key in data), None)
    if not (expected or is_answer(name) or tools.knows(name) or (key == "action" and given)):
        return None
    if given is None:
        if key == "name" and not expected:
            return None
        return Call(name, {k: v for k, v in data.items() if k not in (key, "thought")})
    return Call(name, positional=[data[given]]) if is_answer(name) else with_input(name, data[given])


def is_answer(name: str) -> bool:
    return name.lower().replace(" ", "_") == "final_answer"
