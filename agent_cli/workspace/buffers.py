"""Text that the user's editor shows and has not saved."""

import asyncio
import io
import stat
import time
from pathlib import Path
from typing import BinaryIO, Protocol

from ..core.encoding import Decoded, decode
from ..core.errors import ToolError
from .atomic import once_free, write_atomically
from .editing import rewrite
from .places import open_path, read_bytes

MAX_BYTES = 2 << 20
RELOAD_SECONDS = 1.0  # an editor takes a moment to notice that a file has changed on disk


class Editor(Protocol):
    async def read(self, path: Path) -> str | None:
        """The file as the editor shows it, or None if it does not say."""

    async def write(self, path: Path, text: str) -> None: ...


def _comparable(text: str) -> str:
    """The text without what editors report in different ways.

    That is the byte order mark, the kind of line end, and the last line break.
    """
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")


def _is_misread(file: Decoded, shown: str) -> bool:
    """Whether the editor took the file for another encoding.

    Its text then differs though nothing was typed.
    """
    if "\0" in shown or ("\ufffd" in shown and "\ufffd" not in file.text):
        return True
    beyond_ascii = {character for character in file.text if not character.isascii()}
    return file.codec != "utf-8" and 2 * len(beyond_ascii & set(shown)) < len(beyond_ascii)


class Buffers:
    """Without an editor, this is the disk."""

    def __init__(self) -> None:
        self.editor: Editor | None = None
        self._unsaved: dict[Path, bytes] = {}
        # The hashes of the versions that were on disk since the editor last agreed with it.
        self._saved_versions: dict[Path, set[int]] = {}
        self.named_encodings: dict[Path, str] = {}

    def decode(self, path: Path, raw: bytes) -> Decoded:
        """A version of a file, in the encoding that was named for it, if any."""
        return decode(raw, self.named_encodings.get(path, ""))

    def open(self, path: Path) -> BinaryIO:
        if path in self._unsaved:
            return io.BytesIO(self._unsaved[path])
        return once_free(lambda: open_path(path))

    def read(self, path: Path) -> bytes:
        with self.open(path) as file:
            return file.read()

    async def look(self, path: Path) -> None:
        """Asks the editor for a file. Until the next look, `open` and `read` give its answer."""
        self._unsaved.pop(path, None)
        if self.editor is None:
            return
        if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_BYTES:
            return
        unsaved = await self._ask(self.editor, path)
        if unsaved is None:
            return
        age = time.time() - path.stat().st_mtime
        if 0 <= age < RELOAD_SECONDS:
            await asyncio.sleep(RELOAD_SECONDS - age)
            unsaved = await self._ask(self.editor, path)
        if unsaved is not None:
            self._unsaved[path] = unsaved

    async def _ask(self, editor: Editor, path: Path) -> bytes | None:
        """The unsaved text, in the file's own encoding and line ends."""
        if self.decode(path, read_bytes(path)).binary:
            return None
        shown = await editor.read(path)
        if shown is None:
            return None
        file = self.decode(path, read_bytes(path))  # again, as the user may have saved meanwhile
        if _comparable(shown) == _comparable(file.text):
            self._saved_versions[path] = set()
        versions = self._saved_versions.setdefault(path, set())
        versions.add(hash(_comparable(file.text)))
        # A buffer that shows an earlier version has not been reloaded yet. Saving it would take an
        # edit back.
        if hash(_comparable(shown)) in versions or _is_misread(file, shown):
            return None
        if shown and file.text.endswith("\n"):
            shown = _comparable(shown) + "\n"
        try:
            return rewrite(file, shown)
        except ToolError:
            raise ToolError(
                "{path} has unsaved text in the editor that its encoding cannot hold."
                " The user must save it first.",
                path=path.name,
            ) from None

    async def save(self, path: Path) -> bytes | None:
        """Saves a file's unsaved text before a change, so that undo comes back to it.

        Returns the bytes that this replaced.
        """
        await self.look(path)
        unsaved = self._unsaved.pop(path, None)
        if unsaved is None:
            return None
        replaced = read_bytes(path)
        write_atomically(path, unsaved, stat.S_IMODE(path.stat().st_mode))
        self._saved_versions[path].add(hash(_comparable(self.decode(path, unsaved).text)))
        return replaced

    async def show(self, path: Path) -> None:
        """Hands a changed file to the editor, which does not reload a buffer it holds unsaved."""
        if self.editor:
            changed = self.decode(path, read_bytes(path))
            await self.editor.write(path, changed.text)
            saved = read_bytes(path)
            if saved != changed.raw and _comparable(decode(saved).text) == _comparable(
                changed.text
            ):
                # The editor saved the same text with other line ends, or in another encoding.
                write_atomically(path, changed.raw, stat.S_IMODE(path.stat().st_mode))

    async def end_turn(self) -> None:
        """Notes which buffers have caught up, so that going back in one counts as unsaved text."""
        for path, versions in list(self._saved_versions.items()):
            if not path.is_file() or path.is_symlink():
                continue
            on_disk = self.decode(path, read_bytes(path)).text
            if versions != {hash(_comparable(on_disk))}:
                await self.look(path)
        self._unsaved.clear()
