"""From a reply, with its text and its native calls, to one entry of the conversation."""

from ..conversation.conversation import Conversation
from ..conversation.entries import Assistant, Call, new_call_id
from ..core.text import SplitCharacters, clip, tokens
from ..dialects import (
    ACTION_IN_REASONING,
    MENTIONS_CALL,
    Format,
    Malformed,
    Parsed,
    answer_of,
    is_answer,
    literals,
)
from ..models import NativeCall, Profile, Reply
from .tool import Arguments
from .toolbox import Toolbox

_CUT_OFF = (
    "Your reply was cut off at the output limit, so nothing was run. "
    "Send less at a time: write a long file in parts."
)


def entry_for(
    reply: Reply, parsed: Parsed, profile: Profile, toolbox: Toolbox, conversation: Conversation
) -> Assistant:
    """Also brings `parsed`, which was read from the text alone, in line with the whole reply."""
    entry = Assistant(parsed.text, sender=profile.identity)
    if profile.keeps_reasoning and reply.echo and reply.finish != "length":
        entry.echo = reply.echo
        entry.seal = reply.seal
        entry.echo_tokens = _reasoning_tokens(reply, parsed)
    native = [_as_call(call) for call in reply.calls]
    if reply.finish == "length":
        entry.text = clip(parsed.text, 200)
        parsed.calls, parsed.answer, parsed.problem = [], None, _CUT_OFF
    elif native and parsed.calls:
        _add_as_text(entry, parsed, native, Format(profile.protocol), toolbox)
    elif len(native) == 1 and is_answer(native[0].name):  # as Cline's attempt_completion
        entry.text = parsed.answer = answer_of(native[0])
        entry.echo = {}
        parsed.problem = ""
    elif native:
        entry.native = True
        entry.text = parsed.text if parsed.answer is None else parsed.prose
        parsed.calls, parsed.answer, parsed.problem = native, None, ""
    elif not parsed.text and not parsed.problem and MENTIONS_CALL.search(reply.reasoning):
        parsed.problem = ACTION_IN_REASONING
    _give_unique_ids(parsed.calls, conversation)
    entry.calls = parsed.calls
    entry.answer = parsed.answer
    return entry


def _add_as_text(
    entry: Assistant, parsed: Parsed, native: list[Call], taught: Format, toolbox: Toolbox
) -> None:
    """For a reply with both kinds of call: history must hold each call in one form only."""

    def meaning(call: Call) -> tuple[str, Arguments]:
        use = toolbox.describe(call)
        return use.tool, use.args

    written = [meaning(call) for call in parsed.calls]
    extra = [call for call in native if meaning(call) not in written]
    entry.text = "\n".join([entry.text, *map(taught.call, extra)])
    parsed.calls += extra


def _give_unique_ids(calls: list[Call], conversation: Conversation) -> None:
    replies = [entry for entry in conversation.entries if isinstance(entry, Assistant)]
    used = {call.id for reply in replies for call in reply.calls}
    for call in calls:
        if not call.id or call.id in used:
            call.id = new_call_id()
        used.add(call.id)


def _reasoning_tokens(reply: Reply, parsed: Parsed) -> int:
    """Reasoning that is encrypted, or shown as a summary, is told by what else the reply took."""
    readable = tokens(reply.reasoning)
    if not (reply.usage and reply.signed):
        return readable
    arguments = "".join(part for call in reply.calls for part in call.arguments)
    return max(readable, reply.usage.output_tokens - tokens(parsed.text + arguments))


def _as_call(native: NativeCall) -> Call:
    call = Call(native.name, id=native.id, echo=native.echo)
    text = "".join(map(SplitCharacters().join, native.arguments)).strip()
    try:
        arguments = literals.parse(text or "{}")
        if isinstance(arguments, str) and arguments.startswith("{"):  # some models encode twice
            arguments = literals.parse(arguments)
        if arguments is not None and not isinstance(arguments, dict):
            raise Malformed("They must be an object.")
        call.args = arguments or {}
    except Malformed as error:
        call.error = str(error)
    return call
