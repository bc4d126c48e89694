"""Finding out what a command did, by comparing the workspace with how it was last seen."""

import contextlib
import json
import os
import random
import sqlite3
import stat
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ...core.i18n import _
from ...core.threads import stop_if_abandoned
from ..gate import Workspace
from .pack import MAX_BASELINE_BYTES, States, unpack, write_pack
from .scan import MAX_ENTRIES as MAX_ENTRIES
from .scan import Scan, Scanner, Stamps, settled_before
from .scan import TooLarge as TooLarge
from .states import MAX_FILE_BYTES, Change, is_kept, read_state
from .store import MAX_AGE, MAX_TOTAL_BYTES, Records, Store


class Trees:
    """The tree of each root, by the prefix that its paths have."""

    def __init__(self, workspace: Workspace, store: Store, progress: Callable[[str], None]) -> None:
        self.workspace, self._store, self._progress = workspace, store, progress
        self._trees: dict[str, Tree] = {}

    @property
    def prefixes(self) -> list[str]:
        return ["", *(root.as_posix().rstrip("/") + "/" for root in self.workspace.roots[1:])]

    @property
    def repositories(self) -> list[str]:
        """Every .git that the last scan met."""
        return [prefix + path for prefix in self.prefixes for path in self.at(prefix).repositories]

    def at(self, prefix: str) -> "Tree":
        if prefix not in self._trees:
            part = Workspace(Path(prefix), self.workspace.own_data) if prefix else self.workspace
            self._trees[prefix] = Tree(part, prefix, self._store.folder, self._progress)
        return self._trees[prefix]


class Baseline(NamedTuple):
    scanner: Scanner
    scan: Scan
    states: States


