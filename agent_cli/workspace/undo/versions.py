"""The versions of files that undo, redo, rewind or an attempt overwrote."""

import os
from typing import NamedTuple

from ...core.errors import AgentError
from .journal import Journal
from .restore import Restoration, Restored
from .states import Change, is_folder, is_kept, read_state


class Version(NamedTuple):
    number: int
    path: str
    state: str
    time: float
    cause: str  # what overwrote it: undo, redo, attempt, editor or restore
    label: str


def kept_versions(journal: Journal) -> list[Version]:
    """The latest first."""
    if not journal.store.path.exists():
        return []
    with journal.open() as records:
        rows = records.execute("SELECT * FROM kept ORDER BY number DESC").fetchall()
    return [Version(number, os.fsdecode(path), os.fsdecode(state), *rest) for number, path, state, *rest in rows]


def bring_back(journal: Journal, version: Version) -> Restored:
    """Puts a version in place, and keeps what was there."""
    root = journal.workspace.root
    with journal.store.writing():
        with journal.open() as records:
            current = read_state(str(root / version.path))
            if is_folder(current) or not is_kept(current):
                raise AgentError("What is now at {path} cannot be kept. Move it away first.", path=version.path)
            work = Restoration(root, records, [Change(version.path, current, version.state)], version.label, "restore")
        with journal.store.open() as records:
            return work.apply(records)
