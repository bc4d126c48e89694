"""Sparing pytest the files that hold no chosen test. It would import them all before it chooses."""

import contextlib
import glob
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ...workspace import common_start

MOST_GLOBS = 20  # they go into a variable, and Windows drops a long one
_ALWAYS_KEPT = ("__init__.py", "conftest.py")


def globs_of_other_files(chosen: Sequence[str], root: Path, seen: Path) -> list[str]:
    """What lies beside the way to each chosen file. Commands see `root` at `seen`."""
    kept: dict[PurePosixPath, set[str]] = defaultdict(lambda: set(_ALWAYS_KEPT))
    for file in map(PurePosixPath, chosen):
        for step in (file, *file.parents[:-1]):
            kept[step.parent].add(step.name)
    globs = []
    for folder, names in kept.items():
        start = glob.escape((seen / folder).as_posix())
        globs += [f"{start}/{name}" for name in _globs_apart_from(names, _collected(root / folder))]
    return globs[:MOST_GLOBS]


def _collected(folder: Path) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [entry.name for entry in entries if entry.name.endswith(".py") or entry.is_dir()]
    return []


def _globs_apart_from(kept: set[str], names: list[str]) -> Iterator[str]:
    """Each name is known by the first letter in which it differs, so thousands need few globs."""
    letters: dict[str, set[str]] = defaultdict(set)
    for name in names:
        shared = max(common_start(_without_case(name), _without_case(one)) for one in kept)
        letter = name[shared : shared + 1]
        if letter.isalnum():  # a sign would have a meaning between brackets
            letters[name[:shared]].add(letter)
    for start, differing in sorted(letters.items()):
        yield f"{glob.escape(start)}[{''.join(sorted(differing))}]*"


def _without_case(name: str) -> list[str]:
    """As a glob sees it on Windows. A letter at a time, since a small one can be longer."""
    return [letter.lower() for letter in name]