class Tree:
    def __init__(self, workspace: Workspace, prefix: str, folder: Path, progress: Callable[[str], None]) -> None:
        self.repositories: list[str] = []  # every .git that the last scan met
        self._workspace, self._prefix, self._key = workspace, prefix, os.fsencode(prefix)
        self._root, self._scanner = os.path.join(workspace.root, ""), Scanner(workspace)
        self._pack = folder / f"baseline-{zlib.crc32(self._key):08x}.pack"
        self.draft = self._pack.with_suffix(".draft")
        self._progress, self._report_at = progress, 0.0
        self._generation = -1
        self._stamps: dict[str, Stamps] = {}
        self._states: States = {}

    def needs_baseline(self, records: Records) -> bool:
        """Whether it was never seen, or its pack is cut short or too old to go on holding what was deleted."""
        if not (size := records.fact(self._pack.name)):
            return not self._stored_generation(records)
        with contextlib.suppress(OSError):
            info = self._pack.stat()
            return info.st_size != size or info.st_mtime < time.time() - MAX_AGE
        return True

    def make_baseline(self) -> Baseline:
        """The slow part of a first look, which needs no transaction and so keeps nobody waiting."""
        self._report_at, scanner = time.monotonic() + 0.5, Scanner(self._workspace)
        scan = scanner.scan(with_files=True)
        try:
            return Baseline(scanner, scan, write_pack(self._root, scan, self.draft, self._tick))
        except OSError:  # `sync` then saves the files in the slow way, which takes less room
            return Baseline(scanner, scan, {})

    def adopt(self, records: Records, baseline: Baseline) -> None:
        """Starts afresh from a baseline. It lacks some entries, so a sync must follow while no command runs."""
        self._generation, self._scanner, self._states = -1, baseline.scanner, baseline.states
        self._stamps = {
            folder: {name: stamps[name] for name in states}
            for folder, states in baseline.states.items()
            for stamps in [baseline.scan.stamps[folder]]
        }
        self._pack.unlink(missing_ok=True)
        records.set_fact(self._pack.name, self.draft.replace(self._pack).stat().st_size if baseline.states else 0)
        records.execute("DELETE FROM folders WHERE prefix = ?", (self._key,))
        self._save(records, self._stamps)

    def sync(self, records: Records, compare: bool) -> list[Change]:
        """Stores what is new. With `compare`, returns what differs from the last sync of any process."""
        self._load(records)
        generation, self._generation = self._generation, -1  # until this is through, memory may be ahead of the file
        started, self._report_at = time.time_ns(), time.monotonic() + 0.5
        scan = self._scanner.scan(go_on_watching=self._stamps if compare else ())
        self.repositories = [f"{folder}.git" for folder, stamps in scan.stamps.items() if ".git" in stamps]
        old, new = self._stamps, scan.stamps
        differing = [folder for folder in new.keys() | old.keys() if new.get(folder) != old.get(folder)]
        stale = {(f, name) for f in differing for name, _stamp in new.get(f, {}).items() ^ old.get(f, {}).items()}
        self._stamps = new | {folder: dict(new[folder]) for folder in differing if folder in new}  # the scanner's stay
        changes = self._read(records, stale, scan.bulk, started, compare)
        if differing:
            self._save(records, differing)
        else:
            self._generation = generation
        # What lies in a folder that was or is unwatched did not really appear or vanish.
        blind = tuple(
            f"{path}/" for path, before, after in changes if before and after and {before[0], after[0]} == {"d", "x"}
        )
        return [
            change._replace(path=self._prefix + change.path) for change in changes if not change.path.startswith(blind)
        ]

    def _stored_generation(self, records: Records) -> int:
        row = records.execute("SELECT generation FROM roots WHERE prefix = ?", (self._key,)).fetchone()
        return (row and row[0]) or 0

    def _load(self, records: Records) -> None:
        if self._generation != (stored := self._stored_generation(records)):
            self._generation, self._stamps, self._states = -1, {}, {}
            for key, entries in records.execute("SELECT folder, entries FROM folders WHERE prefix = ?", (self._key,)):
                try:
                    self._stamps[os.fsdecode(key)], self._states[os.fsdecode(key)] = json.loads(entries)
                except ValueError as error:
                    raise sqlite3.DatabaseError(error) from None
            self._generation = stored

    def _save(self, records: Records, folders: Iterable[str]) -> None:
        for folder in folders:
            key = self._key, os.fsencode(folder)
            if folder in self._stamps:
                entries = json.dumps([self._stamps[folder], self._states.setdefault(folder, {})])
                records.execute("REPLACE INTO folders VALUES (?, ?, ?)", (*key, entries))
            else:
                records.execute("DELETE FROM folders WHERE prefix = ? AND folder = ?", key)
                self._states.pop(folder, None)
        self._generation = random.SystemRandom().getrandbits(48)
        records.execute("REPLACE INTO roots VALUES (?, ?)", (self._key, self._generation))

    def _tick(self, done: int, total: int) -> None:
        stop_if_abandoned()
        if time.monotonic() > self._report_at:
            self._progress(_("Saving the workspace for undo: {done} of {total} files", done=done, total=total))
            self._report_at = time.monotonic() + 0.5

    def _read(
        self, records: Records, stale: set[tuple[str, str]], bulk: set[str], started: int, compare: bool
    ) -> list[Change]:
        sizes = dict.fromkeys(stale, 0)
        for folder, name in stale:
            with contextlib.suppress(OSError):
                info = os.lstat(self._root + folder + name)
                sizes[folder, name] = info.st_size
                is_file = name in self._stamps.get(folder, {}) and stat.S_ISREG(info.st_mode)
                if is_file and not settled_before(started, info):
                    self._stamps[folder][name] = None
        room, changes = min(MAX_BASELINE_BYTES, MAX_TOTAL_BYTES - records.size()), []
        for done, (folder, name) in enumerate(sorted(stale, key=sizes.__getitem__)):  # small files first
            self._tick(done, len(stale))
            path, states, stamps = folder + name, self._states.setdefault(folder, {}), self._stamps.get(folder, {})
            before, after = states.pop(name, None), None
            if name == ".git" and name in stamps:
                states[name] = "x:git"
                continue
            if name in stamps:
                limit = max(0, min(MAX_FILE_BYTES, room))
                after = f"x:{stamps[name]}" if path in bulk else read_state(self._root + path, records.keep, limit)
                states[name] = after
                room -= sizes[folder, name] if is_kept(after) else 0
            if compare and before and before[0] == "p":
                before = unpack(self._pack, before, records)
            if compare and before != after:
                changes.append(Change(path, before, after))
        return changes
