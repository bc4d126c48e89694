"""Reading files and listing folders, within the budget."""

import io
import itertools
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from ..core.encoding import decode
from ..core.errors import ToolError
from ..core.i18n import _
from ..core.images import image_url
from ..core.outcome import Outcome
from ..core.text import head, nearest, take, tokens
from ..core.threads import stop_if_abandoned
from ..history.read_tracker import WHOLE
from ..workspace.gate import Workspace
from ..workspace.ignore import Ignore
from ..workspace.undo.states import MAX_FILE_BYTES
from .scope import Scope

READ_SECONDS = 10


def missing(workspace: Workspace, path: Path) -> ToolError:
    relative = workspace.relative(path)
    for count, other in enumerate(Ignore(workspace).walk()):
        if other.rpartition("/")[2] == path.name:
            return ToolError("{path} does not exist. Did you mean {other}?", path=relative, other=other)
        if count > 2000:
            break
    if path.parent.is_dir() and (close := nearest(path.name, os.listdir(path.parent)[:500])):
        return ToolError(
            "{path} does not exist. Did you mean {other}?", path=relative, other=workspace.relative(path.parent / close)
        )
    return ToolError("{path} does not exist.", path=relative)


def require_file(workspace: Workspace, path: Path) -> int:
    """The size of a regular file. Opening anything but a regular file could block for ever."""
    if not path.exists():
        raise missing(workspace, path)
    info = path.stat()
    if stat.S_ISDIR(info.st_mode):
        raise ToolError("{path} is a folder, not a file.", path=workspace.relative(path))
    if not stat.S_ISREG(info.st_mode):
        raise ToolError("{path} is not a regular file.", path=workspace.relative(path))
    return info.st_size


def read_file(scope: Scope, path: str, start: int = 1, lines: int | None = None, *, column: int = 0) -> Outcome:
    """Show a text file or a picture."""
    real = scope.workspace.resolve(path, "read")
    size, relative = require_file(scope.workspace, real), scope.workspace.relative(real)
    if lines is not None and lines < 1:
        raise ToolError("lines must be at least 1.")
    with real.open("rb") as file:
        sample = file.read(MAX_FILE_BYTES)
        if url := image_url(sample, relative):
            return Outcome(f"The picture {relative} is attached.", summary=_("picture"), images=[url])
        decoded = decode(sample)
        if decoded.binary:
            hint = " It is a SQLite database: use QUERY_DB." if sample.startswith(b"SQLite format 3") else ""
            return Outcome(f"{relative} is a binary file of {size} bytes.{hint}", summary=_("binary file"))
        file.seek(len(decoded.bom))
        with io.TextIOWrapper(file, decoded.codec, "replace", newline="\n") as text:
            page, count, last = _page(scope, text, max(start, 1), lines, max(column, 0))
    scope.conversation.reads.saw(relative, sample, start, last)
    return Outcome(page or "[The file is empty.]", summary=_("lines: {count}", count=count))


def _page(scope: Scope, text: io.TextIOWrapper, start: int, most: int | None, column: int) -> tuple[str, int, int]:
    """The text, its number of lines, and the last line that it shows in full."""
    budget, deadline, number = scope.room, time.monotonic() + READ_SECONDS, 1
    to_skip = column
    while number < start or (number == start and to_skip > 0):
        stop_if_abandoned()
        piece = text.readline(1 << 16 if number < start else min(to_skip, 1 << 16))
        if not piece:
            raise ToolError("The file ends before line {start}.", start=start)
        if time.monotonic() > deadline:
            raise ToolError("Line {start} is too far into the file to reach in time.", start=start)
        to_skip -= len(piece) if number == start else 0
        number += piece.endswith("\n")
    stream: Iterator[str] = iter(lambda: text.readline(budget * 4), "")
    shown, more = take(itertools.islice(stream, most), budget)
    page, last = "".join(shown).replace("\r\n", "\n"), number + len(shown) - 1
    if shown and tokens(shown[0]) > budget:
        part = head(shown[0], budget)
        return f"{part}\n[Line {number} goes on: use start={number}, column={column + len(part)}.]", 1, number - 1
    if more or next(stream, ""):
        return f"{page}[Lines {number}-{last}. For the rest, use start={last + 1}.]", len(shown), last
    if not shown and start > 1:
        raise ToolError("The file ends before line {start}.", start=start)
    return page + ("\n[No line break at the end of the file.]" if page[-1:] not in "\n" else ""), len(shown), WHOLE


def list_dir(scope: Scope, path: str = ".", *, start: int = 1) -> Outcome:
    """List a folder."""
    real = scope.workspace.resolve(path, "list")
    relative, ignore = scope.workspace.relative(real), Ignore(scope.workspace)
    if not real.exists():
        raise missing(scope.workspace, real)
    if not real.is_dir():
        raise ToolError("{path} is a file, not a folder.", path=relative)
    prefix = "" if relative == "." else relative + "/"
    with os.scandir(real) as found:
        entries = sorted((entry for entry in found if entry.name != ".git"), key=lambda entry: entry.name)
    names = (_label(e) for e in entries if not ignore.ignores(prefix + e.name, e.is_dir(follow_symlinks=False)))
    shown, more = take(itertools.islice(names, max(start, 1) - 1, None), scope.room * 2 // 3)
    text = "\n".join(shown) or ("[The folder holds only ignored files.]" if entries else "[The folder is empty.]")
    if more:
        text += f"\n[There are more. For the rest, use start={max(start, 1) + len(shown)}.]"
    return Outcome(text, summary=_("entries: {count}", count=len(shown)))


def _label(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{entry.name} (link)"
    return f"{entry.name}/" if entry.is_dir() else entry.name
