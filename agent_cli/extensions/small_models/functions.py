"""A cheap edit for small models, which cannot quote a file exactly and write slowly."""

import ast

from ...agent.scope import Scope
from ...core.errors import ToolError
from ...core.outcome import Outcome
from ...tools.files import edit_file, load_text
from ...tools.lost_work import is_first_objection, unseen_lines
from .python_source import parse, with_functions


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
    unseen = "".join(unseen_lines(scope, old, new))
    if unseen and is_first_objection(scope, "unseen", path, unseen):
        raise ToolError(
            "This would drop lines that you have not seen. Keep those that are needed:\n{text}",
            text=unseen,
        )
    return await edit_file(scope, path, old, new)
