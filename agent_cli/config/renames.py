"""Finding a workspace's conversations again after its folder is renamed."""

import contextlib
import json
import os
import sys
from pathlib import Path

from .folders import Folders, make_private, save_private

VERSION = 1


def folder_identity(root: Path) -> str:
    """What a rename keeps and no copy has: the folder's inode and time of birth. Empty where that is not known.

    The inode alone would not do, as a new folder often gets that of one just deleted.
    """
    with contextlib.suppress(OSError, AttributeError):
        info = root.stat()
        born = getattr(info, "st_birthtime", 0)
        if sys.platform == "win32":
            born = born or info.st_ctime
        elif sys.platform == "linux":
            import ctypes

            wanted, found = (
                0x800,
                ctypes.create_string_buffer(256),
            )  # STATX_BTIME, and a struct statx
            failed = ctypes.CDLL(None).statx(0, os.fsencode(root), 0, wanted, found)
            if (
                not failed
                and int.from_bytes(found.raw[:4], sys.byteorder) & wanted
                and any(found.raw[80:92])
            ):
                born = found.raw[80:92].hex()
        return f"{info.st_ino}:{born}" if born else ""
    return ""


def _record_of(folders: Folders, root: Path) -> Path:
    return folders.data / "places" / f"{root.stat().st_ino}.json"


def note_place(folders: Folders, root: Path, renamed: bool = False) -> None:
    """Records under which name this folder is used. An earlier name is kept until all has been fetched from there."""
    if not renamed and earlier_name(folders, root):
        return
    identity = folder_identity(root)
    text = json.dumps({"version": VERSION, "workspace": str(root), "folder": identity})
    with contextlib.suppress(OSError):
        record = _record_of(folders, root)
        if identity and not (record.exists() and record.read_text("utf-8") == text):
            save_private(record, text)


def earlier_name(folders: Folders, root: Path) -> Path | None:
    """The name that this very folder had when it was last used, if that is another and no longer leads to it."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads(_record_of(folders, root).read_bytes())
        old = Path(record["workspace"])
        is_renamed = (
            record["version"] == VERSION
            and old != root
            and record["folder"] == folder_identity(root)
        )
        if is_renamed and not (
            os.path.realpath(old) == str(old) and old.exists() and old.samefile(root)
        ):
            return old
    return None


def move_records(folders: Folders, old: Path, root: Path) -> None:
    """Moves undo's record and the held changes. What was allowed or trusted stays behind, and is asked anew."""
    for kind, suffix in (("undo", ""), ("held", ".json")):
        source, target = (
            folders.of_workspace(kind, place).with_suffix(suffix) for place in (old, root)
        )
        with contextlib.suppress(OSError):
            if source.exists() and not target.exists():
                make_private(target.parent)
                source.rename(target)
