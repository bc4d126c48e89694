"""Help for a small model, which guesses at a file before it reads one, and then rereads it."""

import contextlib
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...agent.scope import Scope
from ...agent.tool import Arguments, Tool
from ...conversation.entries import Call, User
from ...core.encoding import decode
from ...core.errors import ToolError
from ...core.outcome import Outcome
from ...dialects import attached
from ...workspace import Ignore, Workspace
from .excerpts import Clues, read_what_matters
from .switches import gets_examples

MAX_CALLS = 3
SHORT_BYTES = 4000
# Of long files together. However wide its window is, a model on a CPU reads slowly.
MAX_TOKENS = 2000
MAX_CHOICES = 60
# `src/app.py`, but not `@src/app.py`.
_FILE_NAME = re.compile(r"(?<![\w./@-])[\w./-]*\.\w+", re.ASCII)
# A word that is written as code: `max_steps`, `TIMEOUT` or `maxSteps`.
_IDENTIFIER = re.compile(
    r"(?<![\w./@-])(?:[A-Za-z]\w*_\w+|[A-Z]{4,}|[a-z]+[A-Z]\w+)(?![\w/]|\.\w)", re.ASCII
)


@dataclass(frozen=True)
class _Shown:
    """A file that the model has before it in whole, since a turn's request."""

    turn: str
    path: str


async def prefetch(
    scope: Scope, request: User, failure: str = "", failing_tests: Iterable[str] = ()
) -> str:
    """Shows a small model what its request is about. `failure` is a failed check's output."""
    if not (request.turn and gets_examples(scope)):
        return ""
    calls = _likely_calls(request.text, scope, failing_tests)
    long_reads = [call for call in calls if _is_long_read(call, scope.workspace)]
    parts = []
    for call in calls:
        tool = scope.toolbox.get(call.name)
        if tool is None:
            continue
        path = call.args.get("path", "")
        room = scope.room if path else scope.room // 4
        if call in long_reads:
            room = min(room, MAX_TOKENS) // len(long_reads)
            tool = replace(tool, function=partial(read_what_matters, Clues(request.text, failure)))
        outcome = await replace(scope, room=room).run(tool, call.args)
        if outcome.ok and not outcome.empty:
            parts.append(attached(path, outcome.text))
    return "\n".join(parts)


def note_what_was_shown(scope: Scope, tool: Tool, arguments: Arguments, outcome: Outcome) -> None:
    told = scope.conversation.told
    if tool.kind == "execute":  # it may have changed any file
        told -= {mark for mark in told if isinstance(mark, _Shown)}
    elif tool.kind == "read" and scope.for_model and not outcome.partial:
        told.add(_Shown(scope.turn.id, str(arguments.get("path"))))


def _likely_calls(text: str, scope: Scope, failing_tests: Iterable[str]) -> list[Call]:
    """Reads of the files that a request names without an @, or a search for its identifiers.

    A first request that names no file is about the whole project, which is read if it is tiny.
    """
    named = _FILE_NAME.findall(text[:4000])
    identifiers = _IDENTIFIER.findall(text[:4000])[:MAX_CALLS]
    # The check's failure is shown anyway, and says more than its source in fewer words.
    check = scope.settings["check"].split() if "check" in scope.settings.declared else []
    check += [name for test in failing_tests for name in _FILE_NAME.findall(test)]
    beside_the_check = [name for name in named if name not in check]
    if not (beside_the_check or "@" in text or scope.conversation.requests):
        beside_the_check = [name for name in _tiny_project(scope.workspace) if name not in check]
    found = _reads(beside_the_check, scope.workspace) or _reads(named, scope.workspace)
    if found or not identifiers:
        return found
    return [Call("SEARCH_TEXT", {"pattern": "|".join(identifiers)})]


def _project_files(workspace: Workspace, most: int) -> list[str]:
    """The first files that a search would look in: none that is ignored or secret."""
    ignore = Ignore(workspace)
    kept = (
        path
        for path in ignore.walk()
        if not ignore.ignores(path, is_folder=False) and not workspace.is_secret(path)
    )
    return list(itertools.islice(kept, most))


def _named_files(text: str, workspace: Workspace) -> list[str]:
    found = []
    for name in _FILE_NAME.findall(text[:4000]):
        with contextlib.suppress(ToolError, OSError):
            if workspace.resolve(name, "read").is_file():
                found.append(name)
    return found


def _tiny_project(workspace: Workspace) -> list[str]:
    """The short files of code, if there are only a few files."""
    files = _project_files(workspace, MAX_CALLS + 2)
    code = [path for path in files if not path.endswith((".md", ".txt"))]
    if max(len(code), len(files) - 1) > MAX_CALLS:
        return []
    return sorted(path for path in code if not _is_long(path, workspace))


def _is_long(name: str, workspace: Workspace) -> bool:
    with contextlib.suppress(ToolError, OSError):
        return workspace.resolve(name, "read").stat().st_size > SHORT_BYTES
    return False


def _is_long_read(call: Call, workspace: Workspace) -> bool:
    return call.name == "READ_FILE" and _is_long(call.args["path"], workspace)


def _reads(names: list[str], workspace: Workspace) -> list[Call]:
    calls: dict[Path, Call] = {}
    for word in names:
        with contextlib.suppress(ToolError, OSError):
            path = workspace.resolve(word, "read")
            if path.is_file():
                with path.open("rb") as file:
                    start = file.read(SHORT_BYTES)
                if start.startswith(b"SQLite format 3"):
                    calls[path] = Call("QUERY_DB", {"path": word, "sql": "schema"})
                elif not decode(start).binary:
                    calls[path] = Call("READ_FILE", {"path": word})
    return list(calls.values())[:MAX_CALLS]


def unread_files(scope: Scope, request: User) -> list[str] | None:
    """The files that this turn has not read yet. None if there are too many to list."""
    files = _project_files(scope.workspace, MAX_CHOICES + 1)
    if len(files) > MAX_CHOICES:
        return None
    files += _named_files(request.text, scope.workspace)  # the user may ask for an ignored file
    told = scope.conversation.told
    return [path for path in dict.fromkeys(files) if _Shown(request.turn, path) not in told]
