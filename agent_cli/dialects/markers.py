"""The patterns that the scanner looks for. None may need more than `cursor.LOOKAHEAD` characters."""

import re

from . import calls


def _label(words: str) -> str:
    return rf"(?:\#{{1,3}}[ ])?(?:\*\*)?(?:{words})(?:\*\*)?[ ]?[:：](?:\*\*)?"


_INDENT = r"^[ \t]{0,8}"
_FINAL = "final[ _]answer"
_ACTING = rf"""(?P<action><action>|<tool_call>)|(?P<answer><final_answer>)
    |(?P<function><function=(?P<function_name>{calls.NAME})>
        |<(?:\w{{1,12}}:)?invoke[ ]name=["']?(?P<invoke_name>{calls.NAME})["']?>)
    |(?P<object>\{{)"""
_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE
MARKER = re.compile(
    rf"""{_ACTING}|(?P<think><think(?:ing)?>)|(?P<unthink></think(?:ing)?>)|(?P<thought><thought>)
    |(?P<observation><observation>|<tool_response>)
    |(?P<wrapper></?(?:\w{{1,12}}:)?(?:function_calls|tool_calls?)>|</action>|</thought>|</final_answer>)
    |{_INDENT}(?:(?P<thought_label>{_label("thought")})|(?P<action_label>{_label("action")})
        |(?P<answer_label>{_label(_FINAL)})|(?P<observation_label>{_label("observation")}))""",
    _FLAGS,
)
AFTER_ACTING = ("observation", "observation_label", "answer", "answer_label")  # invented, if they follow a call
END_OF_THOUGHT = re.compile(
    rf"""(?P<action_label>{_INDENT}{_label("action")}|(?<![a-z`"'])(?-i:{_label("Action")})(?=[ ]?\w{{1,60}}[(（]))
    |(?P<answer_label>{_INDENT}{_label(_FINAL)}|(?<![a-z`"'])(?-i:{_label("Final[ ]Answer")}))
    |{_INDENT}(?:<action>|<final_answer>|<tool_call>|<function=|<invoke[ ]|\{{|{_label("observation")})|</think>""",
    _FLAGS,
)
ACTION_OBJECT = re.compile(r"""\{\s*(["'])\w+\1\s*:""")
OPEN_STRING = re.compile(r"""\w\([^()\n]*?(?:=\s*|, )(?:"[^"\n]*|'[^'\n]*)\Z""")
FUNCTION = re.compile(rf"""<function=({calls.NAME})>|<invoke name=["']?({calls.NAME})["']?>""")
END_OF_ACTION = re.compile(r"</action>|</tool_call>", re.IGNORECASE)
FENCE = re.compile(r"```[a-z_]*[ \t]*\n|`{1,3}")
CALL_START = re.compile(rf"({calls.NAME})[ \t]*[(（]")
LABELLED_CALL = re.compile(rf"\s*`?({calls.NAME})`?[ \t]*([(（]|\s*{_label('action[ _]input')})?", re.IGNORECASE)
INPUT_LABEL = re.compile(rf"`?\s*{_label('action[ _]input')}", re.IGNORECASE)
QUOTED = re.compile(r"""["'{\[]""")
ANSWER_TAG = re.compile(r"</?final_answer>", re.IGNORECASE)
AFTER_ANSWER = re.compile(r"<(?:final_answer|action|observation|thought|/think)>", re.IGNORECASE)
END_OF_ANSWER = re.compile(r"</final_answer>|</think>", re.IGNORECASE)
UNTHINK = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
UNTHINK_AT_A_LINE_END = re.compile(r"^</think(?:ing)?>|</think(?:ing)?>(?=\r?\n)", re.MULTILINE)
END_OF_LINE = re.compile(r"\n")
UNFINISHED_TAG = re.compile(r"<[^>]*\Z")
UNFINISHED_MARKER = re.compile(r"<[^>]*\Z|^(?!<)(?=.{0,40}\Z)", re.MULTILINE)
NEVER = re.compile(r"(?!)")
MENTIONS_CALL = re.compile(r"<action>|<tool_call>|<function=|^Action[:：]", re.MULTILINE)
