"""The built-in model: `local/NAME` runs in this process, with llama.cpp."""

from ...agent.command import deferred
from ...declarations import Declarations


def declare(app: Declarations) -> None:
    app.engine("local", deferred(__name__, ".engine:start_engine"))
