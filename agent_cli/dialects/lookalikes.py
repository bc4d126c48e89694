"""The safety net: prose that was meant as a call, in a syntax that the scanner does not read or in a broken one.

The patterns are compiled when first needed, as most replies have no prose.
"""

import re
from collections.abc import Iterator

from ..conversation.entries import Call
from .calls import Signatures
from .markdown import outside_code

_NAME = r"(?P<name>[A-Za-z_][\w.-]{0,79})"
_LINE = r"(?m)^[ \t]{0,3}"
_GAP = r"\s{0,40}"

# Outside code, these mean a call whatever tool they name.
_MARKUP = (
    r"<(?:\w{1,12}:)?(?:tool|function|api)[_-]?(?:use|calls?|code|request|invocation)"
    r"(?:> ?(?:\r?$|[<{\[]|\w+\()| \w+=)",
    r"<(?:tool|function|invoke|call|execute)(?:_\w+)? (?:name|tool|type)=",
    rf"<(?:use|ask|new|list|read|write|search|run|execute|apply|edit|insert|browser)_\w+>{_GAP}<\w+>",
    r"^<file (?:name|path)=",
    r"(?<![^\n>])(?:<(?:\w{1,12}:)?parameter[= ]|<arg_key>)",
    r"(?<! )</(?:\w{1,12}:|｜DSML｜ ?)?(?:tool_calls?|function_calls|invoke|arg_value)>",
    r"<[|｜](?i:DSML[|｜]|[\w▁]{0,20}(?:tool|call|action|plugin)[\w▁]{0,20}[|｜]?>"
    r"(?! [a-z]+ | ?[,.)，。\u4e00-\u9fff]))",
    r"to=functions\.\w|functions\.\w{1,80}:\d|\bcall:\w{1,80}\{|\bfunctools\[|✿FUNCTION✿|\]<\]minimax",
    r"^[ \t]{0,8}\[(?i:tool[_ ](?:call|use|request)|calling (?:tool|function))[\]:\s]",
)
_ACTION_TAG = r"(?<! )</action>|<action (?:name|tool|type)=|\A`<action>.*</action>`\Z"
_EDIT = r"(?m)^(?:\*\*\* Begin Patch|[<-]{5,9} SEARCH)[ \t\r]*$"
_TOOL_FENCE = r"(?m)^```(?:tool_code|tool_calls?|tool_use|tool|function_call)[ \t\r]*$"
_JSON = (
    rf"""["'](?:name|tool|tool_name|function|recipient_name)["'] ?: ?["']{_NAME}["'],{_GAP}"""
    r"""["'](?:arguments|parameters|params|args|input|tool_input)["'] ?:"""
)
_TAUGHT_FORM = r"""<action>(?! [a-z]+ )|\{\s*["']action["'] ?:.{0,99}\s*["'](?:params|arguments|action_input)["']"""
_THOUGHT = r"(?:Thought[:：].*\s*)?"

# These mean a call if they name a tool.
_LIST = rf"\[{_GAP}{_NAME}\((?P<key>\w+)="
_BRACKETS = (
    rf"""{_LINE}\[?{_NAME}[(（](?:{_GAP}(?P<key>[\w-]+) ?=)?(?:.*[)）,("'][\];]?|)[ \t\r]*$"""
)
_NO_BRACKETS = rf"""{_LINE}{_NAME}(?::?{_GAP}\{{{_GAP}["']| )(?P<key>\w+)(?:["']:|=["'])"""
_TAG = rf"{_LINE}<{_NAME}(?: (?P<key>\w+)=|>{_GAP}<\w)"
_LABEL = (
    rf"{_LINE}(?i:\**(?:action|tool|tool[_ ]name|tool[_ ]call|function|name)\**[:：]\**) ?{_NAME}(?:[(（]|{_GAP}"
    r"(?i:\**(?:action input|tool input|input|arguments|args|parameters|params))\**[:：]|(?<=[A-Z]{3})\s)"
)
_LAST_WORDS = rf"(?:[:：] ?`?|\A`){_NAME}\((?P<key>\w+)=.*\)`?\Z"
_LAST_TAG = rf"{_LINE}<{_NAME}>(?s:.*)</(?P=name)>\Z"
_END = 2000  # characters in which a reply's last words are looked for


