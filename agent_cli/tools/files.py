"""The tools that change files."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from ..errors import ToolError
from ..events import FileDiff
from ..i18n import _
from ..text import split_lines
from ..undo.states import MAX_FILE_BYTES
from ..undo.writer import Writer
from ..workspace import editing
from ..workspace.diffs import counts, unified
from ..workspace.encoding import Decoded, decode
from ..workspace.gate import Workspace
from .base import Outcome
from .reading import missing, require_file
from .sightings import Sightings
from .syntax import new_syntax_error

MOST_LINES_REPLACED_UNSEEN = 20


class Files:
    def __init__(
        self, workspace: Workspace, writer: Writer, sightings: Sightings, lint: Callable[[str], Awaitable[str]]
    ) -> None:
        self._workspace, self._writer, self._sightings, self._lint = workspace, writer, sightings, lint
        self.doubts_rewrites = False  # a small model tends to send only the lines that it changed; it is asked once
        self._doubted = ("", "")

    async def create_file(self, path: str, content: str = "") -> Outcome:
        """Make a new file, and its folders."""
        real = self._workspace.resolve(path, "create")
        if path.endswith(("/", "\\")):
            raise ToolError("{path} is a folder, not a file.", path=path)
        if not os.path.lexists(real):
            return await self._write(real, None, Decoded(b"", b"", "utf-8", "").encode(content))
        real, file = self._load(path)
        if editing.rewrite(file, content) == file.raw:
            return Outcome(f"{path} already has this content.", summary=_("no change"))
        raise ToolError("{path} already exists. Change it with EDIT_FILE or UPDATE_FILE.", path=path)

    async def update_file(self, path: str, content: str) -> Outcome:
        """Replace a whole file that you have read."""
        real, file = self._load(path)
        relative = self._workspace.relative(real)
        if self._sightings.is_stale(relative, file.raw):
            raise ToolError("{path} has changed since you last saw it. Read it again first.", path=path)
        editing.refuse_elision(file.text, content)
        before, after = split_lines(file.text), split_lines(content)
        unseen = before[self._sightings.lines_seen(relative, file.raw) :]
        lost = {line.strip() for line in unseen} - {line.strip() for line in after}
        if len(lost) > MOST_LINES_REPLACED_UNSEEN:
            raise ToolError(
                "This would drop {count} lines that you have not seen. Read the file first.", count=len(lost)
            )
        mostly_dropped = 2 * len(after) < len(before) or set(after) < set(before)
        if self.doubts_rewrites and mostly_dropped and self._doubted != (relative, content):
            self._doubted = relative, content
            raise ToolError(
                "This would drop most of the file. Send all of its lines, with your change:\n{text}", text=file.text
            )
        return await self._write(real, file, editing.rewrite(file, content))

    async def edit_file(self, path: str, old: str, new: str, all: bool = False) -> Outcome:
        """Replace the exact text old with new."""
        real, file = self._load(path)
        editing.refuse_elision(old, new)
        content = editing.replace(file, old, new, all)
        if content == file.raw:
            raise ToolError("old and new are the same, so nothing would change.")
        outcome = await self._write(real, file, content, whole=False)
        if all and old.endswith("\n") and old[:-1] not in new and (left := decode(content).text.count(old[:-1])):
            outcome.text += f"\nold ends with a line break; {left} matches without one remain."
        return outcome

    async def delete_file(self, path: str) -> Outcome:
        real = self._existing(path)
        if real.is_dir() and not real.is_symlink():
            raise ToolError("{path} is a folder. Use DELETE_DIR.", path=path)
        await self._writer.delete(real)
        return Outcome(f"Deleted {path}.", summary=_("deleted"))

    async def create_dir(self, path: str) -> Outcome:
        real = self._workspace.resolve(path, "create")
        if real.is_dir():
            return Outcome(f"The folder {path} already exists.", summary=_("no change"))
        if real.exists():
            raise ToolError("{path} is a file, not a folder.", path=path)
        await self._writer.make_folder(real)
        return Outcome(f"Created the folder {path}.", summary=_("created"))

    async def delete_dir(self, path: str) -> Outcome:
        """With all that is in it."""
        real = self._existing(path)
        if not real.is_dir() and not real.is_symlink():
            raise ToolError("{path} is a file. Use DELETE_FILE.", path=path)
        await self._writer.delete(real)
        return Outcome(f"Deleted {path}.", summary=_("deleted"))

    async def move(self, source: str, destination: str) -> Outcome:
        """Move or rename."""
        old = self._existing(source)
        folder = self._workspace.resolve(destination, "list")
        if destination.endswith("/") or (folder.is_dir() and not (old.exists() and folder.samefile(old))):
            destination = f"{destination.rstrip('/')}/{old.name}"
        new = self._workspace.resolve(destination, "remove")
        if old in new.parents or str(new) == str(old):
            raise ToolError("{path} cannot be moved into itself.", path=source)
        await self._writer.move(old, new)
        self._sightings.moved(self._workspace.relative(old), self._workspace.relative(new))
        return Outcome(f"Moved {source} to {self._workspace.relative(new)}.", summary=_("moved"))

    def _existing(self, path: str) -> Path:
        real = self._workspace.resolve(path, "remove")
        if not os.path.lexists(real):
            raise missing(self._workspace, real)
        return real

    def _load(self, path: str) -> tuple[Path, Decoded]:
        real = self._workspace.resolve(path, "change")
        if require_file(self._workspace, real) > MAX_FILE_BYTES:
            raise ToolError("{path} is larger than 20 MB, which is too large to edit.", path=path)
        file = decode(real.read_bytes())
        if file.raw.startswith(b"SQLite format 3"):
            raise ToolError("{path} is a database. Change it with QUERY_DB(path, sql).", path=path)
        if file.binary:
            raise ToolError("{path} is a binary file, which cannot be edited.", path=path)
        return real, file

    async def _write(self, real: Path, old: Decoded | None, content: bytes, whole: bool = True) -> Outcome:
        relative = self._workspace.relative(real)
        if old and content == old.raw:
            return Outcome(f"Nothing changed: {relative} already has this content.", summary=_("no change"))
        linked = old is not None and real.stat().st_nlink > 1
        landed = await self._writer.write(real, old.raw if old else None, content)
        # An edit does not show the model what someone else changed in the rest of the file.
        if old is None or whole:
            self._sightings.saw(relative, landed)
        elif not self._sightings.is_stale(relative, old.raw):
            self._sightings.saw(relative, landed, last=self._sightings.lines_seen(relative, old.raw))
        change = FileDiff(relative, old.text if old else None, decode(landed).text)
        report = [f"{'Changed' if old else 'Created'} {relative}."]
        if landed != content:
            what = "nothing" if old and landed == old.raw else unified(change)
            report.append(f"The user altered your change. This is what landed:\n{what}")
        if linked:
            report.append("Its other hard links keep the old content.")
        report += new_syntax_error(relative, change.old, change.new or ""), await self._lint(relative)
        if self._workspace.is_secret(relative):
            change = FileDiff(relative, None, "", _("secret"))
        return Outcome("\n".join(filter(None, report)), summary=counts(change), diffs=[change])
