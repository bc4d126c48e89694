"""Taking a turn's changes back, or making them again."""

import contextlib
import errno
import os
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ..core.i18n import _
from ..workspace import (
    TO_CHANGE,
    TO_ENTER,
    TO_LIST,
    draft_of,
    is_link,
    make_folders,
    names_in,
    place_of,
    remove,
    remove_empty_folder,
    remove_file,
    rename,
    replacing,
    set_mode,
    status_of,
)
from .large import Layout
from .merge import Merger
from .only_copies import find_moves, only_copies
from .remade import is_cache, remade_state
from .saving import large_state
from .states import (
    DAMAGED,
    NOT_RECORDED,
    UNKNOWN,
    Change,
    State,
    digest_of,
    is_folder,
    is_kept,
    is_large,
    is_remade_folder,
    is_symlink,
    is_unkept_file,
    link_target,
    mode_of,
    net,
    read_state,
)
from .store import Records

# Something that is not the turn's is in the way. Any other fault may pass, so the turn stays for
# another try.
_IN_THE_WAY = (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ELOOP)


@dataclass
class Restored:
    label: str
    done: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # each path with the reason
    # A write failed or another conversation is in the way, so the turn keeps its place.
    try_again: bool = False
    # Overwritten, though the user may have saved them.
    by_command: list[str] = field(default_factory=list)
    stays: list[str] = field(default_factory=list)  # sentences on what happened in git


