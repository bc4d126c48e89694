"""Noticing that something other than git has rewritten or deleted git's own files."""

import contextlib
import hashlib
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from ..workspace import open_path
from .scan import settled_before

Stamp = tuple[int, int, int]
# What a sound `HEAD` holds: `ref: refs/heads/main`, or a commit's id.
_HEAD = re.compile(r"ref: refs/\S+|[0-9a-f]{40,64}")
# An object's id without its first two digits, which name its folder.
_LOOSE_OBJECT = re.compile(r"[0-9a-f]{38,62}")
_HASHES = ("sha1", "sha256")


class Folder(NamedTuple):
    stamp: Stamp | None  # None if it is too fresh to be relied on
    inodes: dict[str, int]


class Innards(NamedTuple):
    head: str
    summed: dict[Path, Stamp]  # the index and the packs, each of which ends in its checksum
    loose: dict[str, Folder]


def _stamp(info: os.stat_result) -> Stamp:
    return info.st_ino, info.st_size, info.st_mtime_ns


def look_inside(own: Path, common: Path, head: str, earlier: Innards | None) -> Innards:
    """Folders of objects that have not changed since the `earlier` look are not listed again."""
    summed = {}
    with contextlib.suppress(OSError, ValueError):
        summed[own / "index"] = _stamp(os.stat(own / "index"))
    with contextlib.suppress(OSError, ValueError), os.scandir(common / "objects/pack") as entries:
        packs = [entry for entry in entries if entry.name.endswith((".pack", ".idx"))]
        summed |= {Path(pack.path): _stamp(pack.stat()) for pack in packs}
    loose = {}
    with contextlib.suppress(OSError, ValueError), os.scandir(common / "objects") as entries:
        for entry in entries:
            if len(entry.name) == 2:
                known = earlier.loose.get(entry.name) if earlier else None
                with contextlib.suppress(OSError):
                    loose[entry.name] = _list(entry.path, known)
    return Innards(head, summed, loose)


def _list(folder: str, earlier: Folder | None) -> Folder:
    info = os.stat(folder)
    if earlier and earlier.stamp == _stamp(info):
        return earlier
    stamp = _stamp(info) if settled_before(time.time_ns(), info) else None
    with os.scandir(folder) as entries:
        objects = [entry for entry in entries if _LOOSE_OBJECT.fullmatch(entry.name)]
        return Folder(stamp, {entry.name: entry.inode() for entry in objects})


def damaged_parts(before: Innards, after: Innards) -> list[str]:
    """Which of `HEAD`, `index` and `objects` have changed in a way that loses something."""
    parts = set()
    if before.head != after.head and not _HEAD.fullmatch(after.head):
        parts.add("HEAD")
    rewritten = {path for path, stamp in after.summed.items() if before.summed.get(path) != stamp}
    for path in rewritten & before.summed.keys():
        # git touches a pack to keep it from being pruned, and a pack can be too large to read for
        # that.
        is_only_touched = (
            path.suffix == ".pack" and before.summed[path][:2] == after.summed[path][:2]
        )
        if not is_only_touched and not has_its_checksum(path):
            parts.add(_part(path))
    was_repacked = any(path.suffix == ".pack" for path in rewritten)
    removed = before.summed.keys() - after.summed.keys()
    parts.update(_part(path) for path in removed)
    if was_repacked and removed:
        parts.discard("objects")
    if _lost_loose_objects(before, after, was_repacked):
        parts.add("objects")
    return sorted(parts)


def _part(path: Path) -> str:
    return "index" if path.name == "index" else "objects"


def _lost_loose_objects(before: Innards, after: Innards, was_repacked: bool) -> bool:
    """git never replaces an object's file, and deletes one without loss only when it packs it."""
    for name, old in before.loose.items():
        new = after.loose.get(name, Folder(None, {}))
        if new is old:
            continue
        for file, inode in old.inodes.items():
            is_lost = new.inodes.get(file) != inode
            if is_lost and not was_repacked:
                return True
    return False


def plainly_damaged_parts(innards: Innards) -> list[str]:
    """What can be told with nothing to compare with."""
    parts = [] if _HEAD.fullmatch(innards.head) else ["HEAD"]
    for path in innards.summed:
        if path.name == "index" and not has_its_checksum(path):
            parts.append("index")
    return parts


def has_its_checksum(path: Path) -> bool:
    with contextlib.suppress(OSError), open_path(os.path.realpath(path)) as file:
        size = os.fstat(file.fileno()).st_size
        for name in _HASHES:
            digest = hashlib.new(name, usedforsecurity=False)
            file.seek(0)
            content_size = size - digest.digest_size
            while file.tell() < content_size:
                block = file.read(min(content_size - file.tell(), 1 << 20))
                if not block:
                    break
                digest.update(block)
            # With index.skipHash, git writes zeros.
            if file.read(digest.digest_size) in (digest.digest(), bytes(digest.digest_size)):
                return True
    return False
