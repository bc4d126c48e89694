"""Small test requests, for `doctor` and for the set-up."""

from ..dialects.examples import examples
from ..dialects.formats import Format, prompt
from ..dialects.render import to_messages
from ..dialects.scanner import Scanner
from ..history.entries import User
from ..llm.client import Model
from ..llm.profile import Profile
from ..llm.request import Message, Reply, Request
from ..tools.base import Tool
from ..tools.calculator import calculator
from ..tools.toolbox import Toolbox


async def say_hello(model: Model, profile: Profile) -> Reply:
    request = Request(profile, "", [Message("user", "Reply with the one word: ready")], most_characters=200)
    reply, _scanner = await model.complete(request, lambda: Scanner(Toolbox()))
    return reply


async def follows_protocol(model: Model, profile: Profile) -> bool:
    """Whether the model, when taught the profile's protocol, calls the calculator for a sum."""
    toolbox, taught = Toolbox([Tool.of(calculator)]), Format(profile.protocol)
    shown = examples(profile.window, "CALCULATOR") if profile.small else []
    messages = to_messages([*shown, User("Calculate 1234 * 567.")], profile)
    system = f"{prompt('role')}\n\n{taught.instructions(toolbox.all)}"
    request = Request(
        profile, system, messages, taught.schemas(toolbox.all), most_characters=500 if profile.small else 20_000
    )
    reply, scanner = await model.complete(request, lambda: Scanner(toolbox))
    return any(map(toolbox.fits, scanner.finish().calls)) or any(toolbox.knows(call.name) for call in reply.calls)
