"""Saving what is at a path into the journal, as far as there is room."""

import contextlib
import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from ..workspace import TO_ENTER, AnyPath, open_file, place_of, status_of
from .large import layout_of
from .states import MAX_FILE_BYTES, State, is_unkept_file, read_state
from .store import MAX_LARGE_BYTES, Records

MAX_SMALL_BYTES = 1 << 30  # at one time


def bytes_on_disk(info: os.stat_result) -> int:
    blocks: int | None = getattr(info, "st_blocks", None)
    return info.st_size if blocks is None else min(info.st_size, blocks * 512)


@dataclass
class Room:
    """The bytes that may still be saved: of files up to `MAX_FILE_BYTES`, and of larger ones."""

    small: int
    large: int

    @classmethod
    def beside(cls, folder: Path, large_in_use: int = 0) -> "Room":
        """For a journal in this folder. Large files never take more than half of what is free."""
        existing = next(place for place in (folder, *folder.parents) if place.exists())
        free = shutil.disk_usage(existing).free
        return cls(MAX_SMALL_BYTES, min(MAX_LARGE_BYTES - large_in_use, free // 2))

    def take(self, info: os.stat_result) -> bool:
        """Sets room aside for a regular file. False if there is not enough."""
        if info.st_size <= MAX_FILE_BYTES:
            fits = info.st_size <= max(self.small, 0)
            self.small -= info.st_size if fits else 0
        else:
            fits = bytes_on_disk(info) <= self.large
            self.large -= bytes_on_disk(info) if fits else 0
        return fits


def save_state(
    path: AnyPath, records: Records, room: Room, info: os.stat_result | None = None
) -> State:
    """What is at a path, with its content saved if it fits.

    `info` spares a look, where the caller has just had one.
    """
    with contextlib.suppress(OSError):
        info = info or status_of(path, TO_ENTER)
    if info is None or not stat.S_ISREG(info.st_mode):
        return read_state(str(path), records.keep)
    if not room.take(info):
        return read_state(str(path), limit=0)
    state = read_state(str(path), records.keep)
    if info.st_size > MAX_FILE_BYTES and is_unkept_file(state):
        return large_state(path, records) or state
    return state


def large_state(path: AnyPath, records: Records | None = None) -> State:
    """The state of a large file, which is saved if there are `records`.

    None if it cannot be read or saved.
    """
    try:
        with place_of(path, TO_ENTER) as place:
            file = open_file(place, borrow=True)
        with file:
            layout = layout_of(file, records.pieces.store if records else None)
            state = layout.state(os.fstat(file.fileno()).st_mode)
    except OSError:
        return None
    if records:
        records.keep_anew(state, layout.encode())
    return state
