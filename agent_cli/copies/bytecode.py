"""Giving a copy Python's compiled files, without which each run in it compiles everything again."""

import contextlib
import os
import shutil
import time
from pathlib import Path

from ..core.threads import stop_if_abandoned
from .copy import Copy

# Python tells versions of a source apart by size and whole seconds. So a file that was compiled
# just now could pass for another version that is put into the copy.
LEAST_AGE_SECONDS = 2


def add_bytecode(copy: Copy) -> None:
    entries = copy.base.entries
    for folder in {os.path.dirname(path) for path in entries if path.endswith(".py")}:
        stop_if_abandoned()
        cache = Path(folder, "__pycache__")
        with contextlib.suppress(OSError):  # most often there is none
            _copy_cache(copy.original / cache, copy.top / cache)


def _copy_cache(old: Path, new: Path) -> None:
    files = list(os.scandir(old))
    new.mkdir()  # this fails where the copy has something of that name, such as a link
    for file in files:
        age = time.time() - file.stat(follow_symlinks=False).st_mtime
        if file.is_file(follow_symlinks=False) and age > LEAST_AGE_SECONDS:
            shutil.copyfile(file, new / file.name, follow_symlinks=False)
