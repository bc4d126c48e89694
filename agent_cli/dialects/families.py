"""The syntax that each family of models is trained on, which a server may leave in a reply's text.

To add a family, add an entry to `FAMILIES`. Each piece is a regex that needs at most
`cursor.LOOKAHEAD` characters of one line, and begins with one of `<[]◁` or at the start of the
line.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ..conversation.entries import Call
from . import literals, tagged
from .calls import NAME, Signatures, with_input
from .cursor import Cursor, Malformed, Reader
from .tagged import MINIMAX, PREFIX

Body = Callable[[Cursor, Signatures, str], Reader[Call]]


@dataclass(frozen=True)
class SyntaxPiece:
    opens: str


@dataclass(frozen=True)
class Reasoning(SyntaxPiece):
    """Nothing inside runs."""

    closes: str
    may_be_open: bool = True  # the chat template may have supplied the opening


@dataclass(frozen=True)
class Section(SyntaxPiece):
    """Holds nothing but calls: in any family's `Form`, as JSON, or as a name and its arguments."""

    closes: str = ""


@dataclass(frozen=True)
class Form(SyntaxPiece):
    """One call: the opening, the tool's name, what follows the name, and the body."""

    after_name: str
    body: Body
    stands_alone: bool = True  # it is read outside a section too

    def read(self, cursor: Cursor, tools: Signatures) -> Reader[Call]:
        yield from cursor.spaces()
        name = yield from cursor.accept(NAME)
        if not name or not (yield from cursor.accept(self.after_name)):
            raise Malformed("A call must start with the name of a tool.")
        return (yield from self.body(cursor, tools, name[0].removeprefix("functions.")))


class Noise(SyntaxPiece):
    """A token that means nothing to the reader."""


class Final(SyntaxPiece):
    """The prose that follows is the answer."""


def json_body(closes: str, filler: str = "(?!)") -> Body:
    """Reads arguments that are one object, with `filler` around it.

    The closing token may be missing at the end of the reply.
    """

    def skip_filler(cursor: Cursor) -> Reader[None]:
        yield from cursor.spaces()
        while (yield from cursor.accept(filler)):
            yield from cursor.spaces()

    def read(cursor: Cursor, tools: Signatures, name: str) -> Reader[Call]:
        yield from skip_filler(cursor)
        if (yield from cursor.accept(closes)):
            return Call(name)
        if not (yield from cursor.peek(r'"?\{')):
            raise Malformed("The arguments must be a JSON object.")
        call = with_input(name, (yield from literals.literal(cursor, json=True)))
        yield from skip_filler(cursor)
        if not (yield from cursor.accept(closes)) and not cursor.at_end():
            raise Malformed("The call is not closed.")
        return call

    return read


def _token(name: str) -> str:
    """`<|name|>`, also as DeepSeek spells it: `<｜two▁words｜>`."""
    return rf"<[|｜](?:{name.replace('_', '[_▁]')})[|｜]>"


_QUOTE = "[\"']?"
_CHANNEL = _token("channel")
_MESSAGE = _token("message")
_ASSISTANT = _token("start") + "assistant"

FAMILIES: dict[str, list[SyntaxPiece]] = {
    "Qwen, GLM, Seed-OSS, MiniMax, Claude": [
        Reasoning("(?i:<think(?:ing)?>)", "(?i:</think(?:ing)?>)"),
        Section(
            f"<{PREFIX}(?:tool_calls?|function_calls)>",
            f"</{PREFIX}(?:tool_calls?|function_calls)>",
        ),
        Form("<function=", ">", tagged.function),
        Form(f"<{PREFIX}invoke name={_QUOTE}", _QUOTE + " ?>", tagged.function),
        Noise(_token("im_end|endoftext")),
    ],
    "DeepSeek": [
        Section(_token("tool_calls_begin"), _token("tool_calls_end")),
        Section(r"<｜DSML｜(?: calls|tool\w{0,6})>", "</｜DSML｜ calls>"),
        Form(
            "<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?",
            "",
            json_body(_token("tool_call_end"), filler=_token("tool_sep") + "|```(?:json)?"),
        ),
        Noise(_token("end_of_sentence")),
    ],
    "Kimi": [
        Reasoning("◁think▷", "◁/think▷"),
        Section(_token("tool_calls?_section_begin"), _token("tool_calls?_section_end")),
        Form(
            r"<\|tool_call_begin\|>",
            r"(?::\d+)?\s*" + _token("tool_call_argument_begin"),
            json_body(_token("tool_call_end")),
        ),
    ],
    "gpt-oss": [
        Reasoning(f"{_CHANNEL}analysis", _token("end"), may_be_open=False),
        Form(
            rf"(?:{_CHANNEL}commentary|{_ASSISTANT}) to=|^ ?to=(?=functions\.)",
            "",
            json_body(
                _token("call|end"),
                filler=f"{_CHANNEL}commentary|{_token('constrain')}|json|code|{_MESSAGE}",
            ),
        ),
        Final(f"{_CHANNEL}final(?: ?{_token('constrain')} ?\\w{{1,12}})?{_MESSAGE}"),
        Noise(f"{_ASSISTANT}|{_CHANNEL}commentary{_MESSAGE}|{_token('end|return')}"),
    ],
    "Gemma": [
        Reasoning(r"<\|channel>(?:thought)?", r"<channel\|>"),
        Form(r"<\|tool_call>(?:call)?:?", "", json_body(r"<tool_call\|>")),
        Form("<start_function_call>(?:call:)?", "", json_body("<end_function_call>")),
        Noise(r"<turn\|>|<end_of_turn>"),
    ],
    "Llama": [
        Section(_token("python_tag")),
        Section(_token("python_start"), _token("python_end")),
        Noise(_token("eom_id|eot_id|eom|eot")),
    ],
    "Mistral": [Reasoning(r"\[THINK\]", r"\[/THINK\]"), Section(r"\[TOOL_CALLS\]")],
    "Doubao, Seed-OSS": [
        Reasoning("<seed:think>", "</seed:think>"),
        Reasoning(r"<think_\w{1,64}>", r"</think_\w{1,64}>"),
        Section(_token("FunctionCallBegin"), _token("FunctionCallEnd")),
        Form(f"<function name={_QUOTE}", _QUOTE + ">", tagged.function),
    ],
    "MiniMax M3": [
        Reasoning("<mm:think>", "</mm:think>"),
        Section(f"{MINIMAX}<tool_call>", f"{MINIMAX}</tool_call>"),
        Form(
            f"{MINIMAX}<invoke name={_QUOTE}", _QUOTE + ">", tagged.minimax_tree, stands_alone=False
        ),
    ],
}
