"""Small test requests, for `doctor` and for the set-up."""

from ..budget import Budget
from ..context.render import to_messages
from ..messages import Entry, User
from ..model.client import Model, Request
from ..model.reply import Reply
from ..protocol.examples import examples
from ..protocol.formats import Format, prompt
from ..protocol.scanner import Scanner
from ..tools.base import Tool
from ..tools.calculator import calculator
from ..tools.toolbox import Toolbox


async def say_hello(model: Model) -> Reply:
    request = Request([{"role": "user", "content": "Reply with the one word: ready"}], most_characters=200)
    reply, _scanner = await model.complete(request, lambda: Scanner(Toolbox(Budget())))
    return reply


async def follows_protocol(model: Model, protocol: str) -> bool:
    """Whether the model, when taught this protocol, calls the calculator for a sum."""
    toolbox, taught = Toolbox(Budget()), Format(protocol)
    toolbox.add([Tool.of(calculator)])

    entries: list[Entry] = [
        *(examples(Budget().window, "CALCULATOR") if model.endpoint.small else []),
        User("Calculate 1234 * 567."),
    ]
    system = f"{prompt('role')}\n\n{taught.instructions(toolbox.all)}"
    messages = to_messages(system, entries, taught, model.identity, model.endpoint.provider.name)
    reply, scanner = await model.complete(
        Request(messages, taught.schemas(toolbox.all), most_characters=500 if model.endpoint.small else 20_000),
        lambda: Scanner(toolbox),
    )
    return any(map(toolbox.fits, scanner.finish().calls)) or any(toolbox.knows(call.name) for call in reply.calls)
