"""A run's changes to the files that configure agent-cli, held back until the user accepts them."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from ..core.errors import ConfigError
from .dotenv_file import read_dotenv
from .folders import Folders, save_private
from .settings import Settings, read_text

VERSION = 1


def absolute(name: str) -> Path:
    """The one path under which a file that the user has named is held, from wherever they started."""
    folder, file = os.path.split(name)
    return Path(os.path.realpath(folder), file)


def on_disk(path: Path) -> str | None:
    """A file's text, or None if there is none that could be used."""
    if path.name == ".git":  # it only matters whether there is one
        return "a repository\n" if os.path.lexists(path) else None
    try:
        if path.name == ".env":
            return read_dotenv(path).choices or None
        return read_text(path) if os.path.isfile(path) else None
    except ConfigError:
        return None


class Held:
    """Keeps the text that is in force for each such file. It is saved before a run acts, so a kill changes nothing."""

    def __init__(self, folders: Folders, root: Path) -> None:
        self._root, self._file = root, folders.of_workspace("held", root).with_suffix(".json")
        self._earlier: dict[Path, str | None] = {}
        self.watching = False  # a run may be changing files, so every one of them has an entry
        self.reload()

    def reload(self) -> None:
        """Takes up what another agent-cli has held or accepted meanwhile."""
        try:
            stored = json.loads(self._file.read_bytes())
            if stored["version"] != VERSION:
                raise ConfigError("{path} was written by a newer agent-cli. Upgrade to read it.", path=self._file)
            earlier = {Path(os.path.normpath(self._root / name)): text for name, text in stored["earlier"].items()}
            watching = stored["watching"]
        except (FileNotFoundError, NotADirectoryError):
            earlier, watching = {}, False
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ConfigError("{path} is damaged. Delete it to go on.", path=self._file) from None
        self._earlier = self._earlier | earlier if self.watching else earlier
        self.watching |= bool(watching)

    def _save(self) -> None:
        earlier = {self.name(path): text for path, text in self._earlier.items()}
        if earlier or self.watching:
            save_private(self._file, json.dumps({"version": VERSION, "watching": self.watching, "earlier": earlier}))
        else:
            self._file.unlink(missing_ok=True)

    def name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix() if path.is_relative_to(self._root) else str(path)

    def read(self, path: Path) -> str | None:
        """The text in force, or None if there is no such file."""
        if path in self._earlier:
            return self._earlier[path]
        return read_text(path) if os.path.isfile(path) else None

    def read_if_usable(self, path: Path) -> str | None:
        return self._earlier[path] if path in self._earlier else on_disk(path)

    def glob(self, folder: Path, pattern: str) -> list[Path]:
        """The files that fit, with those that a run has deleted."""
        gone = [path for path in self._earlier if folder in path.parents and path.match(pattern.removeprefix("**/"))]
        return sorted({*folder.glob(pattern), *(path for path in gone if not os.path.lexists(path))})

    def is_changed(self, path: Path) -> bool:
        return path in self._earlier and self._earlier[path] != on_disk(path)

    def changed(self) -> list[Path]:
        return sorted(filter(self.is_changed, self._earlier))

    def watch(self, files: Iterable[Path]) -> None:
        self.reload()
        self._earlier = {path: on_disk(path) for path in files} | self._earlier
        self.watching = True
        self._save()

    def hold(self, earlier: dict[Path, str | None]) -> None:
        """Adds files that were not watched, with their text from before the run."""
        if earlier.keys() - self._earlier.keys():
            self._earlier = earlier | self._earlier
            self._save()

    def settle(self) -> None:
        """Ends the watch, and lets go of the files that are as they were."""
        if self._earlier or self.watching:
            self._earlier, self.watching = {path: self._earlier[path] for path in self.changed()}, False
            self._save()

    def accept(self, texts: dict[Path, str | None]) -> None:
        self._earlier |= texts
        self._save()
        if not self.watching:
            self.settle()


def unchanged_by_a_run(settings: Settings, names: list[str]) -> list[Path]:
    """The paths of files that are about to be run as code. One that a run has changed is refused."""
    paths, held = [absolute(name) for name in names], Held(settings.folders, settings.workspace)
    for path in paths:
        if held.is_changed(path) and not settings.trust:
            raise ConfigError(
                "A run has changed {path}, which would run outside the sandbox. Look at it, then pass --trust.",
                path=held.name(path),
            )
    return paths
