"""A run's changes to the files that configure agent-cli, held back until the user accepts them."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ..core.errors import ConfigError
from .files import read_text
from .folders import Folders, save_private

VERSION = 1
Texts = dict[Path, str | None]  # None where there is no file


def absolute(name: str) -> Path:
    """The one path under which a file that the user has named is held, wherever they started."""
    folder, file = os.path.split(name)
    return Path(os.path.realpath(folder), file)


class RunChanges:
    """Keeps the accepted text of each such file, on disk before a run acts, to outlast a kill."""

    def __init__(self, folders: Folders, root: Path, read_dotenv: Callable[[Path], str]) -> None:
        """`read_dotenv` gives the part of a `.env` that configures agent-cli, without secrets."""
        self.watching = False  # a run may be changing files, so every one of them has an entry
        self._root = root
        self._file = folders.of_workspace("held", root).with_suffix(".json")
        self._read_dotenv = read_dotenv
        self._accepted: Texts = {}
        self.reload()

    def name(self, path: Path) -> str:
        if path.is_relative_to(self._root):
            return path.relative_to(self._root).as_posix()
        return str(path)

    def read(self, path: Path) -> str | None:
        """The accepted text, or None if there is no such file."""
        if path in self._accepted:
            return self._accepted[path]
        return read_text(path) if os.path.isfile(path) else None

    def read_if_usable(self, path: Path) -> str | None:
        return self._accepted[path] if path in self._accepted else self.on_disk(path)

    def on_disk(self, path: Path) -> str | None:
        """A file's present text, or None if there is none that could be used."""
        if path.name == ".git":  # it only matters whether there is one
            return "a repository\n" if os.path.lexists(path) else None
        try:
            if path.name == ".env":
                return self._read_dotenv(path) or None
            return read_text(path) if os.path.isfile(path) else None
        except ConfigError:
            return None

    def glob(self, folder: Path, pattern: str) -> list[Path]:
        """The files that fit, with those that a run has deleted."""
        found = set(folder.glob(pattern))
        for path in self._accepted:
            fits = folder in path.parents and path.match(pattern.removeprefix("**/"))
            if fits and not os.path.lexists(path):
                found.add(path)
        return sorted(found)

    def is_changed(self, path: Path) -> bool:
        return path in self._accepted and self._accepted[path] != self.on_disk(path)

    def changed(self) -> list[Path]:
        return sorted(filter(self.is_changed, self._accepted))

    def watch(self, files: Iterable[Path]) -> None:
        self.reload()
        self._accepted = {path: self.on_disk(path) for path in files} | self._accepted
        self.watching = True
        self._save()

    def hold(self, earlier: Texts) -> None:
        """Adds files that were not watched, with their text from before the run."""
        if earlier.keys() - self._accepted.keys():
            self._accepted = earlier | self._accepted
            self._save()

    def settle(self) -> None:
        """Ends the watch, and lets go of the files that are as they were."""
        if self._accepted or self.watching:
            self._accepted = {path: self._accepted[path] for path in self.changed()}
            self.watching = False
            self._save()

    def accept(self, texts: Texts) -> None:
        self._accepted |= texts
        self._save()
        if not self.watching:
            self.settle()

    def reload(self) -> None:
        """Takes up what another agent-cli has held or accepted meanwhile."""
        try:
            accepted, watching = self._stored()
        except (FileNotFoundError, NotADirectoryError):
            accepted, watching = {}, False
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ConfigError("{path} is damaged. Delete it to go on.", path=self._file) from None
        self._accepted = self._accepted | accepted if self.watching else accepted
        self.watching |= watching

    def _stored(self) -> tuple[Texts, bool]:
        stored = json.loads(self._file.read_bytes())
        if stored["version"] != VERSION:
            raise ConfigError(
                "{path} was written by a newer agent-cli. Upgrade to read it.", path=self._file
            )
        texts = stored["earlier"].items()
        accepted = {Path(os.path.normpath(self._root / name)): text for name, text in texts}
        return accepted, bool(stored["watching"])

    def _save(self) -> None:
        earlier = {self.name(path): text for path, text in self._accepted.items()}
        if earlier or self.watching:
            stored = {"version": VERSION, "watching": self.watching, "earlier": earlier}
            save_private(self._file, json.dumps(stored))
        else:
            self._file.unlink(missing_ok=True)
