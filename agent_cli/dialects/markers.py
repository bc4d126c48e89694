"""The patterns that the scanner looks for. None may need more than `cursor.LOOKAHEAD` characters."""

import re
from collections.abc import Iterable

from . import calls
from .families import FAMILIES, Form, Piece, Reasoning, Section


def _label(words: str) -> str:
    return rf"(?:\#{{1,3}}[ ])?(?:\*\*)?(?:{words})(?:\*\*)?[ ]?[:：](?:\*\*)?"


def _any(patterns: Iterable[str]) -> str:
    return "|".join(filter(None, patterns))


_PIECES = [piece for family in FAMILIES.values() for piece in family]
_END_OF_REASONING = _any(
    piece.closes for piece in _PIECES if isinstance(piece, Reasoning) and piece.may_be_open
)
_END_OF_SECTION = _any(
    ["(?i:</action>)", *(piece.closes for piece in _PIECES if isinstance(piece, Section))]
)
_START_OF_CALL = _any(
    ["(?i:<action>)", *(piece.opens for piece in _PIECES if isinstance(piece, Section | Form))]
)
_INDENT = r"^[ \t]{0,8}"
_FINAL = "final[ _]answer"
_OWN = rf"""(?P<action><action>)|(?P<answer><final_answer>)|(?P<thought><thought>)
    |(?P<observation><observation>|<\|?tool_response>|<\|observation\|>|<｜tool▁outputs▁begin｜>)
    |(?P<closing></thought>|</final_answer>)
    |(?P<object>\{{)|(?P<list>\[(?=[\w.-]{{1,80}}\())|(?P<bracket>[(（])|(?P<element><\w{{1,60}}>)
    |{_INDENT}(?:(?P<thought_label>{_label("thought")})|(?P<action_label>{_label("action")})
        |(?P<answer_label>{_label(_FINAL)})|(?P<observation_label>{_label("observation")}))"""
_DECLARED = _any(
    f"(?P<{type(piece).__name__.lower()}{n}>{piece.opens})" for n, piece in enumerate(_PIECES)
)
MARKER = (
    rf"(?m)(?:^|(?=[<\[\]{{(（◁]))(?:{_DECLARED}"
    rf"|(?P<unthink>{_END_OF_REASONING})|(?P<end>{_END_OF_SECTION})|(?ix:{_OWN}))"
)
# Where a marker may be starting. The commonest tags are whole at their `>`, so that what follows is shown at once.
UNFINISHED_MARKER = re.compile(
    r"<(?!/?(?:thought|think|final_answer)>)|[\[\]◁]|^(?!<)(?=.{0,40}\Z)", re.MULTILINE
)
AFTER_ACTING = (
    "observation",
    "observation_label",
    "answer",
    "answer_label",
)  # invented, if they follow a call
END_OF_THOUGHT = rf"""(?imx)
    (?P<action_label>{_INDENT}{_label("action")}|(?<![a-z`"'])(?-i:{_label("Action")})(?=[ ]?\w{{1,60}}[(（]))
    |(?P<answer_label>{_INDENT}{_label(_FINAL)}|(?<![a-z`"'])(?-i:{_label("Final[ ]Answer")}))
    |{_INDENT}(?:<[\w|｜]|\[TOOL_CALLS|\{{|{_label("observation")})|{_END_OF_REASONING}"""
ACTION_OBJECT = re.compile(r"""\{\s*(["'])\w+\1\s*:""")
FENCE = re.compile(r"```[a-z_]*[ \t]*\n|`{1,3}")
LABELLED_CALL = rf"""(?imx)
    \s*`?({calls.NAME})`?[ \t]*(?:(?P<arguments>[(（]|\s*{_label("action[ _]input")})
    |(?P<alone>\s*(?:\Z|<|`|{_label("action|observation|thought|" + _FINAL)})))?"""
INPUT_LABEL = re.compile(rf"`?\s*{_label('action[ _]input')}", re.IGNORECASE)
QUOTED = re.compile(r"""["'{\[]""")
ANSWER_TAG = re.compile(r"</?final_answer>", re.IGNORECASE)
END_OF_LINE = re.compile(r"\n")
NEVER = re.compile(r"(?!)")
UNFINISHED_TAG = re.compile(r"<[^>]*\Z|\[[\w/]*\Z|◁")
END_OF_SECTION = re.compile(_END_OF_SECTION)
AFTER_ANSWER = re.compile(
    rf"(?i:<(?:final_answer|action|observation|thought)>)|{_END_OF_REASONING}"
)
END_OF_ANSWER = re.compile(rf"(?i:</final_answer>)|(?P<unthink>{_END_OF_REASONING})")
UNTHINK = re.compile(_END_OF_REASONING)
UNTHINK_AT_A_LINE_END = re.compile(
    rf"^(?:{_END_OF_REASONING})|(?:{_END_OF_REASONING})(?=\r?\n)", re.MULTILINE
)
MENTIONS_CALL = re.compile(rf"{_START_OF_CALL}|to=functions\.|^Action[:：]", re.MULTILINE)
SENTENCE_GOES_ON = re.compile(r" [a-z]+[ ,.]| ?(?:[,.;)，。、）]|[^\W\da-zA-Z_])")
STRING_ARGUMENT = re.compile(r"""\s*(?:\w+ ?= ?)?[rf]?["']""")
KEYWORD_CALL = re.compile(rf"(?:\[\s*)?({calls.NAME})[ \t]*[(（]\s*(?:([\w-]+) ?[=:])?")
LIST_OF_CALLS = re.compile(r"\[(?=\s*\w)")
LIST_OF_OBJECTS = re.compile(r"""\[\s*\{\s*["']""")
NATIVE_DATA = re.compile(r"""(?:\[\s*)?\{\s*["']""")
AFTER_A_BARE_CALL = re.compile(r";|</action>")
REST_OF_LINE = re.compile(r".+")
NO_MORE_WORDS = re.compile(r"[ \t\r]*(?:\n|<|\[|\Z)")
TAG = re.compile(r"\s*<(/?)(\w+)")


def kind(marker: re.Match[str]) -> str:
    return (marker.lastgroup or "").rstrip("0123456789")


def piece(marker: re.Match[str]) -> Piece | None:
    """The declaration that a marker comes from, if it is a family's."""
    number = (marker.lastgroup or "").removeprefix(kind(marker))
    return _PIECES[int(number)] if number else None
