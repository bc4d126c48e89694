"""The patterns that the scanner looks for. None may need over `cursor.LOOKAHEAD` characters."""

import re
from collections.abc import Iterable

from . import calls
from .families import FAMILIES, Form, Reasoning, Section, SyntaxPiece


def _label(words: str) -> str:
    """A pattern for words as a label: `Action:`, `**Action:**`, `## Action：`."""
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
# The markers that belong to no family, each in a group named for its kind: `<action>`, `Thought:`.
_OWN = rf"""(?P<action><action>)|(?P<answer><final_answer>)|(?P<thought><thought>)
    |(?P<observation><observation>|<\|?tool_response>|<\|observation\|>|<｜tool▁outputs▁begin｜>)
    |(?P<closing></thought>|</final_answer>)
    |(?P<object>\{{)|(?P<list>\[(?=[\w.-]{{1,80}}\())|(?P<bracket>[(（])|(?P<element><\w{{1,60}}>)
    |{_INDENT}(?:(?P<thought_label>{_label("thought")})|(?P<action_label>{_label("action")})
        |(?P<answer_label>{_label(_FINAL)})|(?P<observation_label>{_label("observation")}))"""
# Each family's openings, in groups named for the class and the place in `_PIECES`: `section1`.
_DECLARED = _any(
    f"(?P<{type(piece).__name__.lower()}{n}>{piece.opens})" for n, piece in enumerate(_PIECES)
)
# Anything in prose that the scanner must look at: `<tool_call>`, `</think>`, `{`.
MARKER = (
    rf"(?m)(?:^|(?=[<\[\]{{(（◁]))(?:{_DECLARED}"
    rf"|(?P<unthink>{_END_OF_REASONING})|(?P<end>{_END_OF_SECTION})|(?ix:{_OWN}))"
)
# Where a marker may be starting. The commonest tags are whole at their `>`, so that what follows
# is shown at once.
UNFINISHED_MARKER = re.compile(
    r"<(?!/?(?:thought|think|final_answer)>)|[\[\]◁]|^(?!<)(?=.{0,40}\Z)", re.MULTILINE
)
# The kinds of marker that are invented, if they follow a call.
AFTER_ACTING = ("observation", "observation_label", "answer", "answer_label")
# What ends the text after `Thought:`, such as `Action:`, `Final Answer:` or a tag on a new line.
END_OF_THOUGHT = rf"""(?imx)
    (?P<action_label>{_INDENT}{_label("action")}
        |(?<![a-z`"'])(?-i:{_label("Action")})(?=[ ]?\w{{1,60}}[(（]))
    |(?P<answer_label>{_INDENT}{_label(_FINAL)}|(?<![a-z`"'])(?-i:{_label("Final[ ]Answer")}))
    |{_INDENT}(?:<[\w|｜]|\[TOOL_CALLS|\{{|{_label("observation")})|{_END_OF_REASONING}"""
ACTION_OBJECT = re.compile(r"""\{\s*(["'])\w+\1\s*:""")  # `{"action":`
FENCE = re.compile(r"```[a-z_]*[ \t]*\n|`{1,3}")  # a fence's first line, or backticks alone
# What follows `Action:`: `READ(`, `READ` before `Action Input:`, or `READ` alone.
LABELLED_CALL = rf"""(?imx)
    \s*`?({calls.NAME})`?[ \t]*(?:(?P<arguments>[(（]|\s*{_label("action[ _]input")})
    |(?P<alone>\s*(?:\Z|<|`|{_label("action|observation|thought|" + _FINAL)})))?"""
INPUT_LABEL = re.compile(rf"`?\s*{_label('action[ _]input')}", re.IGNORECASE)  # `Action Input:`
QUOTED = re.compile(r"""["'{\[]""")  # the start of a string, an object or a list
ANSWER_TAG = re.compile(r"</?final_answer>", re.IGNORECASE)
END_OF_LINE = re.compile(r"\n")
NEVER = re.compile(r"(?!)")
# A closing tag that may still be arriving: `</thi`, `[/THI`.
UNFINISHED_TAG = re.compile(r"<[^>]*\Z|\[[\w/]*\Z|◁")
END_OF_SECTION = re.compile(_END_OF_SECTION)
# A tag after `</final_answer>` that shows the answer to be over: `<action>`, `</think>`.
AFTER_ANSWER = re.compile(
    rf"(?i:<(?:final_answer|action|observation|thought)>)|{_END_OF_REASONING}"
)
END_OF_ANSWER = re.compile(rf"(?i:</final_answer>)|(?P<unthink>{_END_OF_REASONING})")
UNTHINK = re.compile(_END_OF_REASONING)  # `</think>`, in any family's spelling
UNTHINK_AT_A_LINE_END = re.compile(
    rf"^(?:{_END_OF_REASONING})|(?:{_END_OF_REASONING})(?=\r?\n)", re.MULTILINE
)
# Any sign of a call: `<action>`, `<tool_call>`, or a line that begins `Action:`.
MENTIONS_CALL = re.compile(rf"{_START_OF_CALL}|to=functions\.|^Action[:：]", re.MULTILINE)
# What follows a tag that is a word of a sentence: ` tag ` in `the <action> tag is`, or a comma.
SENTENCE_GOES_ON = re.compile(r" [a-z]+[ ,.]| ?(?:[,.;)，。、）]|[^\W\da-zA-Z_])")
STRING_ARGUMENT = re.compile(r"""\s*(?:\w+ ?= ?)?[rf]?["']""")  # `"`, `path="`
# A call's name, and its first keyword if it has one: `read(path=`, `[READ(`.
KEYWORD_CALL = re.compile(rf"(?:\[\s*)?({calls.NAME})[ \t]*[(（]\s*(?:([\w-]+) ?[=:])?")
LIST_OF_CALLS = re.compile(r"\[(?=\s*\w)")  # the `[` of `[read(`
LIST_OF_OBJECTS = re.compile(r"""\[\s*\{\s*["']""")  # `[{"`
NATIVE_DATA = re.compile(r"""(?:\[\s*)?\{\s*["']""")  # `{"`, `[{"`
AFTER_A_BARE_CALL = re.compile(r";|</action>")
REST_OF_LINE = re.compile(r".+")
NO_MORE_WORDS = re.compile(r"[ \t\r]*(?:\n|<|\[|\Z)")  # the line's end, a tag or a list
TAG = re.compile(r"\s*<(/?)(\w+)")  # `<path` or `</path`, as its slash and its name


def kind(marker: re.Match[str]) -> str:
    return (marker.lastgroup or "").rstrip("0123456789")


def piece(marker: re.Match[str]) -> SyntaxPiece | None:
    """The declaration that a marker comes from, if it is a family's."""
    number = (marker.lastgroup or "").removeprefix(kind(marker))
    return _PIECES[int(number)] if number else None
