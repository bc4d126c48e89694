"""Python and JSON literals, decoded exactly once."""

import re
from typing import Any

from .cursor import Cursor, Malformed, Reader, whole

MAX_DEPTH = 40
# The start of a string, as its prefix and its quote: `r"`, `'''`.
_QUOTE = re.compile(r"""([rRuUbBfF]{0,2})(\"\"\"|'''|"|'|“)""")
# For each opening quote, what interrupts the string: a backslash, or the closing quote.
_STRING_STOPS = {
    quote: re.compile(rf"\\|{closing}")
    for quote, closing in {'"""': '"""', "'''": "'''", '"': '"', "'": "'", "“": "”"}.items()
}
# Gemma's quotes. What stands between two of them has no escapes.
_RAW_QUOTE = re.compile(r'<\|"\|>|<escape>')
# One escape: `\n`, `\x41`, `\u00e9`, `\U0001f600`, or a surrogate pair such as `\ud83d\ude00`.
_ESCAPE = re.compile(
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}"
    r"|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)?",
    re.DOTALL,
)
# Not all of Python's: in a model's string, \1, \b and \a belong to a regex or a Windows path.
_PYTHON = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}
_JSON = _PYTHON | {"/": "/", "b": "\b", "f": "\f"}
_OPEN = re.compile(r"[\[{]")
_CLOSE = {"[": re.compile(r"\]"), "{": re.compile(r"\}")}
_COMMA = re.compile(",")
_COLON = re.compile(":")
# The bracket before a string: the `(` of `("text")`.
_BRACKETED_STRING = re.compile(r"""\(\s*(?=[rR]?["'])""")
_CLOSING_BRACKET = re.compile(r"\)")
_WORD = re.compile(r"[\w.+-]+")
# What may end a value without quotes: a bracket, a comma, a line break or `</action>`.
_BARE_STOPS = re.compile(r"[()\[\]{}（）,\n]|</action>")
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
# `1.5`, `.5`, `-2e3`
_FLOAT = re.compile(r"[+-]?([0-9]{1,100}(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}


class Bare(str):
    """A value written without quotes. Its parameter's type decides whether it is text."""


def constant(word: str) -> Any:
    """The number, truth value or None that a word spells, else the word."""
    if word.lower() in _CONSTANTS:
        return _CONSTANTS[word.lower()]
    if _INTEGER.fullmatch(word):
        return int(word)
    if _FLOAT.fullmatch(word):
        return float(word)
    return str(word)


def _unescape(escape: str, json: bool) -> str:
    code = escape[1:]
    table = _JSON if json else _PYTHON
    if code in table:
        return table[code]
    if len(code) > 1 and code[0] == "u":
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "surrogatepass")
    return chr(int(code[1:], 16)) if len(code) > 1 and not json else escape


def _raw_string(cursor: Cursor, quote: str) -> Reader[str]:
    parts: list[str] = []
    end = yield from cursor.until(re.escape(quote), parts.append, len(quote))
    if not end:
        raise Malformed("A string is never closed.")
    cursor.skip(end)
    return "".join(parts)


def string(cursor: Cursor, json: bool = False) -> Reader[str | None]:
    """A quoted string, if one starts here. In Python, strings on neighbouring lines join."""
    parts: list[str] | None = None
    while opening := (yield from cursor.accept(_QUOTE)):
        parts = parts or []
        while True:
            stop = yield from cursor.until(_STRING_STOPS[opening[2]], parts.append, 3)
            if stop is None:
                raise Malformed("A string is never closed.")
            if stop[0] != "\\":
                cursor.skip(stop)
                break
            escape = yield from cursor.accept(_ESCAPE)
            assert escape
            parts.append(escape[0] if "r" in opening[1].lower() else _unescape(escape[0], json))
        if json:
            break
        if "\n" not in (yield from cursor.spaces()) and (yield from cursor.peek(_QUOTE)):
            raise Malformed("A quote inside a string is not escaped.")  # as in "s.split(" ")"
    return None if parts is None else "".join(parts)


def literal(cursor: Cursor, json: bool = False, depth: int = 0) -> Reader[Any]:
    """A string, number, constant, list or dict."""
    yield from cursor.spaces()
    text = yield from string(cursor, json)
    if text is not None:
        return text
    quote = yield from cursor.accept(_RAW_QUOTE)
    if quote:
        return (yield from _raw_string(cursor, quote[0]))
    word = yield from cursor.accept(_WORD)
    if word:
        return constant(word[0])
    opening = yield from cursor.accept(_OPEN)
    if not opening:
        raise Malformed("A value is missing.")
    if depth >= MAX_DEPTH:
        raise Malformed("The arguments are nested too deeply.")
    items: list[Any] = []
    separated = True
    while True:
        yield from cursor.spaces()
        if (yield from cursor.accept(_CLOSE[opening[0]])):
            return items if opening[0] == "[" else dict(items)
        if not separated:
            raise Malformed(
                "A comma or a closing bracket is missing, "
                "or a quote inside a string is not escaped."
            )
        item = yield from literal(cursor, json, depth + 1)
        yield from cursor.spaces()
        if opening[0] == "{":
            if not (yield from cursor.accept(_COLON)):
                raise Malformed("A colon is missing after a key.")
            item = (str(item), (yield from literal(cursor, json, depth + 1)))
            yield from cursor.spaces()
        items.append(item)
        separated = bool((yield from cursor.accept(_COMMA)))


def argument(cursor: Cursor) -> Reader[Any]:
    """A literal, or unquoted text up to the comma or bracket that ends the argument."""
    if (yield from cursor.peek(_QUOTE)):
        return (yield from string(cursor))
    if (yield from cursor.accept(_BRACKETED_STRING)):
        text = yield from string(cursor)
        in_a_tuple = yield from cursor.accept(_COMMA)
        if not (yield from cursor.accept(_CLOSING_BRACKET)):
            raise Malformed("A ) is missing after a string. Write a list in [ ].")
        return [text] if in_a_tuple else text
    opening = yield from cursor.peek(_OPEN)
    if opening:
        return (yield from literal(cursor, json=opening[0] == "{"))
    parts: list[str] = []
    depth = 0
    while stop := (yield from cursor.until(_BARE_STOPS, parts.append, len("</action>"))):
        ends_the_argument = depth == 0 and stop[0] in ",)）\n"
        if ends_the_argument or stop[0] == "</action>":
            break
        if stop[0] in "([{（":
            depth += 1
        elif stop[0] in ")]}）":
            depth -= 1
        parts.append(stop[0])
        cursor.skip(stop)
    text = "".join(parts).strip()
    if not text:
        raise Malformed("A value is missing.")
    return Bare(text)


def parse(text: str) -> Any:
    """The one literal that a whole text holds."""
    return whole(text.strip(), lambda cursor: literal(cursor, json=True))
