"""Finding the files that file tools withhold, quickly enough to do so before every command."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ..gate import Workspace

MAX_ENTRIES = 500_000
# What a package manager put there is published, and a file that stands in could not be deleted with
# the rest.
_INSTALLED = ("node_modules", "site-packages")
# A change within one tick of the file system's clock would not show in a stamp.
_SETTLED_NS = 50_000_000
_SETTLED_ON_A_COARSE_CLOCK_NS = 2_000_000_000


class Denial(Protocol):
    """Keeps the files that it covers from being read."""

    def covers_path(self, path: str) -> bool: ...


@dataclass
class Found:
    secret: set[Path] = field(default_factory=set)  # by their names
    denied: set[Path] = field(default_factory=set)  # by a rule of the user's
    git_settings: set[Path] = field(default_factory=set)


@dataclass
class _Listing:
    stamp: tuple[int, int] | None
    size: int = 0
    folders: list[str] = field(default_factory=list)
    secret: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    has_git: bool = False


class SecretFinder:
    def __init__(self, workspace: Workspace) -> None:
        self.read_denials: Callable[[], Sequence[Denial]] = list
        self._workspace = workspace
        self._listings: dict[str, _Listing] = {}
        self._listed_under: object = None

    def find(
        self, trees: Iterable[Path], closed: Iterable[Path] = (), depth: int | None = None
    ) -> Found:
        """Looks level by level, so that a tree with too many entries loses only its deepest."""
        denials = self.read_denials()
        if self._listed_under != (denials, self._workspace.hidden_links):
            self._listed_under = denials, self._workspace.hidden_links
            self._listings = {}
        found = Found()
        count = 0
        level = list(dict.fromkeys(map(str, trees)))
        skipped = {*level, *map(str, closed), *map(str, self._workspace.own_data)}
        while level and count < MAX_ENTRIES and depth != 0:
            below = []
            for folder in level:
                listing = self._listing(folder, denials)
                below += listing.folders
                count += listing.size
                if listing.secret or listing.denied or listing.has_git:
                    self._collect(folder, listing, found)
            level = [folder for folder in below if folder not in skipped]
            depth = depth and depth - 1
        return found

    def _collect(self, folder: str, listing: _Listing, found: Found) -> None:
        for paths, files in ((listing.secret, found.secret), (listing.denied, found.denied)):
            # A link stands for its target, but one that leads out of the workspace must not bring
            # anything in.
            targets = (Path(os.path.realpath(path)) for path in paths)
            files.update(
                real
                for real in targets
                if real.is_relative_to(folder) or self._workspace.root_of(real)
            )
        if listing.has_git:
            git = Path(folder, ".git")
            candidates = (git / "config", *git.glob("modules/*/config"))
            found.git_settings.update(
                path for path in candidates if os.path.realpath(path) == str(path)
            )

    def _listing(self, folder: str, denials: Sequence[Denial]) -> _Listing:
        try:
            info = os.stat(folder)
            known = self._listings.get(folder)
            if known and known.stamp == (info.st_mtime_ns, info.st_ino):
                return known
            has_fine_clock = info.st_mtime_ns % 1_000_000_000 != 0
            settling = _SETTLED_NS if has_fine_clock else _SETTLED_ON_A_COARSE_CLOCK_NS
            is_settled = info.st_mtime_ns < time.time_ns() - settling
            listing = _Listing((info.st_mtime_ns, info.st_ino) if is_settled else None)
            self._fill(listing, folder, denials)
        except OSError:
            return _Listing(None)
        self._listings[folder] = listing
        return listing

    def _fill(self, listing: _Listing, folder: str, denials: Sequence[Denial]) -> None:
        prefix = f"{self._workspace.relative(Path(folder))}/".removeprefix("./")
        files = []
        with os.scandir(folder) as entries:
            for entry in entries:
                listing.size += 1
                if entry.name == ".git":
                    listing.has_git = True
                elif not entry.is_dir(follow_symlinks=False):
                    files.append(entry.name)
                elif entry.name not in _INSTALLED:
                    listing.folders.append(entry.path)
        listing.secret = [
            os.path.join(folder, name) for name in self._workspace.secrets_among(prefix, files)
        ]
        if denials:
            paths = (os.path.join(folder, name) for name in files)
            listing.denied = [
                path for path in paths if any(rule.covers_path(path) for rule in denials)
            ]
