"""Finding out what a command did, by comparing the workspace with how it was last seen."""

import atexit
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

from ..core.i18n import _
from ..core.threads import stop_if_abandoned
from ..workspace import TO_ENTER, Workspace, status_of
from .pack import States, unpack, write_pack
from .saving import Room, bytes_on_disk, save_state
from .scan import ROOT_ITSELF, Scan, Stamps, TreeScanner, settled_before
from .states import (
    MAX_FILE_BYTES,
    REPOSITORY,
    UNREADABLE,
    Change,
    State,
    is_folder,
    is_kept,
    is_large,
    is_packed,
    is_unkept_entry,
    stored_size,
    unkept_size,
)
from .store import MAX_AGE, MAX_TOTAL_BYTES, Records, Store

Entry = tuple[str, str]  # a folder, and a name in it


class Trees:
    """The tree of each root, by the prefix that its paths have."""

    def __init__(self, workspace: Workspace, store: Store, progress: Callable[[str], None]) -> None:
        self.workspace = workspace
        self._store = store
        self._progress = progress
        self._trees: dict[str, Tree] = {}

    @property
    def prefixes(self) -> list[str]:
        return ["", *(root.as_posix().rstrip("/") + "/" for root in self.workspace.roots[1:])]

    @property
    def repositories(self) -> list[str]:
        """Every .git that the last scan met."""
        return [prefix + path for prefix in self.prefixes for path in self.at(prefix).repositories]

    @property
    def unkept_files(self) -> list[str]:
        """The files that the last sync could not save."""
        return sorted(
            prefix + "".join(entry) for prefix in self.prefixes for entry in self.at(prefix).unkept
        )

    def have_baseline(self, prefix: str, is_quiet: Callable[[Records, str], bool]) -> None:
        """Makes the first copy of a tree, if that is due and `is_quiet` finds no command there."""
        tree = self.at(prefix)

        def is_due(records: Records) -> bool:
            return is_quiet(records, prefix) and tree.needs_baseline(records)

        with self._store.open() as records:
            if not is_due(records):
                return
        with self._store.locked(tree.draft.with_suffix(".lock")):
            with self._store.open() as records:
                if not is_due(records):  # another process made it meanwhile
                    return
            # A process that is told to end does not wait for this thread.
            discard = atexit.register(lambda: tree.draft.unlink(missing_ok=True))
            try:
                baseline = tree.make_baseline()
                with self._store.open() as records:
                    if is_due(records):
                        tree.adopt(records, baseline)
                        tree.sync(records, compare=False)
            finally:
                atexit.unregister(discard)
                discard()

    def at(self, prefix: str) -> "Tree":
        if prefix not in self._trees:
            part = Workspace(Path(prefix), self.workspace.own_data) if prefix else self.workspace
            self._trees[prefix] = Tree(part, prefix, self._store.folder, self._progress)
        return self._trees[prefix]


class Baseline(NamedTuple):
    scanner: TreeScanner
    scan: Scan
    states: States