def looks_like_a_call(text: str, tools: Signatures, native: bool) -> bool:
    """Whether a reply in which no call was read was meant as one. Under `native`, an answer may show much more."""
    plain = outside_code(text)
    if (
        _holds_markup(plain)
        or re.search(_TOOL_FENCE, text)
        or re.match(_THOUGHT + f"(?:{_TAUGHT_FORM})", text)
    ):
        return True
    if re.match(_LIST, text) and text.endswith(")]"):
        return True
    if any(_stands_alone(call, plain) or not native for call in re.finditer(_JSON, plain)):
        return True
    if not native and (
        re.search(_EDIT, text) or re.search(_ACTION_TAG, plain if plain != "…" else text)
    ):
        return True
    if not native and any(
        _is_exact_name(call["name"], tools) for call in re.finditer(_BRACKETS, text)
    ):
        return (
            True  # in code nothing less counts: a project has its own move(a, b) and read(path=…)
        )
    return any(_names_a_tool(match, tools) for match in _candidates(text, plain, native))


def shows_a_broken_call(text: str, after_calls: str, calls: list[Call], tools: Signatures) -> bool:
    """Whether the prose around calls shows that they stood inside another call, or that one more was not read."""
    plain = outside_code(text)
    if _holds_markup(plain) or re.search(rf"\){_GAP}<(?:content|old|new)(?:-\w+)?>", plain):
        return True
    for pattern in (_TAG, _LIST, _JSON, rf"<action>{_NAME}\("):
        if any(_names_a_tool(match, tools) for match in re.finditer(pattern, plain)):
            return True
    unread = {match["name"] for match in re.finditer(_BRACKETS, plain)} - {
        call.name for call in calls
    }
    if any(_is_exact_name(name, tools) for name in unread):
        return True
    tags = {
        "parameter",
        "function",
        "content",
        *(name for call in calls for name in (call.name, *call.args)),
    }
    closed = re.findall(r"</(?:\w{1,12}:|｜DSML｜ ?)?(\w+)>", outside_code(after_calls))
    return any(name in tags or "_" in name or tools.understands(name) for name in closed)


def _holds_markup(plain: str) -> bool:
    return bool(re.search("|".join(_MARKUP), plain, re.MULTILINE) or re.search(_EDIT, plain))


def _stands_alone(call: re.Match[str], plain: str) -> bool:
    """Whether JSON begins its line or ends the reply, and so is not a part of a sentence."""
    before = plain[max(0, call.start() - 300) : call.start()].rpartition("\n")[2]
    return not re.search(r"[^\W\d_]", re.sub(r'"[^"]*"', "", before)) or plain.endswith(("}", "]"))


def _candidates(text: str, plain: str, native: bool) -> Iterator[re.Match[str]]:
    yield from re.finditer(_LIST, plain)
    yield from re.finditer(_LAST_TAG, plain[-_END:])
    if not plain.strip("…\n "):  # the reply is nothing but code
        yield from re.finditer(_JSON, text)
    if not native:
        yield from re.finditer(_LAST_WORDS, text[-_END:])
    first, last = len(re.findall(_THOUGHT, plain[:_END])[0]), plain.rfind("\n\n")
    for pattern in (_BRACKETS, _NO_BRACKETS, _TAG, _LABEL):
        for match in re.finditer(pattern, plain):
            # Under `native`, only a call that begins the reply, or that ends it and has no heading.
            if not native or match.start() == first or (match.start() > last and pattern != _LABEL):
                yield match


def _is_exact_name(name: str, tools: Signatures) -> bool:
    return name.isupper() and tools.knows(name)


def _names_a_tool(match: re.Match[str], tools: Signatures) -> bool:
    name, key = match["name"], match.groupdict().get("key")
    if _is_exact_name(name, tools):
        return True
    return tools.understands(name) and (not key or tools.takes(Call(name), key))
