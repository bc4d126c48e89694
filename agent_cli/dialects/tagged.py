"""Calls whose arguments stand raw between tags. A value is never trimmed, unescaped or scanned."""

import re
from dataclasses import dataclass
from typing import Any

from ..conversation.entries import Call
from . import literals
from .calls import Signatures, give
from .cursor import Cursor, Malformed, Reader

_DSML = "[｜|]DSML[｜|] ?"
PREFIX = rf"(?:\w{{1,12}}:|{_DSML})?"  # as in <minimax:tool_call> and <｜DSML｜invoke>
MINIMAX = r"\]<\]minimax\[>\["  # M3 puts this before every tag
_KEY = r"(?P<key>[\w.-]{1,40})"
# With other text after them, the tags that end a call may as well be a part of the value.
_NOTHING_BUT_CALLS = rf"\s*(?:</{PREFIX}tool_call>\s*(?:<{PREFIX}tool_call>|\Z)|\Z)"
_OBJECT = re.compile(r"\{")
# What is left of a closing tag at a value's end: `</param`, `<arg_value>`.
_BROKEN_END = re.compile(r"(?:</?(?:param|arg_)\w{0,9}>?)\s*\Z")
_ELEMENT = re.compile(rf"<{_KEY}>")
_CODE_ARGUMENT = re.compile(r"content|diff|text|old|new|input|patch")
_FIRST_LINE_BREAK = re.compile(r"\A\r?\n")
_OUTER_LINE_BREAKS = re.compile(r"\A\r?\n|\r?\n\Z")


@dataclass(frozen=True)
class Tags:
    """Patterns for the tags before and after a value, and for the one that ends the call."""

    opens: str
    closes: str
    ends: str
    value_opens: str = ""  # where the key and the value have a tag each


def _parameters(prefix: str) -> Tags:
    """The tags of `<parameter=path>` and `<parameter name="path">`, with a family's prefix."""
    return Tags(
        opens=rf"""<{prefix}parameter(?:=|[ ]name=)["']?{_KEY}["']?(?:[ ][^>\n]{{0,18}})?(?<!/)>""",
        closes=rf"</{prefix}parameter>",
        ends=rf"</{prefix}(?:function|invoke|tool_calls?|function_calls)>",
    )


PARAMETERS = _parameters(PREFIX)
PAIRS = Tags(
    rf"<arg_key>[ ]?{_KEY}[ ]?</arg_key>", "</arg_value>", "</tool_call>", value_opens="<arg_value>"
)


def values(cursor: Cursor, call: Call, tools: Signatures, tags: Tags) -> Reader[None]:
    """Reads a call's arguments, and stops in front of the tag that ends it."""
    yield from cursor.spaces()
    while opening := (yield from cursor.accept(tags.opens)):
        if tags.value_opens:
            yield from cursor.spaces()
            if not (yield from cursor.accept(tags.value_opens)):
                raise Malformed(f"The argument {opening['key']} has no value.")
        so_far = Call(call.name, call.args | {opening["key"]: ""})
        # Between DeepSeek's tokens, another family's tags are text.
        own_tags = _parameters(_DSML) if "DSML" in opening[0] else tags
        text = yield from _value(cursor, so_far, tools, own_tags, opening["key"])
        if "parameter=" in opening[0]:  # Qwen sets a value on lines of its own
            text = _OUTER_LINE_BREAKS.sub("", text)
        give(call, opening["key"], literals.Bare(text) if 'string="false"' in opening[0] else text)
    if not (yield from cursor.peek(tags.ends)):
        raise Malformed("The call is not closed, or holds something that is not an argument.")


