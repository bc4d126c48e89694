"""Finding out what a command did, by comparing the workspace with how it was last seen."""

import contextlib
import json
import os
import random
import sqlite3
import stat
import sys
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from ...core.i18n import _
from ...core.threads import stop_if_abandoned
from ..gate import Workspace
from ..ignore import Ignore
from .states import MAX_FILE_BYTES, Change, State, is_kept, read_state
from .store import MAX_TOTAL_BYTES, Records

MAX_ENTRIES = 300_000
MAX_BASELINE_BYTES = 1 << 30
CACHES = frozenset(["__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"])
DEPENDENCIES = frozenset(["node_modules", ".tox", ".nox", ".gradle", ".next", ".terraform"])
BUILD_OUTPUT = frozenset(["build", "dist", "target", "out", "obj", "vendor"])  # only where git ignores them
_UNWATCHED = CACHES | {".git"}
Stamps = dict[str, int | None]  # by name; None: read it again next time


class TooLarge(Exception):
    """The workspace has more entries than are watched."""


class Trees:
    """The tree of each root, by the prefix that its paths have."""

    def __init__(self, workspace: Workspace, progress: Callable[[str], None]) -> None:
        self.workspace, self._progress = workspace, progress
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
            self._trees[prefix] = Tree(part, prefix, self._progress)
        return self._trees[prefix]


def is_bulk(workspace: Workspace, relative: str, ignore: Ignore) -> bool:
    """Whether it is a dependency or build folder, which can be made again and so is not kept."""
    name = relative.rpartition("/")[2]
    if name in DEPENDENCIES or (name in BUILD_OUTPUT and ignore.ignores(relative, True)):
        return True
    return os.path.exists(f"{workspace.root}/{relative}/pyvenv.cfg")


