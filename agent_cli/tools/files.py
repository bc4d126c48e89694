"""The tools that change files."""

import os
from pathlib import Path

from ..core.encoding import Decoded, decode
from ..core.errors import ToolError
from ..core.events import FileDiff
from ..core.i18n import _
from ..core.outcome import Outcome
from ..core.text import split_lines
from ..workspace import editing
from ..workspace.diffs import counts, unified
from ..workspace.undo.states import MAX_FILE_BYTES
from .reading import missing, require_file
from .scope import Scope
from .syntax import new_syntax_error

MOST_LINES_REPLACED_UNSEEN = 20


class _Doubts:
    """The rewrite that was last sent back. A small model tends to send only the lines that it changed."""

    latest = ("", "")


async def create_file(scope: Scope, path: str, content: str = "") -> Outcome:
    """Make a new file, and its folders."""
    real = scope.workspace.resolve(path, "create")
    if path.endswith(("/", "\\")):
        raise ToolError("{path} is a folder, not a file.", path=path)
    if not os.path.lexists(real):
        return await write_file(scope, real, None, Decoded(b"", b"", "utf-8", "").encode(content))
    real, file = load_text(scope, path)
    if editing.rewrite(file, content) == file.raw:
        return Outcome(f"{path} already has this content.", summary=_("no change"))
    raise ToolError("{path} already exists. Change it with EDIT_FILE or UPDATE_FILE.", path=path)


async def update_file(scope: Scope, path: str, content: str) -> Outcome:
    """Replace a whole file that you have read."""
    real, file = load_text(scope, path)
    relative = scope.workspace.relative(real)
    if scope.conversation.reads.is_stale(relative, file.raw):
        raise ToolError("{path} has changed since you last saw it. Read it again first.", path=path)
    editing.refuse_elision(file.text, content)
    before, after = split_lines(file.text), split_lines(content)
    unseen = before[scope.conversation.reads.lines_seen(relative, file.raw) :]
    lost = {line.strip() for line in unseen} - {line.strip() for line in after}
    if len(lost) > MOST_LINES_REPLACED_UNSEEN:
        raise ToolError("This would drop {count} lines that you have not seen. Read the file first.", count=len(lost))
    mostly_dropped = 2 * len(after) < len(before) or set(after) < set(before)
    if scope.profile.examples and mostly_dropped and scope.state(_Doubts).latest != (relative, content):
        scope.state(_Doubts).latest = relative, content
        raise ToolError(
            "This would drop most of the file. Send all of its lines, with your change:\n{text}", text=file.text
        )
    return await write_file(scope, real, file, editing.rewrite(file, content))


async def edit_file(scope: Scope, path: str, old: str, new: str, all: bool = False) -> Outcome:
    """Replace the exact text old with new."""
    real, file = load_text(scope, path)
    editing.refuse_elision(old, new)
    content = editing.replace(file, old, new, all)
    if content == file.raw:
        raise ToolError("old and new are the same, so nothing would change.")
    outcome = await write_file(scope, real, file, content, whole=False)
    if all and old.endswith("\n") and old[:-1] not in new and (left := decode(content).text.count(old[:-1])):
        outcome.text += f"\nold ends with a line break; {left} matches without one remain."
    return outcome


async def delete_file(scope: Scope, path: str) -> Outcome:
    real = _existing(scope, path)
    if real.is_dir() and not real.is_symlink():
        raise ToolError("{path} is a folder. Use DELETE_DIR.", path=path)
    await scope.writer.delete(real)
    return Outcome(f"Deleted {path}.", summary=_("deleted"))


async def create_dir(scope: Scope, path: str) -> Outcome:
    real = scope.workspace.resolve(path, "create")
    if real.is_dir():
        return Outcome(f"The folder {path} already exists.", summary=_("no change"))
    if real.exists():
        raise ToolError("{path} is a file, not a folder.", path=path)
    await scope.writer.make_folder(real)
    return Outcome(f"Created the folder {path}.", summary=_("created"))


async def delete_dir(scope: Scope, path: str) -> Outcome:
    """With all that is in it."""
    real = _existing(scope, path)
    if not real.is_dir() and not real.is_symlink():
        raise ToolError("{path} is a file. Use DELETE_FILE.", path=path)
    await scope.writer.delete(real)
    return Outcome(f"Deleted {path}.", summary=_("deleted"))


async def move(scope: Scope, source: str, destination: str) -> Outcome:
    """Move or rename."""
    old = _existing(scope, source)
    folder = scope.workspace.resolve(destination, "list")
    if destination.endswith("/") or (folder.is_dir() and not (old.exists() and folder.samefile(old))):
        destination = f"{destination.rstrip('/')}/{old.name}"
    new = scope.workspace.resolve(destination, "remove")
    if old in new.parents or str(new) == str(old):
        raise ToolError("{path} cannot be moved into itself.", path=source)
    await scope.writer.move(old, new)
    scope.conversation.reads.moved(scope.workspace.relative(old), scope.workspace.relative(new))
    return Outcome(f"Moved {source} to {scope.workspace.relative(new)}.", summary=_("moved"))


def _existing(scope: Scope, path: str) -> Path:
    real = scope.workspace.resolve(path, "remove")
    if not os.path.lexists(real):
        raise missing(scope.workspace, real)
    return real


def load_text(scope: Scope, path: str) -> tuple[Path, Decoded]:
    """A text file that may be changed."""
    real = scope.workspace.resolve(path, "change")
    if require_file(scope.workspace, real) > MAX_FILE_BYTES:
        raise ToolError("{path} is larger than 20 MB, which is too large to edit.", path=path)
    file = decode(real.read_bytes())
    if file.raw.startswith(b"SQLite format 3"):
        raise ToolError("{path} is a database. Change it with QUERY_DB(path, sql).", path=path)
    if file.binary:
        raise ToolError("{path} is a binary file, which cannot be edited.", path=path)
    return real, file


async def write_file(scope: Scope, real: Path, old: Decoded | None, content: bytes, whole: bool = True) -> Outcome:
    """Writes and reports new content. `whole` says that the model wrote all of it, and so has seen it."""
    relative = scope.workspace.relative(real)
    if old and content == old.raw:
        return Outcome(f"Nothing changed: {relative} already has this content.", summary=_("no change"))
    linked = old is not None and real.stat().st_nlink > 1
    landed = await scope.writer.write(real, old.raw if old else None, content)
    # An edit does not show the model what someone else changed in the rest of the file.
    if old is None or whole:
        scope.conversation.reads.saw(relative, landed)
    elif not scope.conversation.reads.is_stale(relative, old.raw):
        scope.conversation.reads.saw(relative, landed, last=scope.conversation.reads.lines_seen(relative, old.raw))
    change = FileDiff(relative, old.text if old else None, decode(landed).text)
    report = [f"{'Changed' if old else 'Created'} {relative}."]
    if landed != content:
        what = "nothing" if old and landed == old.raw else unified(change)
        report.append(f"The user altered your change. This is what landed:\n{what}")
    if linked:
        report.append("Its other hard links keep the old content.")
    report.append(new_syntax_error(relative, change.old, change.new or ""))
    if scope.workspace.is_secret(relative):
        change = FileDiff(relative, None, "", _("secret"))
    return Outcome("\n".join(filter(None, report)), summary=counts(change), diffs=[change], written=[relative])
