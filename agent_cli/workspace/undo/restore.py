"""Taking a turn's changes back, or making them again."""

import contextlib
import errno
import os
import stat
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...core.i18n import _
from ..atomic import draft_of, is_link, make_folders, remove, write_atomically
from .scan import CACHES
from .states import NOT_RECORDED, UNKNOWN, Change, State, is_folder, is_kept, mode_of, net, read_state
from .store import Records

_PASSING_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EBUSY, errno.EIO)


@dataclass
class Restored:
    label: str
    done: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # each path with the reason
    try_again: bool = False  # the disk failed, so the turn keeps its place
    by_command: list[str] = field(default_factory=list)  # overwritten, though the user may have saved them
    stays: list[str] = field(default_factory=list)  # sentences on what happened in git


class Restoration:
    """Changes to make in order. One transaction plans them and keeps what they overwrite; the next makes them."""

    def __init__(
        self, root: Path, records: Records, changes: list[Change], label: str, cause: str, turn: str = ""
    ) -> None:
        self.result, self.plan = Restored(label), list[Change]()
        self._root, self._roots = root, {str(root / prefix) for prefix in ("", *records.prefixes())}
        self._plain: set[str] = set()  # folders that are known to be reached without a link
        self._steps: dict[str, list[Change]] = {}
        for change in changes:
            self._steps.setdefault(change.path, []).append(change)
        spellings = Counter(map(str.casefold, self._steps))
        for path, _first, target in net(changes):
            current = self._current(path, records, has_twin=spellings[path.casefold()] > 1)
            if current == target:
                continue
            if reason := self._obstacle(Change(path, current, target), records):
                self.result.left[path] = reason
            else:
                self.plan.append(Change(path, current, target))
        overwritten = [change for change in self.plan if change.before and not is_folder(change.before)]
        for path, current, _target in overwritten:
            records.keep_version(path, current or "", cause, label)
        self._unsure = {change.path for change in records.changes(turn, by_command=True)} & {
            c.path for c in overwritten
        }

    def _inside(self, path: str) -> bool:
        """False where a folder on the way has become a link, or the record is not one that this program would write."""
        parts, folder, unknown = Path(path).parts, os.path.dirname(self._root / path), []
        while folder not in self._roots and folder not in self._plain and folder != os.path.dirname(folder):
            unknown.append(folder)
            folder = os.path.dirname(folder)
        if ".git" in parts or ".." in parts or any(map(is_link, unknown)):
            return False
        if folder not in self._plain and not (folder in self._roots and os.path.realpath(folder) == folder):
            return False
        self._plain.update([folder, *unknown])
        return True

    def _current(self, path: str, records: Records, has_twin: bool) -> State:
        """Where the file system ignores case, the old name of a file renamed to its twin only seems to be there."""
        if ".git" in Path(path).parts or path == NOT_RECORDED.path:
            return self._steps[path][0].before
        place = self._root / path
        state = read_state(str(place), records.keep_anew) if self._inside(path) else None
        named = [place, *place.parents][: path.strip("/").count("/") + 1]
        if state and has_twin and any(part.name and part.name not in os.listdir(part.parent) for part in named):
            return None
        return state

    def _obstacle(self, change: Change, records: Records) -> str:
        """Why a path must be left. It is touched only while it holds something that the journal expects there."""
        steps = self._steps[change.path]
        if change.path == NOT_RECORDED.path:
            return _("what a command changed was not recorded")
        if any(UNKNOWN in (step.before, step.after) for step in steps):
            return _("changed since")
        if not all(is_kept(step.before) and is_kept(step.after) for step in steps):
            return _("not covered by undo") if change.before else _("gone, and undo cannot bring it back")
        if _follow(change.before, steps) != (True, change.after):
            return _("changed since")
        if change.after and change.after[0] == "f" and records.content(change.after) is None:
            return _("its saved copy is damaged")
        return ""

    def apply(self, records: Records) -> Restored:
        for path in self._steps:
            with contextlib.suppress(OSError, ValueError):
                if os.path.lexists(draft := draft_of(self._root / path)) and self._inside(path):
                    draft.unlink()
        for phase, deepest_first in (("open", False), ("clear", True), ("fill", False), ("close", True)):
            self._plain.clear()
            for change in reversed(self.plan) if deepest_first else self.plan:
                if change.path not in self.result.left and _takes_part(change, phase):
                    self._try(change, phase, records)
        self.result.done = [change.path for change in self.plan if change.path not in self.result.left]
        self.result.by_command = [path for path in self.result.done if path in self._unsure]
        return self.result

    def _try(self, change: Change, phase: str, records: Records) -> None:
        path = self._root / change.path
        try:
            # The user's editor takes no lock, so a file is looked at once more just before it is lost.
            destroys = phase == "clear" or (phase == "fill" and not _takes_part(change, "clear"))
            stale = destroys and not is_folder(change.before) and read_state(str(path)) not in (change.before, None)
            if stale or not self._inside(change.path):
                self.result.left[change.path] = _("changed since")
                return
            with _writable(path.parent):
                _perform(path, change, phase, records)
            if change.after and change.after[0] == "l":
                self._plain.clear()
        except OSError as error:
            self.result.left[change.path] = error.strerror or str(error)
            self.result.try_again |= error.errno in _PASSING_FAULTS