class Tree:
    def __init__(self, workspace: Workspace, prefix: str, progress: Callable[[str], None]) -> None:
        self._prefix, self._key = prefix, os.fsencode(prefix)
        self.repositories: list[str] = []  # every .git that the last scan met
        self._workspace, self._progress = workspace, progress
        self._root = os.path.join(workspace.root, "")
        self._generation = -1.0
        self._stamps: dict[str, Stamps] = {}
        self._states: dict[str, dict[str, State]] = {}

    def sync(self, records: Records) -> list[Change]:
        """Stores what is new, and returns all that differs from the last sync, which any process may have made."""
        self._load(records)
        self._generation = -1  # until this is through, memory may be ahead of the file
        started = time.time_ns()
        scanned, bulk = self._scan()
        differing = [
            folder for folder in scanned.keys() | self._stamps.keys() if scanned.get(folder) != self._stamps.get(folder)
        ]
        stale = [
            (folder, name)
            for folder in differing
            for new, old in [(scanned.get(folder, {}), self._stamps.get(folder, {}))]
            for name in new.keys() | old.keys()
            if new.get(name) is None or new[name] != old.get(name)
        ]
        changes = self._read(records, stale, scanned, bulk, started)
        for folder in differing:
            if folder in scanned:
                entries = json.dumps([scanned[folder], self._states.setdefault(folder, {})])
                records.execute("REPLACE INTO folders VALUES (?, ?, ?)", (self._key, os.fsencode(folder), entries))
            else:
                records.execute("DELETE FROM folders WHERE prefix = ? AND folder = ?", (self._key, os.fsencode(folder)))
                self._states.pop(folder, None)
        if differing:
            records.execute("REPLACE INTO roots VALUES (?, ?)", (self._key, random.getrandbits(48)))
        self._stamps, self._generation = scanned, self._stored_generation(records)
        # What lies in a folder that was or is unwatched did not really appear or vanish.
        blind = {
            change.path
            for change in changes
            if not (is_kept(change.before) and is_kept(change.after)) and change.before and change.after
        }
        return [
            c._replace(path=self._prefix + c.path)
            for c in changes
            if not blind or blind.isdisjoint(map(str, PurePosixPath(c.path).parents))
        ]

    def _stored_generation(self, records: Records) -> int:
        row = records.execute("SELECT generation FROM roots WHERE prefix = ?", (self._key,)).fetchone()
        return (row and row[0]) or 0

    def _load(self, records: Records) -> None:
        if self._generation != self._stored_generation(records):
            self._stamps, self._states = {}, {}
            for key, entries in records.execute("SELECT folder, entries FROM folders WHERE prefix = ?", (self._key,)):
                try:
                    self._stamps[os.fsdecode(key)], self._states[os.fsdecode(key)] = json.loads(entries)
                except ValueError as error:
                    raise sqlite3.DatabaseError(error) from None

    def _scan(self) -> tuple[dict[str, Stamps], set[str]]:
        scanned: dict[str, Stamps] = {}
        bulk: set[str] = set()
        ignore, pending, count = Ignore(self._workspace), [""], 0
        self.repositories = []
        while pending:
            stop_if_abandoned()
            folder = pending.pop()
            listing = None if folder and is_bulk(self._workspace, folder[:-1], ignore) else self._list(folder)
            if listing is None:
                if folder:
                    parent, _slash, name = folder[:-1].rpartition("/")
                    scanned[parent and parent + "/"][name] = _outline(self._root + folder)
                    bulk.add(folder[:-1])
                continue
            scanned[folder], inner = listing
            pending += inner
            if (count := count + len(scanned[folder])) > MAX_ENTRIES:
                raise TooLarge
        return scanned, bulk

    def _list(self, folder: str) -> tuple[Stamps, list[str]] | None:
        stamps: Stamps = {}
        inner = []
        with contextlib.ExitStack() as stack:
            try:
                place: int | str = self._root + folder
                if sys.platform != "win32":  # relative to an open folder, stat does not walk the whole path
                    place = os.open(self._root + folder, os.O_RDONLY)
                    stack.callback(os.close, place)
                entries = stack.enter_context(os.scandir(place))
            except OSError:
                return None
            for entry in entries:
                name = entry.name
                if name in _UNWATCHED:
                    if name == ".git":  # only whether it is there, so that its loss can be named
                        self.repositories.append(folder + name)
                        stamps[name] = 0
                    continue
                try:
                    info = entry.stat(follow_symlinks=False)
                except OSError:
                    continue
                if not stat.S_ISDIR(info.st_mode):
                    stamps[name] = hash((info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino))
                elif folder + name not in self._workspace.hidden:
                    stamps[name] = info.st_mode
                    inner.append(f"{folder}{name}/")
        return stamps, inner

    def _read(
        self, records: Records, stale: list[tuple[str, str]], scanned: dict[str, Stamps], bulk: set[str], started: int
    ) -> list[Change]:
        sizes = dict.fromkeys(stale, 0)
        for folder, name in stale:
            with contextlib.suppress(OSError):
                info = os.lstat(self._root + folder + name)
                sizes[folder, name] = info.st_size
                # A second write within one tick of the file system's clock would leave the stamp as it is.
                tick = 50_000_000 if info.st_ctime_ns % 1_000_000_000 else 2_000_000_000
                if info.st_ctime_ns > started - tick and name in scanned.get(folder, {}) and stat.S_ISREG(info.st_mode):
                    scanned[folder][name] = None
        room = min(MAX_BASELINE_BYTES, MAX_TOTAL_BYTES - records.size())
        changes, report_at = [], time.monotonic() + 0.5
        for done, (folder, name) in enumerate(sorted(stale, key=sizes.__getitem__)):  # small files first
            stop_if_abandoned()
            if time.monotonic() > report_at:
                self._progress(_("Saving the workspace for undo: {done} of {total} files", done=done, total=len(stale)))
                report_at = time.monotonic() + 0.5
            path, states = folder + name, self._states.setdefault(folder, {})
            before, after = states.pop(name, None), None
            if name == ".git" and name in scanned.get(folder, {}):
                states[name] = "x:git"
                continue
            if name in scanned.get(folder, {}):
                limit = max(0, min(MAX_FILE_BYTES, room))
                after = (
                    f"x:{scanned[folder][name]}" if path in bulk else read_state(self._root + path, records.keep, limit)
                )
                states[name] = after
                room -= sizes[folder, name] if is_kept(after) else 0
            if before != after:
                changes.append(Change(path, before, after))
        return changes


def _outline(folder: str) -> int:
    """A cheap sign that something was added to or taken from a folder's upper levels."""
    times, pending = [], [folder]
    for path in pending:
        with contextlib.suppress(OSError):
            times.append(os.lstat(path).st_mtime_ns)
            if len(pending) < 100:
                with os.scandir(path) as entries:
                    inner = [e.path for e in entries if e.is_dir(follow_symlinks=False) and e.name not in _UNWATCHED]
                pending += sorted(inner)[: 100 - len(pending)]
    return hash(tuple(times))