class Restoration:
    """Changes to make in order.

    One transaction plans them and keeps what they overwrite. The next makes them.
    """

    def __init__(
        self,
        root: Path,
        records: Records,
        changes: list[Change],
        label: str,
        cause: str,
        turn: str = "",
    ) -> None:
        self.result = Restored(label)
        self.plan: list[Change] = []
        self._root = root
        self._roots = {str(root / prefix) for prefix in ("", *records.prefixes())}
        self._link_free: set[str] = set()  # folders that are known to be reached without a link
        self._steps: dict[str, list[Change]] = {}
        for change in changes:
            self._steps.setdefault(change.path, []).append(change)
        self._seen: dict[str, State] = {}  # each path as a quick look found it
        self._merger = Merger(records, turn)
        wanted = self._still_to_make(changes, records)
        as_recorded = [one for one in wanted if one.before == self._steps[one.path][0].before]
        self._moves = find_moves(as_recorded)
        self._ends_of_moves = {*self._moves, *self._moves.values()}
        for change in wanted:
            self._consider(change, records)
        by_command = {change.path for change in records.changes(turn, by_command=True)}
        refused = [change for change in wanted if change.path in self.result.left]
        self._spare(only_copies(self._plan_without_moves(), refused, by_command))
        overwritten = set()
        for path, current, _target in self._plan_without_moves():
            if current and not is_folder(current):
                records.keep_version(path, current, cause, label)
                overwritten.add(path)
        self._maybe_saved_by_user = set() if cause == "redo" else by_command & overwritten

    def _still_to_make(self, changes: list[Change], records: Records) -> list[Change]:
        """For each path that is not yet as wanted, the change from what is there now."""
        spellings = Counter(map(str.casefold, self._steps))
        wanted = []
        for path, _first, target in net(changes):
            current = self._current(path, records, has_twin=spellings[path.casefold()] > 1)
            if current != target:
                wanted.append(Change(path, current, target))
        return wanted

    def _plan_without_moves(self) -> list[Change]:
        return [change for change in self.plan if change.path not in self._ends_of_moves]

    def _consider(self, change: Change, records: Records) -> None:
        """Plans a change, or notes why its path is left."""
        path, current, _target = change
        steps = self._steps[path]
        if path in self._ends_of_moves:
            self.plan.append(change)
            return
        reason = self._obstacle(change)
        if reason:
            self.result.left[path] = reason
            return
        if _follow(current, steps) == (True, change.after):
            if digest_of(change.after) and not records.holds(change.after or ""):
                self.result.left[path] = _("its saved copy is damaged")
            else:
                self.plan.append(change)
            return
        merged = self._merger.merged(path, current, steps)
        if merged:
            self.plan += net([Change(path, current, merged)])
        elif self._merger.waits_for_another(path, current):
            self.result.left[path] = _("another conversation has changed the same place since")
            self.result.try_again = True
        else:
            self.result.left[path] = _("changed since")

    def _spare(self, copies: dict[str, str]) -> None:
        """Takes files out of the plan, and with them the removal of their folders."""
        for path, original in copies.items():
            self.result.left[path] = _("it may be the only copy of {path}", path=original)
        folders = {folder.as_posix() for path in copies for folder in Path(path).parents}

        def is_spared(change: Change) -> bool:
            removes_their_folder = change.path in folders and change.after is None
            return change.path in copies or removes_their_folder

        self.plan = [change for change in self.plan if not is_spared(change)]

    def _inside(self, path: str) -> bool:
        """Whether a path lies in one of the roots, and outside `.git`.

        False where a folder on the way has become a link, or the record is not one that this
        program would write.
        """
        parts = Path(path).parts
        if ".git" in parts:
            return False
        if str(self._root / path) in self._roots:
            return True
        folder = os.path.dirname(self._root / path)
        unknown = []
        while folder not in self._roots and folder not in self._link_free:
            parent = os.path.dirname(folder)
            if parent == folder:
                break
            unknown.append(folder)
            folder = parent
        if ".." in parts or any(map(is_link, unknown)):
            return False
        if folder not in self._link_free:
            is_real_root = folder in self._roots and os.path.realpath(folder) == folder
            if not is_real_root:
                return False
        self._link_free.update([folder, *unknown])
        return True

    def _current(self, path: str, records: Records, has_twin: bool) -> State:
        """What is at a path now.

        Where the file system ignores case, the old name of a file renamed to its twin only seems
        to be there.
        """
        if ".git" in Path(path).parts or path == NOT_RECORDED.path:
            return self._steps[path][0].before
        place = self._root / path
        state = self._read(path, records) if self._inside(path) else None
        if not (state and has_twin):
            return state
        named = [place, *place.parents][: path.strip("/").count("/") + 1]
        is_spelt_otherwise = any(
            part.name and part.name not in os.listdir(part.parent) for part in named
        )
        return None if is_spelt_otherwise else state

    def _read(self, path: str, records: Records) -> State:
        """What is at a path, told in the same terms as its steps."""
        place = str(self._root / path)
        known = {state for step in self._steps[path] for state in (step.before, step.after)}
        state = read_state(place, records.keep_anew)
        self._seen[path] = state
        if is_folder(state) and any(map(is_remade_folder, known)):
            return remade_state(place)
        if any(map(is_unkept_file, known)):
            stamp = read_state(place, limit=0)
            if stamp in known:
                return stamp
        if is_unkept_file(state) and any(map(is_large, known)):
            large = large_state(place)
            if large and large in known:
                return large if records.holds(large) else large_state(place, records) or state
        return state

    def _obstacle(self, change: Change) -> str:
        """Why a path must be left, whatever it holds now."""
        steps = self._steps[change.path]
        if change.path == NOT_RECORDED.path:
            return _("what a command changed was not recorded")
        if change.before == DAMAGED:
            return _("damaged, and undo cannot repair it")
        if any(UNKNOWN in (step.before, step.after) for step in steps):
            return _("changed since")
        # What came and went in between, such as a download that was unpacked, does not matter.
        if not all(map(is_kept, (steps[0].before, change.after))):
            if change.before:
                return _("not covered by undo")
            return _("gone, and undo cannot bring it back")
        return "" if is_kept(change.before) else _("changed since")

    def apply(self, records: Records) -> Restored:
        for path in self._steps:
            with contextlib.suppress(OSError, ValueError):
                draft = draft_of(self._root / path)
                if os.path.lexists(draft) and self._inside(path):
                    remove_file(draft)
        for source, destination in self._moves.items():
            self._move(source, destination)
        for phase, deepest_first in (("clear", True), ("fill", False), ("close", True)):
            self._link_free.clear()
            plan = self._plan_without_moves()
            for change in reversed(plan) if deepest_first else plan:
                if change.path not in self.result.left and _takes_part(change, phase):
                    self._try(change, phase, records)
        self.result.done = [
            change.path or "." for change in self.plan if change.path not in self.result.left
        ]
        self.result.by_command = [
            path for path in self.result.done if path in self._maybe_saved_by_user
        ]
        return self.result

    def _move(self, source: str, destination: str) -> None:
        try:
            if os.path.lexists(self._root / destination) or not self._inside(destination):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
            make_folders((self._root / destination).parent, TO_CHANGE)
            rename(self._root / source, self._root / destination, TO_CHANGE)
        except OSError as error:
            self._failed(source, error)
            self._failed(destination, error)

    def _try(self, change: Change, phase: str, records: Records) -> None:
        path = self._root / change.path
        try:
            # The user's editor takes no lock, so a file is looked at once more just before it is
            # lost.
            destroys = phase == "clear" or (phase == "fill" and not _takes_part(change, "clear"))
            if (destroys and self._was_overtaken(change)) or not self._inside(change.path):
                self.result.left[change.path] = _("changed since")
                return
            _perform(path, change, phase, records)
            if is_symlink(change.after):
                self._link_free.clear()
        except OSError as error:
            self._failed(change.path, error)

    def _was_overtaken(self, change: Change) -> bool:
        if is_folder(change.before):
            return False
        now = read_state(str(self._root / change.path))
        if is_folder(now) and is_folder(change.after):  # a move into it has made it already
            return False
        expected = self._seen.get(change.path) if change.before else None
        return now not in (expected, None)

    def _failed(self, path: str, error: OSError) -> None:
        self.result.left[path] = error.strerror or str(error)
        self.result.try_again |= error.errno not in _IN_THE_WAY


