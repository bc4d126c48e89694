"""A stamp for every entry of a tree, which differs whenever the entry does."""

import contextlib
import os
import stat
import sys
import time
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..core.threads import stop_if_abandoned
from ..workspace import TO_LIST, Ignore, Workspace, entries_of, is_link, status_of
from .remade import CACHE_NAMES, is_cache, is_remade, may_be_remade, outline

if TYPE_CHECKING:
    from .notifier import Notifier

MAX_ENTRIES = 300_000
WATCHED_FROM = 10_000  # entries; a smaller tree is quick enough to read whole each time
ROOT_ITSELF = ""  # the name under which a tree lists its own folder, for the sake of its mode
Stamps = dict[str, int | None]  # by name; None: read it again next time


class TooLarge(Exception):
    """The workspace has more entries than are watched."""


def settled_before(moment: int, info: os.stat_result) -> bool:
    """Whether a new write would change the stamp. One within the same tick of the file system's clock would not."""
    changed = (
        info.st_mtime_ns if sys.platform == "win32" else info.st_ctime_ns
    )  # there, ctime is the birth
    return changed <= moment - (50_000_000 if changed % 1_000_000_000 else 2_000_000_000)


@dataclass
class Listing:
    """One folder."""

    stamps: Stamps = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    linked: set[str] = field(
        default_factory=set
    )  # a write through another hard link raises no event here
    has_marker: bool = False  # a tool may have made it


@dataclass
class Scan:
    stamps: dict[str, Stamps] = field(
        default_factory=dict
    )  # by folder, which is empty or ends with a slash
    outlined: dict[str, str] = field(
        default_factory=dict
    )  # the state of each folder that is not entered
    files: dict[str, list[tuple[str, int, int]]] = field(
        default_factory=dict
    )  # name, size and mode, if asked for


class Scanner:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._root = workspace, os.path.join(workspace.root, "")
        self._notifier: Notifier | None = None
        self._watched: dict[str, Listing] = {}  # true but for what the notifier has to tell
        self._identity = (0, 0)

    def scan(self, with_files: bool = False, go_on_watching: Container[str] = ()) -> Scan:
        """With `with_files`, the first scan also lists the regular files that are not being written.

        `go_on_watching` names folders to read even if they have come to look like dependencies or build output.
        """
        earlier, self._watched = (
            self._watched,
            {},
        )  # if this is cut short, nothing is taken on trust next time
        names, anew = self._notifier.take() if self._notifier else ({}, set())
        if not self._is_same_root():
            earlier = {}
        scan, watched, ignore = Scan(), {}, Ignore(self._workspace)
        pending, count = [("", False)], 0
        while pending:
            stop_if_abandoned()
            folder, replaced = pending.pop()
            replaced, listing = replaced or folder in anew, None
            if not replaced and (known := earlier.get(folder)):
                listing = watched[folder] = self._update(folder, known, names.get(folder, ()))
            else:
                is_watched = self._notifier and self._notifier.watch(self._root + folder, folder)
                listing = self._list(
                    folder, scan.files.setdefault(folder, []) if with_files else None
                )
                if is_watched and listing:
                    watched[folder] = listing
            if listing is None:
                self._add_outline(scan, folder, "x")
                continue
            if (
                listing.has_marker
                and folder not in go_on_watching
                and self._is_remade(folder, listing, ignore)
            ):
                self._add_outline(scan, folder, "r")
                continue
            if (
                listing.linked
                and earlier
                and not listing.linked <= earlier.get(folder, Listing()).linked
            ):
                # A new hard link: the file's other name may have changed without an event.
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
        before, self._identity = self._identity, (0, 0)
        with contextlib.suppress(OSError):
            info = os.stat(self._root)
            self._identity = info.st_dev, info.st_ino
        return before == self._identity

    def _start_notifier(self) -> None:
        from .notifier import Notifier

        with contextlib.suppress(OSError):
            self._notifier = self._notifier or Notifier()

    def _add_outline(self, scan: Scan, folder: str, kind: str) -> None:
        scan.files.pop(folder, None)
        if folder:
            parent, slash, name = folder[:-1].rpartition("/")
            stamp = outline(self._root + folder[:-1])
            scan.stamps[parent + slash] = scan.stamps[parent + slash] | {name: stamp}
            scan.outlined[folder[:-1]] = f"{kind}:{stamp}"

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
        stamps, found = dict(known.stamps), []
        for name in names:
            stamps.pop(name, None)
            with contextlib.suppress(OSError):
                found.append((name, status_of(self._root + folder + name, TO_LIST)))
        return self._enter(folder, found, Listing(stamps, known.folders - names))

    def _enter(
        self, folder: str, found: Iterable[tuple[str, os.stat_result]], listing: Listing
    ) -> Listing:
        for name, info in found:
            if name == ".git":  # only whether it is there, so that its loss can be named
                listing.stamps[name] = 0
            elif name in CACHE_NAMES and is_cache(self._root + folder + name):
                continue
            elif not stat.S_ISDIR(mode := info.st_mode):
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
                if (
                    sys.platform != "win32"
                ):  # the folder cannot be entered, which is not to say that it is empty
                    raise
            except OSError:
                continue
    return found
