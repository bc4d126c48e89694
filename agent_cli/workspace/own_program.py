"""The files of the running agent-cli that lie where tools and commands can write."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_START_UP_MODULES = ("sitecustomize", "usercustomize")


def program_paths(roots: Iterable[Path], opened: Iterable[str] = ()) -> list[Path]:
    """The package, its environment and its interpreter.

    Those that the `writable` setting names exactly are left out.
    """
    roots = list(roots)
    named = {_real(os.path.expanduser(name)) for name in opened}
    libraries = [
        entry for entry in sys.path if os.path.basename(entry) in ("site-packages", "dist-packages")
    ]
    places = {
        _real(place)
        for place in (str(_PACKAGE), sys.prefix, sys.base_prefix, sys.executable, *libraries)
    }
    inside = {place for place in places if any(map(place.is_relative_to, roots))}
    # A workspace that is itself the environment is not closed as a whole.
    for root in inside.intersection(roots) - {_real(_PACKAGE)}:
        inside.remove(root)
        inside.update(
            root / name for name in ("bin", "Scripts", "pyvenv.cfg") if (root / name).exists()
        )
    return sorted(place for place in inside - named if inside.isdisjoint(place.parents))


def import_folders(roots: Iterable[Path]) -> list[Path]:
    """The folders inside the roots that this Python imports from, as after an editable install."""
    roots = list(roots)
    folders = {_real(entry) for entry in sys.path if os.path.isabs(entry)}
    return sorted(folder for folder in folders if any(map(folder.is_relative_to, roots)))


def runs_at_start_up(name: str) -> bool:
    """Whether Python runs an import folder's entry of this name before the program starts."""
    return name.partition(".")[0].casefold() in _START_UP_MODULES


def is_part_of_program(
    path: Path, roots: Iterable[Path], opened: Iterable[str] = (), removing: bool = False
) -> bool:
    """Whether a change to this real path would change what runs as agent-cli."""
    roots = list(roots)
    folded = _folded(path)
    for place in map(_folded, program_paths(roots, opened)):
        if folded.is_relative_to(place) or (removing and place.is_relative_to(folded)):
            return True
    imported = set(map(_folded, import_folders(roots)))
    return any(
        runs_at_start_up(place.name) and place.parent in imported
        for place in (folded, *folded.parents)
    )


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _folded(path: Path) -> Path:
    return Path(str(path).casefold())  # many file systems ignore case
