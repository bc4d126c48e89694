"""Help for a small model, which guesses at a file before it reads one, and then reads the same one again and again."""

import contextlib
import itertools
import re
from dataclasses import replace
from pathlib import Path

from ..core.errors import ToolError
from ..dialects.formats import attached
from ..history.entries import Assistant, Call, Entry, Observation, User
from ..tools.scope import Scope
from ..tools.search import NO_LINE
from ..workspace.gate import Workspace
from ..workspace.ignore import Ignore

MAX_CALLS, MAX_BYTES, MAX_CHOICES = 3, 4000, 60
_FILE_NAME = re.compile(r"(?<![\w./@-])[\w./-]*\.\w+", re.ASCII)
_IDENTIFIER = re.compile(r"(?<![\w./@-])(?:[A-Za-z]\w*_\w+|[A-Z]{4,}|[a-z]+[A-Z]\w+)(?![\w/]|\.\w)", re.ASCII)


async def prefetch(scope: Scope, request: User) -> str:
    """Shows a small model what its request is about."""
    parts = []
    for call in _likely_calls(request.text, scope.workspace) if scope.profile.examples else ():
        path = call.args.get("path", "")
        limited = scope if path else replace(scope, room=scope.room // 4)
        outcome = await limited.run(scope.toolbox.find(call.name), call.args)
        if outcome.ok and outcome.text != NO_LINE:
            parts.append(attached(path, outcome.text))
    return "\n".join(parts)


def _likely_calls(text: str, workspace: Workspace) -> list[Call]:
    """Reads of the small files that a request names without an @; failing that, a search for its identifiers."""
    calls: dict[Path, Call] = {}
    for word in _FILE_NAME.findall(text[:4000]):
        with contextlib.suppress(ToolError, OSError):
            if (path := workspace.resolve(word, "read")).is_file():
                with path.open("rb") as file:
                    start = file.read(MAX_BYTES + 1)
                if start.startswith(b"SQLite format 3"):
                    calls[path] = Call("QUERY_DB", {"path": word, "sql": "schema"})
                elif len(start) <= MAX_BYTES and b"\0" not in start:
                    calls[path] = Call("READ_FILE", {"path": word})
    found = list(calls.values())[:MAX_CALLS]
    if not found and (names := _IDENTIFIER.findall(text[:4000])[:MAX_CALLS]):
        found = [Call("SEARCH_TEXT", {"pattern": "|".join(names)})]
    return found


def unread_files(workspace: Workspace, entries: list[Entry]) -> list[str] | None:
    """What is worth reading next: not what this turn has read already. None if there are too many to list."""
    files = list(itertools.islice(Ignore(workspace).walk(), MAX_CHOICES + 1))
    if len(files) > MAX_CHOICES:
        return None
    shown: set[str] = set()
    calls: dict[str, Call] = {}
    for entry in entries:
        if isinstance(entry, User) and entry.turn:
            shown = set()
        elif isinstance(entry, Assistant):
            calls = {call.id: call for call in entry.calls}
        elif isinstance(entry, Observation) and (call := calls.get(entry.call_id)):
            if call.name != "READ_FILE":
                shown = set() if entry.ok and call.name == "RUN_COMMAND" else shown
            elif "start=" not in entry.output and "characters left out" not in entry.output:
                shown.add(str(call.args.get("path")))
    return [path for path in files if path not in shown]
