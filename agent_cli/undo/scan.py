"""A stamp for every entry of a tree, which differs whenever the entry does."""

import contextlib
import os
import stat
import sys
import time
from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..core.threads import stop_if_abandoned
from ..workspace import TO_LIST, Ignore, Workspace, entries_of, is_link, status_of
from .remade import CACHE_NAMES, is_cache, is_remade, may_be_remade, outline
from .states import remade_folder_state, unkept_state

if TYPE_CHECKING:
    from .notifier import Notifier

MAX_ENTRIES = 300_000
WATCHED_FROM = 10_000  # entries; a smaller tree is quick enough to read whole each time
ROOT_ITSELF = ""  # the name under which a tree lists its own folder, for the sake of its mode
Stamps = dict[str, int | None]  # by name; None: read it again next time


class TooLarge(Exception):
    """The workspace has more entries than are watched."""


def settled_before(moment: int, info: os.stat_result) -> bool:
    """Whether a new write would change the stamp.

    One within the same tick of the file system's clock would not.
    """
    # On Windows, ctime is the birth.
    changed = info.st_mtime_ns if sys.platform == "win32" else info.st_ctime_ns
    has_fractions_of_seconds = changed % 1_000_000_000 != 0
    tick = 50_000_000 if has_fractions_of_seconds else 2_000_000_000
    return changed <= moment - tick


@dataclass
class Listing:
    """One folder."""

    stamps: Stamps = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    # A write through another hard link raises no event here.
    linked: set[str] = field(default_factory=set)
    has_marker: bool = False  # a tool may have made it


@dataclass
class Scan:
    # By folder, which is empty or ends with a slash.
    stamps: dict[str, Stamps] = field(default_factory=dict)
    # The state of each folder that is not entered.
    outlined: dict[str, str] = field(default_factory=dict)
    # The name, size and mode of each file, if asked for.
    files: dict[str, list[tuple[str, int, int]]] = field(default_factory=dict)


class TreeScanner:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._root = os.path.join(workspace.root, "")
        self._notifier: Notifier | None = None
        self._watched: dict[str, Listing] = {}  # true but for what the notifier has to tell
        self._identity = (0, 0)

    def scan(self, with_files: bool = False, go_on_watching: Container[str] = ()) -> Scan:
        """Stamps every entry of the tree.

        With `with_files`, the first scan also lists the regular files that are not being written.
        `go_on_watching` names folders to read even if they have come to look like dependencies or
        build output.
        """
        earlier = self._watched
        self._watched = {}  # if this is cut short, nothing is taken on trust next time
        names, anew = self._notifier.take() if self._notifier else ({}, set())
        if not self._is_same_root():
            earlier = {}
        scan = Scan()
        watched = {}
        ignore = Ignore(self._workspace)
        pending = [("", False)]
        count = 0
        while pending:
            stop_if_abandoned()
            folder, replaced = pending.pop()
            replaced = replaced or folder in anew
            known = None if replaced else earlier.get(folder)
            listing: Listing | None
            if known:
                listing = self._update(folder, known, names.get(folder, ()))
                watched[folder] = listing
            else:
                is_watched = self._notifier and self._notifier.watch(self._root + folder, folder)
                files = scan.files.setdefault(folder, []) if with_files else None
                listing = self._list(folder, files)
                if is_watched and listing:
                    watched[folder] = listing
            if listing is None:
                self._add_outline(scan, folder, unkept_state)
                continue
            may_be_skipped = listing.has_marker and folder not in go_on_watching
            if may_be_skipped and self._is_remade(folder, listing, ignore):
                self._add_outline(scan, folder, remade_folder_state)
                continue
            if listing.linked and earlier:
                new_links = listing.linked - earlier.get(folder, Listing()).linked
                if new_links:
                    # The file's other name may have changed without an event.
                    return self.scan(go_on_watching=go_on_watching)
            scan.stamps[folder] = listing.stamps
            if listing.folders:
                pending += [(f"{folder}{name}/", replaced) for name in listing.folders]
            count += len(listing.stamps)
            if count > MAX_ENTRIES:
                raise TooLarge
            if count - len(listing.stamps) <= WATCHED_FROM < count:
                self._start_notifier()
        self._watched = watched
        with contextlib.suppress(OSError, KeyError):
            scan.stamps[""] = scan.stamps[""] | {ROOT_ITSELF: os.stat(self._workspace.root).st_mode}
        return scan

    def _is_remade(self, folder: str, listing: Listing, ignore: Ignore) -> bool:
        return bool(folder) and is_remade(self._root, folder[:-1], listing.stamps, ignore)

    def _is_same_root(self) -> bool:
        before = self._identity
        self._identity = (0, 0)
        with contextlib.suppress(OSError):
            info = os.stat(self._root)
            self._identity = info.st_dev, info.st_ino
        return before == self._identity

    def _start_notifier(self) -> None:
        from .notifier import Notifier

        with contextlib.suppress(OSError):
            self._notifier = self._notifier or Notifier()

    def _add_outline(self, scan: Scan, folder: str, state_of: Callable[[int], str]) -> None:
        scan.files.pop(folder, None)
        if folder:
            parent, slash, name = folder[:-1].rpartition("/")
            stamp = outline(self._root + folder[:-1])
            scan.stamps[parent + slash] = scan.stamps[parent + slash] | {name: stamp}
            scan.outlined[folder[:-1]] = state_of(stamp)

    def _list(self, folder: str, files: list[tuple[str, int, int]] | None) -> Listing | None:
        now = time.time_ns()
        try:
            found = _statuses(self._root + folder)
        except OSError:
            return None
        if files is not None:
            files += [
                (name, info.st_size, info.st_mode)
                for name, info in found
                if stat.S_ISREG(info.st_mode) and name != ".git" and settled_before(now, info)
            ]
        return self._enter(folder, found, Listing())

    def _update(self, folder: str, known: Listing, changed: Collection[str]) -> Listing:
        if not changed and not known.linked:
            return known
        names = known.linked.union(changed)
        stamps = dict(known.stamps)
        found = []
        for name in names:
            stamps.pop(name, None)
            with contextlib.suppress(OSError):
                found.append((name, status_of(self._root + folder + name, TO_LIST)))
        return self._enter(folder, found, Listing(stamps, known.folders - names))

    def _enter(
        self, folder: str, found: Iterable[tuple[str, os.stat_result]], listing: Listing
    ) -> Listing:
        for name, info in found:
            mode = info.st_mode
            if name == ".git":  # only whether it is there, so that its loss can be named
                listing.stamps[name] = 0
            elif name in CACHE_NAMES and is_cache(self._root + folder + name):
                continue
            elif not stat.S_ISDIR(mode):
                listing.stamps[name] = hash(
                    (mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino)
                )
                if info.st_nlink > 1:
                    listing.linked.add(name)
            elif folder + name not in self._workspace.hidden:
                listing.stamps[name] = mode
                if sys.platform != "win32" or not is_link(self._root + folder + name):
                    listing.folders.add(name)
        listing.has_marker = may_be_remade(folder[:-1], listing.stamps)
        return listing


def _statuses(folder: str) -> list[tuple[str, os.stat_result]]:
    found = []
    with entries_of(folder, TO_LIST) as entries:
        for entry in entries:
            try:
                found.append((entry.name, entry.stat(follow_symlinks=False)))
            except PermissionError:
                # The folder cannot be entered, which is not to say that it is empty.
                if sys.platform != "win32":
                    raise
            except OSError:
                continue
    return found
