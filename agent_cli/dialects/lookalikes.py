"""The safety net: finding prose that was meant as a call, but that the scanner did not read.

Such a call is in an unknown syntax, or in a broken one. The patterns are compiled when first
needed, as most replies have no prose.
"""

import re
from collections.abc import Iterator

from ..conversation.entries import Call
from .calls import Signatures
from .markdown import outside_code

_NAME = r"(?P<name>[A-Za-z_][\w.-]{0,79})"  # of a tool
_LINE = r"(?m)^[ \t]{0,3}"  # the start of a line that is not indented as code
_GAP = r"\s{0,40}"

# Outside code, these mean a call whatever tool they name.
_MARKUP = (
    # `<tool_use>{`, `<function_call name=`
    r"<(?:\w{1,12}:)?(?:tool|function|api)[_-]?(?:use|calls?|code|request|invocation)"
    r"(?:> ?(?:\r?$|[<{\[]|\w+\()| \w+=)",
    # `<invoke name=`
    r"<(?:tool|function|invoke|call|execute)(?:_\w+)? (?:name|tool|type)=",
    # `<read_file><path>`
    r"<(?:use|ask|new|list|read|write|search|run|execute|apply|edit|insert|browser)_\w+>"
    rf"{_GAP}<\w+>",
    # `<file path=` at the start of a line
    r"^<file (?:name|path)=",
    # `<parameter=` or `<arg_key>`, at the start of a line or after a tag
    r"(?<![^\n>])(?:<(?:\w{1,12}:)?parameter[= ]|<arg_key>)",
    # `</tool_call>`, unless a space before it makes it a word of a sentence
    r"(?<! )</(?:\w{1,12}:|｜DSML｜ ?)?(?:tool_calls?|function_calls|invoke|arg_value)>",
    # A special token such as `<|tool_call|>`, unless a sentence goes on after it
    r"<[|｜](?i:DSML[|｜]|[\w▁]{0,20}(?:tool|call|action|plugin)[\w▁]{0,20}[|｜]?>"
    r"(?! [a-z]+ | ?[,.)，。\u4e00-\u9fff]))",
    # `to=functions.read`, `functions.read:0`, `call:read{`, and three families' own marks
    r"to=functions\.\w|functions\.\w{1,80}:\d|\bcall:\w{1,80}\{"
    r"|\bfunctools\[|✿FUNCTION✿|\]<\]minimax",
    # `[Tool call: ` at the start of a line
    r"^[ \t]{0,8}\[(?i:tool[_ ](?:call|use|request)|calling (?:tool|function))[\]:\s]",
)
# A stray `</action>`, `<action name=`, or a whole reply that is an action in backticks.
_ACTION_TAG = r"(?<! )</action>|<action (?:name|tool|type)=|\A`<action>.*</action>`\Z"
# The first line of another assistant's edit: `*** Begin Patch`, `<<<<<<< SEARCH`.
_FOREIGN_EDIT = r"(?m)^(?:\*\*\* Begin Patch|[<-]{5,9} SEARCH)[ \t\r]*$"
# A code fence whose language is a call, such as `tool_code`.
_TOOL_FENCE = r"(?m)^```(?:tool_code|tool_calls?|tool_use|tool|function_call)[ \t\r]*$"
# `"name": "read", "arguments":`
_JSON_CALL = (
    rf"""["'](?:name|tool|tool_name|function|recipient_name)["'] ?: ?["']{_NAME}["'],{_GAP}"""
    r"""["'](?:arguments|parameters|params|args|input|tool_input)["'] ?:"""
)
# The start of a call as this program teaches it: `<action>`, `{"action": "READ", "params"`.
_TAUGHT_FORM = (
    r"<action>(?! [a-z]+ )"
    r"""|\{\s*["']action["'] ?:.{0,99}\s*["'](?:params|arguments|action_input)["']"""
)
# A line such as `Thought: I will read it.`, or nothing.
_OPTIONAL_THOUGHT = r"(?:Thought[:：].*\s*)?"
# A raw block after a call's closing bracket: `) <content>`.
_BLOCK_AFTER_CALL = rf"\){_GAP}<(?:content|old|new)(?:-\w+)?>"
# The name in a closing tag: `parameter` in `</minimax:parameter>`.
_CLOSING_TAG = r"</(?:\w{1,12}:|｜DSML｜ ?)?(\w+)>"
_DOUBLE_QUOTED = r'"[^"]*"'
_LETTER = r"[^\W\d_]"

