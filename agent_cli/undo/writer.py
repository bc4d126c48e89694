"""The one writer: it asks, saves what undo needs, and then changes the disk."""

import contextlib
import os
import stat
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any

from ..core.encoding import decode
from ..core.errors import ToolError
from ..core.events import FileDiff
from ..core.i18n import _
from ..core.threads import in_thread
from ..permissions import Effect
from ..workspace import (
    TO_ENTER,
    TO_LIST,
    Ignore,
    Workspace,
    is_real_folder,
    make_folders,
    masked,
    missing_folders,
    names_in,
    read_bytes,
    remove,
    rename,
    rewrite,
    status_of,
    write_atomically,
)
from .caller import Caller
from .journal import Journal
from .remade import is_cache, is_remade, remade_state
from .saving import Room, save_state
from .states import MAX_FILE_BYTES, Change, State, file_state, folder_state, read_state
from .store import Records

_UMASK = os.umask(0o077)  # it can be read only by setting it
os.umask(_UMASK)
_WITHOUT_CONTENT = (stat.S_IFDIR, stat.S_IFLNK)


class Overtaken(ToolError):
    """Someone else changed the file between the read and the write."""


class Writer:
    def __init__(self, journal: Journal, caller: Caller, mask: Callable[[str], str]) -> None:
        self._journal = journal
        self._caller = caller
        self._mask = mask
        self._workspace = journal.workspace

    @contextlib.asynccontextmanager
    async def _changing(self, plan: Callable[[Records], list[Change]]) -> AsyncIterator[None]:
        """Makes the plan's checks, its record and the change one step, for every process."""
        async with self._journal.store.writing_soon():
            with self._journal.changing(self._caller.turn, plan):
                yield

    async def write(self, path: Path, old: bytes | None, new: bytes) -> bytes:
        """Writes a file, and returns what landed, which the user may have altered."""
        relative = self._workspace.relative(path)
        if len(new) > MAX_FILE_BYTES:
            raise ToolError(
                "{path} is larger than 20 MB, which is too large to edit.", path=relative
            )
        if old is not None and not path.stat().st_mode & 0o222:
            raise ToolError("{path} is read-only.", path=relative)
        file = decode(new, "utf-8") if old is None else self._workspace.buffers.decode(path, old)
        change = FileDiff(relative, None if old is None else file.text, file.text_of(new))
        shown = masked(change, self._mask)
        decision = await self._caller.permit(
            _change(relative, change=shown, editable=shown == change)
        )
        if decision._text is not None:
            new = rewrite(file, decision._text)
        was_unsaved = await self._save_buffer(path)
        mode = stat.S_IMODE(path.stat().st_mode) if os.path.isfile(path) else 0o666 & ~_UMASK
        before = None if old is None else file_state(old, mode)

        def plan(records: Records) -> list[Change]:
            current = read_state(str(path)) if os.path.lexists(path) else None
            if Path(os.path.realpath(path)) != path or current != before:
                raise Overtaken(
                    "{path} has changed since you last saw it. Read it again first.", path=relative
                )
            if before and old is not None:
                records.keep(before, old)
            records.keep(file_state(new, mode), new)
            return [
                *self._missing_folders(path.parent),
                Change(relative, before, file_state(new, mode)),
            ]

        async with self._changing(plan):
            make_folders(path.parent)
            write_atomically(path, new, mode)
        if old is None:  # a name that was given for an earlier file at this path
            self._workspace.buffers.named_encodings.pop(path, None)
        if was_unsaved:  # the editor may format the file as it saves, and undo must know
            async with self._journal.commands.watching_files(self._caller.turn, [relative]):
                await self._workspace.buffers.show(path)
            return read_bytes(path)
        return new

    async def _save_buffer(self, path: Path) -> bool:
        """Puts the editor's unsaved text on disk outside the turn, so that undo returns to it.

        Returns False if there is none.
        """
        replaced = await self._workspace.buffers.save(path)
        if replaced is None:
            return False
        with self._journal.open() as records:
            state = file_state(replaced, path.stat().st_mode)
            records.keep(state, replaced)
            records.keep_version(
                self._workspace.relative(path), state, "editor", self._caller.turn.label
            )
        return True

    async def make_folder(self, path: Path) -> None:
        await self._caller.permit(_change(f"mkdir {self._workspace.relative(path)}"))
        async with self._changing(lambda records: self._missing_folders(path)):
            make_folders(path)

    async def delete(self, path: Path) -> None:
        relative = self._workspace.relative(path)
        _refuse_repository(self._workspace, path)
        await self._caller.permit(_change(f"rm {relative}", uncovered=self._uncovered(path)))
        await self._save_buffer(path)

        def plan(records: Records) -> list[Change]:
            return [Change(inner, state, None) for inner, state in self._save(path, records)]

        async with self._changing(plan):
            remove(path)

    async def move(self, source: Path, destination: Path) -> None:
        old = self._workspace.relative(source)
        new = self._workspace.relative(destination)
        _refuse_repository(self._workspace, source)
        for inner, _remade in self._below(source):
            if self._workspace.is_secret(inner):
                raise ToolError(
                    "{path} is a secret file. "
                    "Only the user can allow it, with allow_secrets in config.toml.",
                    path=inner,
                )
        await self._caller.permit(_change(f"mv {old} {new}", uncovered=self._uncovered(source)))
        await self._save_buffer(source)

        def plan(records: Records) -> list[Change]:
            if os.path.lexists(destination):
                changes_only_case = old.lower() == new.lower() and source.samefile(destination)
                if not changes_only_case:
                    raise ToolError("{path} already exists.", path=new)
            saved = self._save(source, records)
            departures = [Change(path, state, None) for path, state in saved]
            arrivals = [Change(new + path[len(old) :], None, state) for path, state in saved]
            return [*self._missing_folders(destination.parent), *departures, *arrivals]

        async with self._changing(plan):
            make_folders(destination.parent)
            rename(source, destination)

    def _missing_folders(self, folder: Path) -> list[Change]:
        missing = missing_folders(folder)
        if missing and not missing[-1].parent.is_dir():
            raise ToolError(
                "{path} is a file, not a folder.", path=self._workspace.relative(missing[-1].parent)
            )
        inherited = missing[-1].parent.stat().st_mode & stat.S_ISGID if missing else 0
        state = folder_state(0o777 & ~_UMASK | inherited)
        return [Change(self._workspace.relative(place), None, state) for place in reversed(missing)]

    def _below(self, path: Path) -> Iterator[tuple[str, bool]]:
        """The path and all below it, each with whether a tool can make it again.

        Such a folder is not entered.
        """
        part = self._workspace.part(path)
        pending = [path]
        ignore = Ignore(part)
        while pending:
            place = pending.pop()
            folder = is_real_folder(place)
            names = names_in(place, TO_LIST) if folder else []
            remade = folder and is_remade(str(part.root), part.relative(place), names, ignore)
            yield self._workspace.relative(place), remade
            if not remade:
                pending += [place / name for name in names if not is_cache(str(place / name))]

    def _uncovered(self, path: Path) -> tuple[str, ...]:
        found = []
        room = Room.beside(self._journal.store.folder)
        for relative, remade in self._below(path):
            info = status_of(self._workspace.root / relative, TO_ENTER)
            if stat.S_ISREG(info.st_mode):
                fits = room.take(info)
            else:
                fits = stat.S_IFMT(info.st_mode) in _WITHOUT_CONTENT
            if remade or not fits:
                found.append(relative)
        return tuple(found)

    def _save(self, path: Path, records: Records) -> list[tuple[str, State]]:
        saved = []
        room = Room.beside(records.folder)
        for relative, remade in self._below(path):
            place = self._workspace.root / relative
            state = remade_state(str(place)) if remade else save_state(place, records, room)
            saved.append((relative, state))
        return saved

    async def let_change(
        self,
        path: Path,
        description: str,
        work: Callable[[], None],
        settle: Callable[[Path], None],
        side_files: list[Path],
    ) -> None:
        """Lets a library change a file in place. `settle` makes it whole before it is saved."""
        relative = self._workspace.relative(path)
        uncovered = self._uncovered(path) if path.exists() else ()
        await self._caller.permit(_change(f"{relative}: {description}", uncovered=uncovered))
        settle(path)
        paths = [relative, *map(self._workspace.relative, side_files)]
        async with self._journal.commands.watching_files(self._caller.turn, paths):
            await in_thread(work)
            settle(path)


def _change(subject: str, **facts: Any) -> Effect:
    return Effect("change", subject, always=_("all file changes"), **facts)


def _refuse_repository(workspace: Workspace, path: Path) -> None:
    """Looks for a `.git` everywhere below, also in the folders that undo does not enter."""
    pending = [path] if is_real_folder(path) else []
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.name.casefold() == ".git":
                    found = workspace.relative(Path(entry.path))
                    raise ToolError(
                        "Tools cannot change .git, and there is one at {path}.", path=found
                    )
                if entry.is_dir(follow_symlinks=False):
                    pending.append(Path(entry.path))
