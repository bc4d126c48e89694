"""Reads a reply with the scanner, against tools that have the real ones' arguments."""

from agent_cli.agent.tool import Tool
from agent_cli.agent.toolbox import Toolbox
from agent_cli.dialects.scanner import Scanner
from agent_cli.extensions.foreign_tools.translator import ForeignCalls


def create_file(path: str, content: str = ""): ...
def edit_file(path: str, old: str, new: str, all: bool = False): ...
def read_file(path: str, start: int = 1): ...
def create_dir(path: str): ...
def move(source: str, destination: str): ...
def calculator(expression: str): ...
def todo(items: list[str]): ...


TOOLS = Toolbox(map(Tool.of, (create_file, edit_file, create_dir, move)))
TOOLS.add([Tool.of(todo, changes=lambda arguments: False)])
TOOLS.add(Tool.of(function, read_only=True) for function in (read_file, calculator))
TOOLS.translator = ForeignCalls(None)


def read(text, sizes=None, native=False):
    scanner, position = Scanner(TOOLS, native=native), 0
    while position < len(text):
        size = sizes() if sizes else len(text)
        scanner.feed(text[position : position + size])
        position += size
    return scanner.finish()


def calls(text, native=False):
    """The calls in a text, which must be the same when it comes a character at a time."""
    whole = read(text, native=native)
    assert read(text, lambda: 1, native) == whole
    return [(use.tool, use.args) for use in map(TOOLS.describe, whole.calls)]
