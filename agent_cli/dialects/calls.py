"""The ways in which models write one call."""

import json
import re
from typing import Any, Protocol

from ..conversation.entries import Call
from . import literals
from .cursor import Cursor, Malformed, Reader

NAME = r"[A-Za-z_][\w.-]{0,79}"  # of a tool: `READ`, `functions.read_file`
CALL_START = re.compile(rf"({NAME})[ \t]*[(（]")  # `READ(`
_NAME = re.compile(NAME)
_END_OF_LIST = re.compile(r"\]")
_OPEN = re.compile(r"[ \t]*[(（]")
_CLOSE = re.compile(r"[)）]")
_COMMA = re.compile(r"[,，]")
# An argument's name: `path=`, or `path:` before a quote.
_KEYWORD = re.compile(r"(-?[A-Za-z_][\w-]*)[ \t]*(?:=(?!=)|:(?=\s*[\"']))")
# The opening of a raw block: `<content>`, `<content-2>`.
_BLOCK = re.compile(r"<([A-Za-z_]\w*)(-\w+)?>")
_PROTOCOL_TAGS = ("action", "observation", "final_answer")
_LINE_BREAK = re.compile(r"\r?\n")
_END_OF_ACTION = re.compile(r"</action>", re.IGNORECASE)
# What follows a call that has no `<action>` around it: `Thought:`, `<final_answer>`, `READ(`.
_NEXT_STEP = re.compile(
    rf"(?:Action|Thought|Observation|Final Answer)[:：]|<final_answer>|<observation>|({NAME})\("
)
_NAME_KEYS = ("action", "tool", "tool_name", "name", "function")
_ARGUMENT_KEYS = ("params", "arguments", "parameters", "args", "action_input", "input")


class Signatures(Protocol):
    """What the scanner needs to know of the tools."""

    def knows(self, tool: str) -> bool: ...

    def understands(self, tool: str) -> bool:
        """Whether the name is one of the tools, or another assistant's name for one."""

    def takes(self, call: Call, argument: str) -> bool:
        """Whether the name is an argument of the call's tool that has no value yet."""

    def changes_something(self, call: Call) -> bool: ...


def give(call: Call, name: str, value: Any) -> None:
    """Gives a call an argument. Saying the same again does no harm."""
    if call.args.setdefault(name, value) != value:
        raise Malformed(f"The argument {name} is given twice.")


def name_and_arguments(cursor: Cursor) -> Reader[Call]:
    """`NAME(value, key=value)`; the brackets may be left out when there is nothing in them."""
    name = yield from cursor.accept(_NAME)
    if not name:
        raise Malformed("An action must start with the name of a tool.")
    call = Call(name[0].removesuffix(".call"))  # as Llama 3.1 writes it
    if (yield from cursor.accept(_OPEN)):
        yield from arguments(cursor, call)
    return call


def arguments(cursor: Cursor, call: Call) -> Reader[None]:
    """What follows the opening bracket."""
    separated = True
    while True:
        yield from cursor.spaces()
        if (yield from cursor.accept(_CLOSE)):
            return
        if not separated:
            raise Malformed("A comma or ) is missing, or a quote inside a string is not escaped.")
        keyword = yield from cursor.accept(_KEYWORD)
        if keyword:
            yield from cursor.spaces()
            give(call, keyword[1], (yield from literals.argument(cursor)))
        else:
            call.positional.append((yield from literals.argument(cursor)))
        yield from cursor.spaces()
        separated = bool((yield from cursor.accept(_COMMA)))


def listed(cursor: Cursor) -> Reader[list[Call]]:
    """What follows the opening bracket of `[NAME(key=value), NAME(key=value)]`."""
    found: list[Call] = []
    while True:
        yield from cursor.spaces()
        if found and (yield from cursor.accept(_END_OF_LIST)):
            return found
        if not (yield from cursor.peek(CALL_START)):
            raise Malformed("A list of calls holds nothing else, and ends with ].")
        found.append((yield from name_and_arguments(cursor)))
        yield from cursor.spaces()
        yield from cursor.accept(_COMMA)


