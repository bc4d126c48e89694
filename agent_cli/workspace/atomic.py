"""Replacing a file in one step."""

import contextlib
import os
import shutil
import sys
import zlib
from pathlib import Path


def draft_of(path: Path) -> Path:
    """The temporary file for a path. Its name is fixed, so that the draft of a killed process can be found."""
    return path.with_name(f".agent-cli-{zlib.crc32(os.fsencode(path.name)):08x}.tmp")


def write_atomically(path: Path, data: bytes, mode: int) -> None:
    """Replaces a file. A failure at any point, a full disk included, leaves the old file whole."""
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.is_file() and not path.is_symlink():
            with contextlib.suppress(OSError):  # not every file system has owners and extended attributes
                shutil.copystat(path, draft)
                if sys.platform != "win32":
                    os.chown(draft, path.stat().st_uid, path.stat().st_gid)
            os.utime(draft)
        with contextlib.suppress(PermissionError):
            os.chmod(draft, mode)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