def _follow(state: State, steps: list[Change]) -> tuple[bool, State]:
    """Walks the steps from the one that fits the state: a killed process may have left later ones unmade."""
    start = next((index for index, step in enumerate(steps) if step.before == state), None)
    if start is None:
        return False, state
    for step in steps[start:]:
        if state not in (step.before, step.after):
            return False, state  # someone else wrote between two steps
        state = step.after
    return True, state


@contextlib.contextmanager
def _writable(folder: Path) -> Iterator[None]:
    """Opens a read-only folder for a moment."""
    mode = stat.S_IMODE(folder.stat().st_mode) if folder.is_dir() and not os.access(folder, os.W_OK) else None
    if mode is not None:
        folder.chmod(mode | stat.S_IWUSR)
    try:
        yield
    finally:
        if mode is not None:
            folder.chmod(mode)


def _takes_part(change: Change, phase: str) -> bool:
    _path, current, target = change
    if phase == "open":
        return is_folder(current)
    if phase == "clear" and is_folder(current):
        return not is_folder(target)
    if phase == "clear":
        return current is not None and not (target and target[0] == "f")
    return target is not None if phase == "fill" else is_folder(target)


def _perform(path: Path, change: Change, phase: str, records: Records) -> None:
    current, target = change.before or "", change.after or ""
    if phase == "open":
        path.chmod(0o700 | mode_of(current))
    elif phase == "clear" and is_folder(change.before):
        if set(os.listdir(path)) <= CACHES:
            for cache in path.iterdir():
                remove(cache)
        try:
            path.rmdir()
        except OSError:
            path.chmod(mode_of(current))
            raise
    elif phase == "clear":
        remove(path)
    elif phase == "fill":
        _fill(path, target, records)
    else:
        path.chmod(mode_of(target))


def _fill(path: Path, target: str, records: Records) -> None:
    is_new = not os.path.lexists(path)
    make_folders(path.parent)
    if is_folder(target):
        path.mkdir(exist_ok=True)
    elif target[0] == "l":
        path.symlink_to(target[2:])
    else:
        content = records.content(target)
        assert content is not None
        write_atomically(path, content, mode_of(target))
    if is_new and sys.platform != "win32" and os.geteuid() == 0:
        # In a container, root's undo must not leave the user's files to root.
        with contextlib.suppress(OSError):
            folder = path.parent.stat()
            os.lchown(path, folder.st_uid, folder.st_gid)
