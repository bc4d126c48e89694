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


def _lines(text: str) -> str:
    """The text without what editors report in different ways: the mark, line ends and the last line break."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")


def _is_misread(file: Decoded, shown: str) -> bool:
    """Whether the editor took the file for another encoding, so that its text differs though nothing was typed."""
    if "\0" in shown or ("\ufffd" in shown and "\ufffd" not in file.text):
        return True
    beyond_ascii = {character for character in file.text if not character.isascii()}
    return file.codec != "utf-8" and 2 * len(beyond_ascii & set(shown)) < len(beyond_ascii)


class Buffers:
    """Without an editor, this is the disk."""

    def __init__(self) -> None:
        self.editor: Editor | None = None
        self._unsaved: dict[Path, bytes] = {}
        self._saved_versions: dict[
            Path, set[int]
        ] = {}  # on disk since the editor last agreed with it
        self.named_encodings: dict[Path, str] = {}

    def decode(self, path: Path, raw: bytes) -> Decoded:
        """A version of a file, in the encoding that was named for it, if any."""
        return decode(raw, self.named_encodings.get(path, ""))

    def open(self, path: Path) -> BinaryIO:
        return (
            io.BytesIO(self._unsaved[path])
            if path in self._unsaved
            else once_free(lambda: open_path(path))
        )

    def read(self, path: Path) -> bytes:
        with self.open(path) as file:
            return file.read()

    async def look(self, path: Path) -> None:
        """Asks the editor for a file. Until the next look, `open` and `read` give what it answered."""
        self._unsaved.pop(path, None)
        if (
            self.editor is None
            or path.is_symlink()
            or not path.is_file()
            or path.stat().st_size > MAX_BYTES
        ):
            return
        unsaved = await self._ask(self.editor, path)
        if (
            unsaved is not None
            and 0 <= (age := time.time() - path.stat().st_mtime) < RELOAD_SECONDS
        ):
            await asyncio.sleep(RELOAD_SECONDS - age)
            unsaved = await self._ask(self.editor, path)
        if unsaved is not None:
            self._unsaved[path] = unsaved

    async def _ask(self, editor: Editor, path: Path) -> bytes | None:
        """The unsaved text, in the file's own encoding and line ends."""
        if self.decode(path, read_bytes(path)).binary or (shown := await editor.read(path)) is None:
            return None
        file = self.decode(path, read_bytes(path))  # again, as the user may have saved meanwhile
        if _lines(shown) == _lines(file.text):
            self._saved_versions[path] = set()
        versions = self._saved_versions.setdefault(path, set())
        versions.add(hash(_lines(file.text)))
        # A buffer that shows an earlier version has not been reloaded yet. Saving it would take an edit back.
        if hash(_lines(shown)) in versions or _is_misread(file, shown):
            return None
        try:
            return rewrite(
                file, _lines(shown) + "\n" if shown and file.text.endswith("\n") else shown
            )
        except ToolError:
            raise ToolError(
                "{path} has unsaved text in the editor that its encoding cannot hold. The user must save it first.",
                path=path.name,
            ) from None

    async def save(self, path: Path) -> bytes | None:
        """Saves a file's unsaved text before a change, so that undo comes back to it. Returns what that replaced."""
        await self.look(path)
        if (unsaved := self._unsaved.pop(path, None)) is None:
            return None
        replaced = read_bytes(path)
        write_atomically(path, unsaved, stat.S_IMODE(path.stat().st_mode))
        self._saved_versions[path].add(hash(_lines(self.decode(path, unsaved).text)))
        return replaced

    async def show(self, path: Path) -> None:
        """Hands a changed file to the editor, which does not reload a buffer that it holds to be unsaved."""
        if self.editor:
            changed = self.decode(path, read_bytes(path))
            await self.editor.write(path, changed.text)
            saved = read_bytes(path)
            if saved != changed.raw and _lines(decode(saved).text) == _lines(changed.text):
                # The editor saved the same text with other line ends, or in another encoding.
                write_atomically(path, changed.raw, stat.S_IMODE(path.stat().st_mode))

    async def end_turn(self) -> None:
        """Notes which buffers have caught up, so that going back in one of them counts as unsaved text."""
        for path, versions in list(self._saved_versions.items()):
            if (
                path.is_file()
                and not path.is_symlink()
                and versions != {hash(_lines(self.decode(path, read_bytes(path)).text))}
            ):
                await self.look(path)
        self._unsaved.clear()