class Tree:
    def __init__(
        self, workspace: Workspace, prefix: str, folder: Path, progress: Callable[[str], None]
    ) -> None:
        self.repositories: list[str] = []  # every .git that the last scan met
        self._workspace = workspace
        self._prefix = prefix
        self._key = os.fsencode(prefix)
        self._root = os.path.join(workspace.root, "")
        self._scanner = TreeScanner(workspace)
        self._pack = folder / f"baseline-{zlib.crc32(self._key):08x}.pack"
        self.draft = self._pack.with_suffix(".draft")
        self._progress = progress
        self._report_at = 0.0
        self._generation = -1
        self._stamps: dict[str, Stamps] = {}
        self._states: States = {}
        self.unkept: set[Entry] = set()  # the files with content that is not saved
        self._large_bytes = 0  # what the saved large files take

    def needs_baseline(self, records: Records) -> bool:
        """Whether the tree was never seen, or its pack is cut short or too old.

        An old pack must not go on holding what was deleted.
        """
        size = records.fact(self._pack.name)
        if not size:
            return not self._stored_generation(records)
        with contextlib.suppress(OSError):
            info = self._pack.stat()
            return info.st_size != size or info.st_mtime < time.time() - MAX_AGE
        return True

    def make_baseline(self) -> Baseline:
        """The slow part of a first look, which needs no transaction and so keeps nobody waiting."""
        self._report_at = time.monotonic() + 0.5
        scanner = TreeScanner(self._workspace)
        scan = scanner.scan(with_files=True)
        try:
            return Baseline(scanner, scan, write_pack(self._root, scan, self.draft, self._tick))
        except OSError:  # `sync` then saves the files in the slow way, which takes less room
            return Baseline(scanner, scan, {})

    def adopt(self, records: Records, baseline: Baseline) -> None:
        """Starts again from a baseline.

        That lacks some entries, so a sync must follow while no command runs.
        """
        self._generation = -1
        self._scanner = baseline.scanner
        self._states = baseline.states
        self._stamps = {}
        for folder, states in baseline.states.items():
            stamps = baseline.scan.stamps[folder]
            self._stamps[folder] = {name: stamps[name] for name in states}
        self._take_stock()
        self._pack.unlink(missing_ok=True)
        pack_size = self.draft.replace(self._pack).stat().st_size if baseline.states else 0
        records.set_fact(self._pack.name, pack_size)
        records.execute("DELETE FROM folders WHERE prefix = ?", (self._key,))
        self._save(records, self._stamps)

    def sync(self, records: Records, compare: bool) -> list[Change]:
        """Stores what is new. With `compare`, returns what differs from any process's last sync."""
        self._load(records)
        generation = self._generation
        self._generation = -1  # until this is through, memory may be ahead of the file
        started = time.time_ns()
        self._report_at = time.monotonic() + 0.5
        scan = self._scanner.scan(go_on_watching=self._stamps if compare else ())
        self.repositories = [
            f"{folder}.git" for folder, stamps in scan.stamps.items() if ".git" in stamps
        ]
        old = self._stamps
        new = scan.stamps
        # A folder without events keeps its very dictionary, which spares comparing the entries.
        differing = [folder for folder, stamps in new.items() if stamps is not old.get(folder)]
        differing = [folder for folder in differing if new[folder] != old.get(folder)]
        differing += old.keys() - new.keys()
        stale: set[Entry] = set()
        for folder in differing:
            unequal = new.get(folder, {}).items() ^ old.get(folder, {}).items()
            stale.update((folder, name) for name, _stamp in unequal)
        # These are copied, so that the scanner's own stay as they are.
        self._stamps = new | {folder: dict(new[folder]) for folder in differing if folder in new}
        changes = self._read(records, stale, scan.outlined, started)
        differing += self._save_large_files(records)
        if differing:
            self._save(records, differing)
        else:
            self._generation = generation
        if not compare:
            return []
        changes = [
            change._replace(before=self._unpacked(change.before, records)) for change in changes
        ]
        changes = [change for change in changes if _is_news(change)]
        unentered = tuple(f"{change.path}/" for change in changes if _was_or_is_outlined(change))
        return [
            change._replace(path=self._prefix + change.path)
            for change in changes
            if not change.path.startswith(unentered)
        ]

    def _stored_generation(self, records: Records) -> int:
        row = records.execute(
            "SELECT generation FROM roots WHERE prefix = ?", (self._key,)
        ).fetchone()
        return (row and row[0]) or 0

    def _load(self, records: Records) -> None:
        stored = self._stored_generation(records)
        if self._generation == stored:
            return
        self._generation = -1
        self._stamps = {}
        self._states = {}
        query = "SELECT folder, entries FROM folders WHERE prefix = ?"
        for key, entries in records.execute(query, (self._key,)):
            try:
                stamps, states = json.loads(entries)
                folder = os.fsdecode(key)
            except ValueError as error:
                raise sqlite3.DatabaseError(error) from None
            self._stamps[folder] = stamps
            self._states[folder] = states
        self._take_stock()
        self._generation = stored

    def _take_stock(self) -> None:
        self.unkept = set()
        self._large_bytes = 0
        for folder, states in self._states.items():
            for name, state in states.items():
                if state and (is_unkept_entry(state) or is_large(state)):
                    self._set((folder, name), state)

    def _set(self, entry: Entry, state: State) -> None:
        folder, name = entry
        self._states.setdefault(folder, {})[name] = state
        self._large_bytes += stored_size(state)
        if unkept_size(state) or state == UNREADABLE:
            self.unkept.add(entry)

    def _pop(self, entry: Entry) -> State:
        folder, name = entry
        state = self._states.setdefault(folder, {}).pop(name, None)
        self._large_bytes -= stored_size(state)
        self.unkept.discard(entry)
        return state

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
            self._progress(
                _("Saving the workspace for undo: {done} of {total} files", done=done, total=total)
            )
            self._report_at = time.monotonic() + 0.5

    def _room(self, records: Records) -> Room:
        room = Room.beside(records.folder, self._large_bytes)
        room.small = min(room.small, MAX_TOTAL_BYTES - records.size())
        return room

    def _read(
        self, records: Records, stale: set[Entry], outlined: dict[str, str], started: int
    ) -> list[Change]:
        """Saves the stale entries, the smallest first. Returns each with its old and new state."""
        if not stale:
            return []
        earlier = {entry: self._pop(entry) for entry in stale}
        statuses = {entry: self._status(entry, started) for entry in stale}
        sizes = {entry: info.st_size if info else 0 for entry, info in statuses.items()}
        room = self._room(records)
        changes = []
        for done, entry in enumerate(sorted(stale, key=sizes.__getitem__)):
            self._tick(done, len(stale))
            folder, name = entry
            path = folder + name
            after = None
            if name in self._stamps.get(folder, {}):
                if name == ".git":
                    self._set(entry, REPOSITORY)
                    continue
                after = outlined.get(path) or save_state(
                    self._root + path, records, room, statuses[entry]
                )
                self._set(entry, after)
            changes.append(Change(path, earlier[entry], after))
        return changes

    def _status(self, entry: Entry, started: int) -> os.stat_result | None:
        """An entry's status, if it is there.

        A file is also marked to be read again, if it is so fresh that a further write might not
        change its stamp.
        """
        folder, name = entry
        if name not in self._stamps.get(folder, {}):
            return None
        try:
            info = status_of(self._root + folder + name, TO_ENTER)
        except OSError:
            return None
        if not stat.S_ISREG(info.st_mode) or settled_before(started, info):
            return info
        if info.st_size > MAX_FILE_BYTES:  # a moment's wait costs less than reading it twice
            if not settled_before(time.time_ns(), info):
                time.sleep(0.05)
            if settled_before(time.time_ns(), info):
                return info
        self._stamps[folder][name] = None
        return info

    def _save_large_files(self, records: Records) -> list[str]:
        """Saves the unkept ones for which there is room by now. Returns their folders."""
        sizes = {
            (folder, name): unkept_size(self._states[folder][name]) for folder, name in self.unkept
        }
        large = [entry for entry, size in sizes.items() if size > MAX_FILE_BYTES]
        waiting = sorted(large, key=sizes.__getitem__)
        if not waiting:
            return []
        room = self._room(records)
        folders = []
        for done, (folder, name) in enumerate(waiting):
            self._tick(done, len(waiting))
            with contextlib.suppress(OSError):
                info = status_of(self._root + folder + name, TO_ENTER)
                if bytes_on_disk(info) > room.large:
                    continue
                state = save_state(self._root + folder + name, records, room, info)
                if is_large(state):
                    self._pop((folder, name))
                    self._set((folder, name), state)
                    folders.append(folder)
        return folders

    def _unpacked(self, state: State, records: Records) -> State:
        return unpack(self._pack, state, records) if state and is_packed(state) else state


def _is_news(change: Change) -> bool:
    if change.path == ROOT_ITSELF and not (is_folder(change.before) and is_folder(change.after)):
        return False
    return change.before != change.after


def _was_or_is_outlined(change: Change) -> bool:
    """Whether a folder was or is not entered. What lies in it did not really appear or vanish."""
    states = change.before, change.after
    return any(map(is_folder, states)) and not all(map(is_kept, states))
