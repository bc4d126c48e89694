"""Changes that are sent back because they would probably lose something."""

import contextlib
import itertools
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..agent.scope import Scope
from ..conversation.in_view import lines_in_view
from ..core.encoding import decode
from ..core.errors import ToolError
from ..core.text import split_lines
from ..core.threads import in_thread
from ..workspace import MAX_CHARACTERS, Finder, Source, language_of, read_bytes

MOST_LINES_REPLACED_UNSEEN = 20
MOST_FILES_PARSED = 30


@dataclass
class _Raised:
    objections: set[int] = field(default_factory=set)


def is_first_objection(scope: Scope, *subject: str) -> bool:
    """Whether this is sent back for the first time. A second, equal call is let through."""
    raised = scope.state(_Raised).objections
    is_new = hash(subject) not in raised
    raised.add(hash(subject))
    return is_new


def unseen_lines(scope: Scope, old: str, new: str) -> list[str]:
    """The lines that a change drops and that the model does not have before it."""
    kept = {line.strip() for line in new.split("\n")}
    known = lines_in_view(scope.conversation.entries) | kept | {""}
    mask = scope.mask
    return [
        line
        for line in split_lines(old)
        if line.strip() not in known and mask(line).strip() not in known
    ]


def object_to_lost_lines(scope: Scope, old: str, new: str) -> None:
    count = len(set(unseen_lines(scope, old, new)))
    if count > MOST_LINES_REPLACED_UNSEEN:
        raise ToolError(
            "This would drop {count} lines that you have not seen. Read the file first.",
            count=count,
        )


async def object_to_dropped_definitions(scope: Scope, real: Path, old: str, new: str) -> None:
    """Asks once about each function or type that a rewrite removes while code still names it."""
    path = scope.workspace.relative(real)
    if not language_of(path):
        return
    uses = await in_thread(lambda: _uses_of_dropped(scope, real, old, new))
    fresh = [
        f"{name} ({place})"
        for name, place in uses.items()
        if is_first_objection(scope, "use", path, name)
    ]
    if fresh:
        raise ToolError(
            "This would drop what is still in use: {names}. Keep it, "
            "or send this again if you mean it.",
            names=", ".join(fresh[:10]),
        )


def _uses_of_dropped(scope: Scope, real: Path, old: str, new: str) -> dict[str, str]:
    """A place that uses each dropped name."""
    path = scope.workspace.relative(real)
    source = Source(path, new)
    old_lines = old.split("\n")
    new_lines = {line.strip() for line in new.split("\n")}
    # A definition whose first line is still there may only be hidden by a syntax error, which is
    # reported as such.
    gone = (
        one
        for one in Source(path, old).definitions()
        if old_lines[one.line - 1].strip() not in new_lines
    )
    dropped = {one.name for one in gone} - _defined(source)
    if not dropped or len(new) > MAX_CHARACTERS:
        return {}
    dropped -= source.bound_names()
    if not dropped:
        return {}
    uses = {name: f"{path}:{line}" for name, line in source.uses(dropped).items()}
    for other, text in itertools.islice(_possible_users(scope, real, dropped), MOST_FILES_PARSED):
        source = Source(other, text)
        for name, line in source.uses(dropped - _defined(source)).items():
            uses.setdefault(name, f"{other}:{line}")
    return uses


def _defined(source: Source) -> set[str]:
    return {definition.name for definition in source.definitions()}


def _possible_users(scope: Scope, real: Path, names: set[str]) -> Iterator[tuple[str, str]]:
    """Other files that hold one of the names and may reach this file.

    Such a file names this one or its folder, or lies beside it.
    """
    import regex

    path = scope.workspace.relative(real)
    workspace = scope.workspace
    pattern = regex.compile("|".join(rf"\b{regex.escape(name)}\b" for name in sorted(names)[:50]))
    finder = Finder(workspace, workspace.part(real).root, seconds=3)
    needs_import = language_of(path).endswith(("python", "javascript"))

    def is_same_language(name: str) -> bool:
        return language_of(name) == language_of(path)

    with contextlib.suppress(TimeoutError, OSError):
        for hit in finder.lines(pattern, is_same_language, first_only=True):
            file = workspace.root / hit.path
            if hit.path == path or file.stat().st_size > MAX_CHARACTERS:
                continue
            text = decode(read_bytes(file)).text
            is_neighbour = posixpath.dirname(hit.path) == posixpath.dirname(path)
            names_the_folder = real.parent != workspace.root and real.parent.name in text
            if (is_neighbour and not needs_import) or real.stem in text or names_the_folder:
                yield hit.path, text