def _value(cursor: Cursor, call: Call, tools: Signatures, tags: Tags, key: str) -> Reader[str]:
    """Reads a value, which may hold tags like its own, in pairs.

    If it holds none, its own closing tag may have been forgotten.
    """
    stops = re.compile(f"(?P<opens>{tags.opens})|(?P<closes>{tags.closes})|(?P<ends>{tags.ends})")
    parts: list[str] = []
    depth = 0
    holds_tags = False
    while stop := (yield from cursor.until(stops, parts.append)):
        # No file holds DeepSeek's token by chance.
        is_markup = cursor.before == "\n" or "DSML" in stop[0]
        next_argument = stop["opens"] and depth == 0 and tools.takes(call, stop["key"])
        if is_markup and not holds_tags and (next_argument or stop["ends"]):
            ends_the_call = yield from cursor.peek(tags.ends + _NOTHING_BUT_CALLS)
            if next_argument or ends_the_call:
                text = "".join(parts)
                if _BROKEN_END.search(text):
                    break
                return text
        if stop["opens"] and cursor.before not in ("`", '"', "'"):
            depth += 1
            holds_tags = True
        cursor.skip(stop)
        gap = yield from cursor.spaces()
        if stop["closes"]:
            if depth == 0 and (yield from cursor.peek(f"{tags.opens}|{tags.ends}")):
                return "".join(parts)
            if depth == 0 and (yield from cursor.peek(rf"[^\n]*\s*(?:{tags.opens}|{tags.ends})")):
                break  # is the text in between a part of the value?
            depth = max(0, depth - 1)
            holds_tags = True
        parts += stop[0], gap
    raise Malformed(
        f"It is not clear where the argument {key} ends. Close each argument before the next."
    )


def function(cursor: Cursor, tools: Signatures, name: str) -> Reader[Call]:
    """The body of `<function=NAME>` or `<invoke name="NAME">`: JSON, or tagged arguments."""
    call = Call(name)
    yield from cursor.spaces()
    if (yield from cursor.peek(_OBJECT)):
        call.args = yield from literals.literal(cursor, json=True)
        yield from cursor.spaces()
    if not (call.args and cursor.at_end()):
        yield from values(cursor, call, tools, PARAMETERS)
        yield from cursor.accept(f"</{PREFIX}(?:function|invoke)>")
    return call


def element(cursor: Cursor, tools: Signatures, name: str) -> Reader[Call]:
    """The body of `<NAME><key>value</key></NAME>`, as Cline teaches it."""
    call = Call(name)
    end = re.compile(f"</{re.escape(name)}>")
    yield from cursor.spaces()
    while opening := (yield from cursor.accept(_ELEMENT)):
        key = opening["key"]
        depth = 1
        parts: list[str] = []
        while True:
            tag = yield from cursor.until(f"</?{re.escape(key)}>", parts.append)
            if not tag:
                raise Malformed(
                    f"The argument {key} must end with </{key}>, and the call with </{name}>."
                )
            cursor.skip(tag)
            gap = yield from cursor.spaces()
            depth = max(0, depth - 1) if "/" in tag[0] else depth + 1
            if depth == 0 and ((yield from cursor.peek(_ELEMENT)) or (yield from cursor.peek(end))):
                break
            parts += tag[0], gap
        text = "".join(parts)
        is_code = _CODE_ARGUMENT.search(key)
        give(call, key, _FIRST_LINE_BREAK.sub("", text) if is_code else text.strip("\r\n"))
    if not (yield from cursor.accept(end)):
        raise Malformed(f"The call must end with </{name}>.")
    return call


def minimax_tree(cursor: Cursor, tools: Signatures, name: str) -> Reader[Call]:
    """The body of M3's `<invoke>`, where lists and objects are nested tags too."""
    arguments = yield from _branch(cursor, "invoke", 0)
    if not isinstance(arguments, dict) and "".join(map(str, arguments)).strip():
        raise Malformed("The call holds something that is not an argument.")
    return Call(name, arguments if isinstance(arguments, dict) else {})


def _branch(cursor: Cursor, name: str, depth: int) -> Reader[Any]:
    parts: list[str] = []
    children: list[tuple[str, Any]] = []
    while tag := (yield from cursor.until(f"{MINIMAX}<(/?){_KEY}>", parts.append)):
        cursor.skip(tag)
        if tag[1] or depth >= literals.MAX_DEPTH:
            break
        children.append((tag["key"], (yield from _branch(cursor, tag["key"], depth + 1))))
    is_closed = tag and tag[1] and tag["key"] == name
    mixes_text_and_tags = children and "".join(parts).strip()
    if not is_closed or mixes_text_and_tags:
        raise Malformed(f"It is not clear where <{name}> ends.")
    if not children:
        return "".join(parts)
    if depth and all(key == "item" for key, _child in children):
        return [child for _key, child in children]
    by_key: dict[str, list[Any]] = {}
    for key, child in children:
        by_key.setdefault(key, []).append(child)
    return {key: found if len(found) > 1 else found[0] for key, found in by_key.items()}
