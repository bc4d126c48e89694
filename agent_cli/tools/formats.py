"""The points at which an extension teaches the file tools a format, or has a say in an edit."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..agent.registry import Point
from ..agent.scope import Scope
from ..core.errors import ToolError
from ..core.outcome import Outcome


@dataclass(frozen=True)
class Window:
    """The part of a text to show, and how."""

    start: int = 1
    lines: int | None = None
    column: int = 0
    numbered: bool = False


@dataclass(frozen=True)
class BinaryFile:
    name: str
    start: bytes  # all of it, unless it is too large to read
    size: int


@dataclass(frozen=True)
class BinaryFormat:
    """Files that are known by their first bytes, and that no edit can change."""

    signature: bytes
    show: Callable[[Scope, BinaryFile, Window], Outcome]
    refuse_edit: Callable[[str], ToolError]


class TextView(Protocol):
    """Text files that the model reads and edits in another form than the stored one."""

    hint: str  # on how to edit that form

    def fits(self, name: str) -> bool: ...

    def view(self, stored: str, for_editing: bool = False) -> str | None:
        """None if the text cannot be read in this format."""

    def is_view(self, text: str) -> bool: ...

    def store(self, stored: str, view: str) -> str:
        """The stored text, changed to agree with a view."""

    def edit(self, stored: str, old: str, new: str, every: bool) -> str: ...

    def refuse_breakage(self, before: str, after: str) -> None: ...


@dataclass(frozen=True)
class Rewrite:
    """A change that the model is about to make to a file."""

    path: Path
    old: str
    new: str
    is_whole: bool  # the model sent the whole file, not an edit


BINARY_FORMATS = Point[BinaryFormat]()
TEXT_VIEWS = Point[TextView]()
REWRITE_CHECKS = Point[Callable[[Scope, Rewrite], Awaitable[None]]]()  # raise to send it back


def binary_format_of(scope: Scope, start: bytes) -> BinaryFormat | None:
    fitting = (one for one in scope.registry[BINARY_FORMATS] if start.startswith(one.signature))
    return next(fitting, None)


def view_for(scope: Scope, name: str) -> TextView | None:
    return next((view for view in scope.registry[TEXT_VIEWS] if view.fits(name)), None)