def blocks(cursor: Cursor, call: Call, tools: Signatures, enclosed: bool = True) -> Reader[None]:
    """Reads the raw `<argument>` blocks after a call.

    Without an enclosing `<action>`, the next step ends a block too.
    """
    yield from cursor.spaces()
    while opening := (yield from cursor.peek(_BLOCK)):
        if opening[1] in _PROTOCOL_TAGS:
            return
        cursor.skip(opening)
        yield from cursor.accept(_LINE_BREAK)
        if opening[1] in call.args:
            raise Malformed(f"The argument {opening[1]} is given twice.")
        call.args[opening[1]] = ""
        closing = re.compile(re.escape("</" + opening[0][1:]))
        parts: list[str] = []
        while True:
            end = yield from cursor.until(closing, parts.append)
            if not end:
                raise Malformed(
                    f"The block {opening[0]} must end with </{opening[0][1:]} and then </action>."
                )
            cursor.skip(end)
            gap = yield from cursor.spaces()
            following = yield from cursor.peek(_BLOCK)
            if following and tools.takes(call, following[1]):
                break
            if (yield from cursor.peek(_END_OF_ACTION)):
                break
            step = None if enclosed else (yield from cursor.peek(_NEXT_STEP))
            is_next_step = step and (not step[1] or tools.knows(step[1]))
            if cursor.at_end() or is_next_step:
                break
            parts += end[0], gap
        call.args[opening[1]] = "".join(parts)


def with_input(name: str, value: Any) -> Call:
    """A call whose arguments came as one value.

    That is an object, an object as JSON text, or the first argument.
    """
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = literals.parse(value)
    if isinstance(value, dict):
        return Call(name, value)
    if isinstance(value, list):
        return Call(name, positional=value)
    return Call(name, positional=[] if value in (None, "") else [value])


def from_data(data: Any, tools: Signatures, expected: bool) -> list[Call]:
    """The calls that JSON stands for. Unless calls are `expected`, it may be mere data."""
    if isinstance(data, dict) and isinstance(data.get("tool_calls"), list):
        data = data["tool_calls"]
    items = data if isinstance(data, list) else [data]
    found = []
    for item in items:
        call = _from_object(item, tools, expected) if isinstance(item, dict) else None
        if call:
            found.append(call)
    if len(found) < len(items) and (expected or found):
        raise Malformed("The action names no tool.")
    return found


def _from_object(data: dict[str, Any], tools: Signatures, expected: bool) -> Call | None:
    key = next((key for key in _NAME_KEYS if key in data), None)
    if key is None:
        return None
    name = data[key]
    if isinstance(name, dict):
        return _from_object(name, tools, expected)
    if not isinstance(name, str) or not name:
        return None
    given = next((key for key in _ARGUMENT_KEYS if key in data), None)
    is_tool_definition = key == "name" and (given is None or "description" in data)
    if not expected and is_tool_definition:
        return None
    if not (expected or is_answer(name) or tools.knows(name) or (given and key == "action")):
        # Other assistants' names, such as `view` and `create`, are common in data too.
        foreign = tools.understands(name) and isinstance(data.get(given or ""), dict | str)
        if not foreign:
            return None
    if given is None:
        return Call(name, {k: v for k, v in data.items() if k not in (key, "thought")})
    if is_answer(name):
        return Call(name, positional=[data[given]])
    return with_input(name, data[given])


def is_answer(name: str) -> bool:
    return name.lower().replace(" ", "_") in ("final_answer", "attempt_completion")


def answer_of(call: Call) -> str:
    """The text of a call that stands for the answer."""
    first_positional = call.positional[0] if call.positional else ""
    value: Any = call.args or first_positional
    if isinstance(value, dict) and (len(value) == 1 or call.name == "attempt_completion"):
        value = value.get("result", next(iter(value.values()), ""))
    return str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
