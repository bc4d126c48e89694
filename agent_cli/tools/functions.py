"""A cheap edit for small models, which cannot quote a file exactly and write slowly."""

import ast
import re

from ..core.errors import ToolError
from ..core.outcome import Outcome
from ..history.entries import User
from .doubts import is_first_doubt, unseen_lines
from .files import edit_file, load_text
from .python_source import parse, with_functions, without_body
from .scope import Scope

LEFT_OUT = "[Write {name} anew, from its docstring.]"
LEFT_OUT_NAME = re.compile(r"^\[Write (\w+) anew, from its docstring\.\]$", re.MULTILINE)


async def write_function(scope: Scope, path: str, content: str) -> Outcome:
    """Add a Python function, or replace the one of its name. Its docstring stays."""
    real, file = load_text(scope, path)
    old = file.text.replace("\r\n", "\n")
    if real.suffix not in (".py", ".pyi", ".pyw") or "\r" in old:
        raise ToolError("{path} cannot be read as Python. Use EDIT_FILE.", path=path)
    try:
        before = ast.dump(parse(old))
    except (SyntaxError, ValueError):
        raise ToolError("{path} cannot be read as Python. Use EDIT_FILE.", path=path) from None
    new = with_functions(old, content.replace("\r\n", "\n").replace("\r", "\n"))
    if ast.dump(parse(new)) == before:
        raise ToolError("This is the same code as in the file, so nothing would change.")
    contexts = [entry.context for entry in scope.conversation.entries if isinstance(entry, User)]
    left_out = LEFT_OUT_NAME.search("".join(contexts[-1:]))
    to_know = without_body(old, left_out[1]) if left_out else old
    if (unseen := "".join(unseen_lines(scope, to_know, new))) and is_first_doubt(scope, "unseen", path, unseen):
        raise ToolError(
            "This would drop lines that you have not seen. Keep those that are needed:\n{text}", text=unseen
        )
    return await edit_file(scope, path, old, new)
