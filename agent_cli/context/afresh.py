"""Hiding a faulty function's body from a small model in a later attempt. What it sees, it copies."""

import ast
import re

from ..core.events import Notice
from ..core.i18n import _
from ..dialects.formats import attached
from ..history.entries import User
from ..tools.functions import LEFT_OUT
from ..tools.python_source import Function, parse, without_body
from ..tools.scope import Scope

SIGHTED_EVERY = 3
MOST_LINES = 30  # a longer body holds more than its docstring tells
_ASKS_FOR_A_FIX = re.compile(r"\b(?:fix|repair|debug)\b|\bmake\b.{0,80}\bpass\b|修复|修正|修好|改正", re.IGNORECASE)
_QUESTION = re.compile(r"^\W*(?:how|what|why|which|where|did|does|is|explain)\b|怎么|如何|为什么|解释", re.IGNORECASE)


def asks_for_a_fix(request: User) -> bool:
    words = request.text[:4000]
    return bool(_ASKS_FOR_A_FIX.search(words)) and not (_QUESTION.search(words) or request.planning)


def names_in(text: str) -> set[str]:
    """The words that are not part of a file's name."""
    return set(re.findall(r"\w+(?!\w|\.\w)", text[:4000], re.ASCII))


def shown_afresh(scope: Scope, request: User, path: str, text: str) -> str | None:
    """The file without the body of the one function that the request or its failing check names, if that is due."""
    is_due = scope.attempt % SIGHTED_EVERY != 1 and request.context and asks_for_a_fix(request)
    if not (is_due and path.endswith(".py") and "test" not in path and scope.toolbox.knows("WRITE_FUNCTION")):
        return None
    try:
        functions = [node for node in parse(text).body if isinstance(node, Function)]
    except (SyntaxError, ValueError):
        return None
    named = [one for one in functions if one.name in names_in(request.text)]
    named = named or [one for one in functions if one.name in names_in(request.context)]
    if len(named) != 1 or not ast.get_docstring(function := named[0]):
        return None
    if not 0 < (function.end_lineno or 0) - (function.body[0].end_lineno or 0) <= MOST_LINES:
        return None
    scope.emit(Notice(_("The model writes {name} anew from its docstring, without the old code.", name=function.name)))
    return f"{attached(path, without_body(text, function.name))}\n{LEFT_OUT.format(name=function.name)}"
