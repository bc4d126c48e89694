"""Small test requests, for `doctor` and for the set-up."""

from ..agent.tool import Tool
from ..agent.toolbox import Toolbox
from ..conversation.entries import Assistant, Call, Entry, Observation, User
from ..dialects import Format, Scanner, prompt, to_messages
from ..models import Message, Model, Profile, Reply, Request

# A small model needs to be shown the form once.
_EXAMPLE: list[Entry] = [
    User("How many hours have 9 days?"),
    Assistant("", [Call("CALCULATOR", {"expression": "9 * 24"}, id="eg0000001")], native=True),
    Observation("eg0000001", "CALCULATOR", True, "216"),
    Assistant("", answer="216"),
]
_SCHEMA = {
    "type": "object",
    "properties": {"expression": {"type": "string"}},
    "required": ["expression"],
}


async def say_hello(model: Model, profile: Profile) -> Reply:
    messages = [Message("user", "Reply with the one word: ready")]
    request = Request(profile, "", messages, most_characters=200)
    reply, _scanner = await model.complete(request, lambda: Scanner(Toolbox()))
    return reply


async def follows_protocol(model: Model, profile: Profile) -> bool:
    """Whether the model, when taught the profile's protocol, calls a tool for a sum."""
    toolbox = Toolbox([Tool("CALCULATOR", "Exact arithmetic.", _SCHEMA, str)])
    taught = Format(profile.protocol)
    entries = [*(_EXAMPLE if profile.small else []), User("Calculate 1234 * 567.")]
    request = Request(
        profile,
        f"{prompt('role')}\n\n{taught.instructions(toolbox.all)}",
        to_messages(entries, profile),
        taught.schemas(toolbox.all),
        most_characters=500 if profile.small else 20_000,
    )
    reply, scanner = await model.complete(request, lambda: Scanner(toolbox))
    wrote_a_call = any(map(toolbox.fits, scanner.finish().calls))
    return wrote_a_call or any(toolbox.knows(call.name) for call in reply.calls)