# The rest mean a call if they name a tool.
# `[read(path=`
_LISTED_CALL = rf"\[{_GAP}{_NAME}\((?P<key>\w+)="
# A line such as `read(path="a.py")`, or its beginning `read(`.
_BRACKETED_CALL = (
    rf"""{_LINE}\[?{_NAME}[(（](?:{_GAP}(?P<key>[\w-]+) ?=)?(?:.*[)）,("'][\];]?|)[ \t\r]*$"""
)
# A line that begins `read path="` or `read: {"path":`.
_UNBRACKETED_CALL = rf"""{_LINE}{_NAME}(?::?{_GAP}\{{{_GAP}["']| )(?P<key>\w+)(?:["']:|=["'])"""
# A line that begins `<read path=` or `<read><path>`.
_TAGGED_CALL = rf"{_LINE}<{_NAME}(?: (?P<key>\w+)=|>{_GAP}<\w)"
# A line that begins `Tool: read(`, `**Action:** read` before `Input:`, or `Action: READ `.
_LABELLED_CALL = (
    rf"{_LINE}(?i:\**(?:action|tool|tool[_ ]name|tool[_ ]call|function|name)\**[:：]\**)"
    rf" ?{_NAME}(?:[(（]|{_GAP}"
    r"(?i:\**(?:action input|tool input|input|arguments|args|parameters|params))\**[:：]"
    r"|(?<=[A-Z]{3})\s)"
)
# `<action>READ(`
_CALL_IN_ACTION = rf"<action>{_NAME}\("
# A reply that ends `: read(path="a.py")`.
_CALL_AT_END = rf"(?:[:：] ?`?|\A`){_NAME}\((?P<key>\w+)=.*\)`?\Z"
# A reply that ends `<bash>ls</bash>`.
_ELEMENT_AT_END = rf"{_LINE}<{_NAME}>(?s:.*)</(?P=name)>\Z"
_EDGE = 2000  # characters in which a reply's first or last words are looked for


def looks_like_a_call(text: str, tools: Signatures, native: bool) -> bool:
    """Whether a reply in which no call was read was meant as one.

    Under `native`, an answer may show much more.
    """
    plain = outside_code(text)
    if _holds_markup(plain) or re.search(_TOOL_FENCE, text):
        return True
    if re.match(f"{_OPTIONAL_THOUGHT}(?:{_TAUGHT_FORM})", text):
        return True
    if re.match(_LISTED_CALL, text) and text.endswith(")]"):
        return True
    if any(_stands_alone(call, plain) or not native for call in re.finditer(_JSON_CALL, plain)):
        return True
    if not native:
        is_only_code = plain == "…"
        if re.search(_FOREIGN_EDIT, text):
            return True
        if re.search(_ACTION_TAG, text if is_only_code else plain):
            return True
        # In code nothing less than an exact name counts: a project has its own move(a, b) and
        # read(path=…).
        if any(_is_exact_name(call["name"], tools) for call in re.finditer(_BRACKETED_CALL, text)):
            return True
    return any(_names_a_tool(match, tools) for match in _candidates(text, plain, native))


def shows_a_broken_call(text: str, after_calls: str, calls: list[Call], tools: Signatures) -> bool:
    """Whether the prose around calls shows that they stood inside another, or one was not read."""
    plain = outside_code(text)
    if _holds_markup(plain) or re.search(_BLOCK_AFTER_CALL, plain):
        return True
    for pattern in (_TAGGED_CALL, _LISTED_CALL, _JSON_CALL, _CALL_IN_ACTION):
        if any(_names_a_tool(match, tools) for match in re.finditer(pattern, plain)):
            return True
    named_in_prose = {match["name"] for match in re.finditer(_BRACKETED_CALL, plain)}
    unread = named_in_prose - {call.name for call in calls}
    if any(_is_exact_name(name, tools) for name in unread):
        return True
    tags = {"parameter", "function", "content"}
    for call in calls:
        tags.update([call.name, *call.args])
    closed = re.findall(_CLOSING_TAG, outside_code(after_calls))
    return any(name in tags or "_" in name or tools.understands(name) for name in closed)


def _holds_markup(plain: str) -> bool:
    any_markup = "|".join(_MARKUP)
    return bool(re.search(any_markup, plain, re.MULTILINE) or re.search(_FOREIGN_EDIT, plain))


def _stands_alone(call: re.Match[str], plain: str) -> bool:
    """Whether JSON begins its line or ends the reply, and so is not a part of a sentence."""
    before = plain[max(0, call.start() - 300) : call.start()].rpartition("\n")[2]
    follows_words = re.search(_LETTER, re.sub(_DOUBLE_QUOTED, "", before))
    return not follows_words or plain.endswith(("}", "]"))


def _candidates(text: str, plain: str, native: bool) -> Iterator[re.Match[str]]:
    """The matches that mean a call if they name a tool."""
    yield from re.finditer(_LISTED_CALL, plain)
    yield from re.finditer(_ELEMENT_AT_END, plain[-_EDGE:])
    if not plain.strip("…\n "):  # the reply is nothing but code
        yield from re.finditer(_JSON_CALL, text)
    if not native:
        yield from re.finditer(_CALL_AT_END, text[-_EDGE:])
    end_of_thought = len(re.findall(_OPTIONAL_THOUGHT, plain[:_EDGE])[0])
    last_paragraph = plain.rfind("\n\n")
    for pattern in (_BRACKETED_CALL, _UNBRACKETED_CALL, _TAGGED_CALL, _LABELLED_CALL):
        for match in re.finditer(pattern, plain):
            # Under `native`, only a call that begins the reply, or that ends it and has no heading.
            begins_the_reply = match.start() == end_of_thought
            ends_without_heading = match.start() > last_paragraph and pattern != _LABELLED_CALL
            if not native or begins_the_reply or ends_without_heading:
                yield match


def _is_exact_name(name: str, tools: Signatures) -> bool:
    return name.isupper() and tools.knows(name)


def _names_a_tool(match: re.Match[str], tools: Signatures) -> bool:
    name = match["name"]
    key = match.groupdict().get("key")
    if _is_exact_name(name, tools):
        return True
    return tools.understands(name) and (not key or tools.takes(Call(name), key))
