"""What one command may touch, whichever sandbox enforces it."""

import os
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

MAX_LINKS = 40


class Access(Enum):
    CLOSED = auto()
    READ = auto()
    WRITE = auto()
    SCRATCH = auto()  # closed, with an empty folder in its place that lasts for one command


@dataclass(kw_only=True)
class Policy:
    root: Path
    temporary: Path
    # By real path. The deepest entry above a path decides, and a path with none is closed.
    places: dict[Path, Access] = field(default_factory=dict)
    links: dict[Path, str] = field(
        default_factory=dict
    )  # those on the way to a place, each with its target
    layers: dict[Path, Path] = field(
        default_factory=dict
    )  # a cache of the user's -> the view that takes the writes
    projects: list[Path] = field(
        default_factory=list
    )  # the folders that the user opened to writing
    searched: list[Path] = field(
        default_factory=list
    )  # for secret files: what is open, but for system and tools
    git_settings: list[Path] = field(default_factory=list)  # the user's own, which may hold tokens
    git_data: list[Path] = field(default_factory=list)  # while it is read-only
    program: list[Path] = field(default_factory=list)  # while it is read-only
    own_data: list[Path] = field(default_factory=list)
    sockets: list[Path] = field(default_factory=list)

    stand_ins: dict[Path, Path] = field(
        default_factory=dict
    )  # a secret file -> what commands read in its place
    real_for_git: set[Path] = field(
        default_factory=set
    )  # git tracks these, and would take a stand-in for a change
    stand_in_values: list[bytes] = field(default_factory=list)
    without_tokens: set[Path] = field(
        default_factory=set
    )  # settings of package tools, of which they get copies
    withheld_variables: set[str] = field(default_factory=set)

    network: bool = False  # the host's own, unfiltered
    proxy_port: int = 0
    namespaces: list[int] = field(default_factory=list)  # descriptors of those to join, in order

    def access(self, path: Path) -> Access:
        return next(
            (self.places[place] for place in (path, *path.parents) if place in self.places),
            Access.CLOSED,
        )

    def can_read(self, path: Path) -> bool:
        return self.access(path) in (Access.READ, Access.WRITE)

    def follow(self, path: Path) -> Path:
        """The real path. Commands get the links that lead there."""
        real, links = way_to(path)
        self.links |= links
        return real

    def show(self, path: Path) -> None:
        """Lets commands read a place, and takes nothing away where they may write."""
        real = self.follow(path)
        if (
            os.path.exists(real)
            and not self.can_read(real)
            and not any(map(real.is_relative_to, self.own_data))
        ):
            self.places[real] = Access.READ

    def close(self, path: Path) -> None:
        if os.path.exists(path) and not os.path.islink(path):
            self.places[path] = Access.CLOSED

    def keep_read_only(self, paths: list[Path]) -> None:
        """Also where a place inside them was opened to writing."""
        inside = [
            path for path in self.having(Access.WRITE) if any(map(path.is_relative_to, paths))
        ]
        self.places |= dict.fromkeys(
            [*paths, *(path for path in inside if path != self.root)], Access.READ
        )

    def having(self, *accesses: Access) -> list[Path]:
        return [path for path, access in self.places.items() if access in accesses]


def way_to(path: Path) -> tuple[Path, dict[Path, str]]:
    """An absolute path's real one, and the links that it passes through."""
    links: dict[Path, str] = {}
    if os.path.realpath(path) == str(path):
        return path, links
    reached, ahead = Path(path.anchor), list(path.parts[1:])
    for _link in range(MAX_LINKS):
        while ahead and not os.path.islink(reached / ahead[0]):
            reached = Path(os.path.normpath(reached / ahead.pop(0)))
        if not ahead:
            break
        link = reached / ahead.pop(0)
        links[link] = os.readlink(link)
        ahead[:0] = Path(links[link]).parts
    return reached.joinpath(*ahead), links
