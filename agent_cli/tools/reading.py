"""Reading files and listing folders, within the budget."""

import base64
import io
import itertools
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from ..budget import Budget
from ..errors import ToolError
from ..i18n import _
from ..text import head, nearest, take, tokens
from ..threads import stop_if_abandoned
from ..undo.states import MAX_FILE_BYTES
from ..workspace.encoding import decode
from ..workspace.gate import Workspace
from ..workspace.ignore import Ignore
from .base import Outcome
from .sightings import WHOLE, Sightings

MAX_IMAGE_BYTES = 5 << 20
READ_SECONDS = 10
_IMAGE_SIGNATURES = {b"\x89PNG\r\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


def image_url(content: bytes, name: str) -> str | None:
    """A data URL, if the content is a picture."""
    kind = next((kind for start, kind in _IMAGE_SIGNATURES.items() if content.startswith(start)), None)
    kind = "webp" if content[:4] + content[8:12] == b"RIFFWEBP" else kind
    if kind and len(content) > MAX_IMAGE_BYTES:
        raise ToolError("The picture {path} is larger than 5 MB. Scale it down first.", path=name)
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}" if kind else None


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
    """Its size. Opening anything but a regular file could block for ever."""
    if not path.exists():
        raise missing(workspace, path)
    info = path.stat()
    if stat.S_ISDIR(info.st_mode):
        raise ToolError("{path} is a folder, not a file.", path=workspace.relative(path))
    if not stat.S_ISREG(info.st_mode):
        raise ToolError("{path} is not a regular file.", path=workspace.relative(path))
    return info.st_size


class Reading:
    def __init__(self, workspace: Workspace, budget: Budget, sightings: Sightings) -> None:
        self._workspace, self._budget, self._sightings = workspace, budget, sightings

    def read_file(self, path: str, start: int = 1, lines: int | None = None, *, column: int = 0) -> Outcome:
        """Show a text file or a picture."""
        real = self._workspace.resolve(path, "read")
        size, relative = require_file(self._workspace, real), self._workspace.relative(real)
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
                page, count, last = self._page(text, max(start, 1), lines, max(column, 0))
        self._sightings.saw(relative, sample, start, last)
        return Outcome(page or "[The file is empty.]", summary=_("lines: {count}", count=count))

    def _page(self, text: io.TextIOWrapper, start: int, most: int | None, column: int) -> tuple[str, int, int]:
        """The text, its number of lines, and the last line that it shows in full."""
        budget, deadline, number = self._budget.output, time.monotonic() + READ_SECONDS, 1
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

    def list_dir(self, path: str = ".", *, start: int = 1) -> Outcome:
        """List a folder."""
        real = self._workspace.resolve(path, "list")
        relative, ignore = self._workspace.relative(real), Ignore(self._workspace)
        if not real.exists():
            raise missing(self._workspace, real)
        if not real.is_dir():
            raise ToolError("{path} is a file, not a folder.", path=relative)
        prefix = "" if relative == "." else relative + "/"
        with os.scandir(real) as found:
            entries = sorted((entry.name, entry.is_dir(follow_symlinks=False), entry.is_symlink()) for entry in found)
        names = (
            name + "/" * folder + " (link)" * link
            for name, folder, link in entries
            if not ignore.ignores(prefix + name, folder)
        )
        shown, more = take(itertools.islice(names, max(start, 1) - 1, None), self._budget.output * 2 // 3)
        rest = [f"[There are more. For the rest, use start={max(start, 1) + len(shown)}.]"] * more
        empty = (
            "[The folder holds only ignored files.]"
            if any(name != ".git" for name, _f, _l in entries)
            else "[The folder is empty.]"
        )
        return Outcome("\n".join(shown + rest) or empty, summary=_("entries: {count}", count=len(shown)))
