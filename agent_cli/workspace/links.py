"""Following links as the kernel does. `os.path.realpath` guesses where the kernel would fail."""

import errno
import os
import sys
from pathlib import Path

_MOST_LINKS = 64


def real_path(path: Path) -> Path:
    """Where a path leads, or would once its missing folders were made.

    Raises OSError if that is not certain.
    """
    missing: list[str] = []
    links = 0
    while links < _MOST_LINKS:
        try:
            os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            if path.name in ("..", ""):
                raise
            if os.path.islink(path):
                path = path.parent / os.readlink(path)
                links += 1
            else:
                missing.append(path.name)
                path = path.parent
        else:
            # Some Windows drives cannot answer the strict question.
            return Path(os.path.realpath(path, strict=sys.platform != "win32"), *reversed(missing))
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def names_of(path: Path) -> list[Path]:
    """A path as it was given, and each name that its chain of links goes through."""
    names = [path]
    while os.path.islink(names[-1]) and len(names) < _MOST_LINKS:
        names.append(real_path(names[-1].parent) / os.readlink(names[-1]))
    return names