def _follow(state: State, steps: list[Change]) -> tuple[bool, State]:
    """Walks the steps from the one that fits the state. Returns whether all fit, and the result.

    A killed process may have left later steps unmade.
    """
    start = next((index for index, step in enumerate(steps) if step.before == state), None)
    if start is None:
        return False, state
    for step in steps[start:]:
        if state not in (step.before, step.after):
            return False, state  # someone else wrote between two steps
        state = step.after
    return True, state


def _takes_part(change: Change, phase: str) -> bool:
    _path, current, target = change
    if phase == "clear" and is_folder(current):
        return not is_folder(target)
    if phase == "clear":
        return current is not None and not digest_of(target)
    if phase == "fill":
        return target is not None and not (is_folder(current) and is_folder(target))
    return is_folder(target)


def _perform(path: Path, change: Change, phase: str, records: Records) -> None:
    if phase == "clear" and is_folder(change.before):
        inside = [path / name for name in names_in(path, TO_LIST)]
        if all(is_cache(str(inner)) for inner in inside):
            for cache in inside:
                remove(cache, TO_CHANGE)
        remove_empty_folder(path, TO_CHANGE)
    elif phase == "clear":
        remove_file(path, TO_CHANGE)
    elif phase == "fill":
        _fill(path, change, records)
    else:
        with place_of(path, TO_ENTER) as place:
            set_mode(place, mode_of(change.after or ""))


def _fill(path: Path, change: Change, records: Records) -> None:
    target = change.after or ""
    is_new = not os.path.lexists(path)
    make_folders(path.parent, TO_CHANGE)
    if is_folder(target):
        make_folders(path, TO_CHANGE)
    elif is_symlink(target):
        with place_of(path, TO_CHANGE) as place:
            os.symlink(link_target(target), place.name, dir_fd=place.folder)
    else:
        content = records.content(target)
        assert content is not None
        with replacing(path, mode_of(target), TO_CHANGE) as file:
            if is_large(target):
                records.pieces.copy_to(file, Layout.decode(content))
            else:
                file.write(content)
    if is_new and sys.platform != "win32" and os.geteuid() == 0:
        # In a container, root's undo must not leave the user's files to root.
        with contextlib.suppress(OSError), place_of(path) as place:
            folder = status_of(path.parent)
            os.chown(
                place.name, folder.st_uid, folder.st_gid, dir_fd=place.folder, follow_symlinks=False
            )
