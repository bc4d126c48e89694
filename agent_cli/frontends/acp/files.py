"""The workspace's files, as the editor names and shows them."""

import asyncio
import contextlib
import os
from pathlib import Path

import acp
from acp import schema

ANSWER_SECONDS = 10


class EditorFiles:
    def __init__(
        self, client: acp.Client, abilities: schema.FileSystemCapabilities | None, cwd: str
    ) -> None:
        self.session_id = ""
        self.can_read = bool(abilities and abilities.read_text_file)
        self._can_write = bool(abilities and abilities.write_text_file)
        self._client = client
        self._opened_as = Path(cwd).absolute()
        self._root = Path(os.path.realpath(cwd))

    def name(self, path: Path | str) -> str:
        """A path as the editor spells it, which may have opened the workspace through a link."""
        real = Path(os.path.normpath(self._root / path))
        if real.is_relative_to(self._root):
            return str(self._opened_as / real.relative_to(self._root))
        return str(real)

    async def read(self, path: Path) -> str | None:
        if self.can_read:
            try:
                request = self._client.read_text_file(self.session_id, self.name(path))
                return (await asyncio.wait_for(request, ANSWER_SECONDS)).content
            except TimeoutError:
                self.can_read = False  # or each later call would wait as long
            except (acp.RequestError, ConnectionError, ValueError):
                pass
        return None

    async def write(self, path: Path, text: str) -> None:
        """The change is on disk already, so an editor that refuses only shows it later."""
        if self._can_write:
            with contextlib.suppress(acp.RequestError, ConnectionError, TimeoutError, ValueError):
                request = self._client.write_text_file(self.session_id, self.name(path), text)
                await asyncio.wait_for(request, ANSWER_SECONDS)
