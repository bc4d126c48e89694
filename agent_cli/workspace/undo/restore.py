"""Taking a turn's changes back, or making them again."""

import contextlib
import errno
import os
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ...core.i18n import _
from ..atomic import draft_of, write_atomically
from .states import Change, State, is_folder, is_kept, mode_of, net, read_state
from .store import Records
from .tree import CACHES


@dataclass
class Restored:
    label: str
    done: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # each path with the reason
    try_again: bool = False  # the disk failed, so the turn keeps its place


def restore(root: Path, records: Records, changes: list[Change], label: str) -> Restored:
    """Applies the changes in order. A path is touched only while it holds something that the journal has a copy of."""
    result = Restored(label)
    steps: dict[str, list[Change]] = {}
    for change in changes:
        steps.setdefault(change.path, []).append(change)
    plan: list[Change] = []
    spellings = Counter(map(str.casefold, steps))
    for path, _first, target in net(changes):
        current = _current(root, path, has_twin=spellings[path.casefold()] > 1)
        if current == target:
            continue
        if not all(is_kept(step.before) and is_kept(step.after) for step in steps[path]):
            unknown = any("?" in (step.before, step.after) for step in steps[path])
            result.left[path] = _("changed since") if unknown else _("not covered by undo")
        elif _follow(current, steps[path]) != (True, target):
            result.left[path] = _("changed since")
        elif target and target[0] == "f" and records.content(target) is None:
            result.left[path] = _("its saved copy is damaged")
        else:
            plan.append(Change(path, current, target))
    for path in steps:
        if _inside(root, path):
            with contextlib.suppress(OSError):
                draft_of(root / path).unlink()
    _apply(root, records, plan, result)
    result.done = [change.path for change in plan if change.path not in result.left]
    return result


def _inside(root: Path, path: str) -> bool:
    """False where a folder on the way has become a link, or the record is not one that this program would write."""
    parent = (root / path).parent
    return os.path.realpath(parent) == str(parent) and parent.is_relative_to(root) and ".git" not in Path(path).parts


def _current(root: Path, path: str, has_twin: bool) -> State:
    """Where the file system ignores case, the old name of a file renamed to its twin only seems to be there."""
    state, parts = read_state(str(root / path)) if _inside(root, path) else None, path.split("/")
    if state and has_twin and any(name not in os.listdir(root.joinpath(*parts[:n])) for n, name in enumerate(parts)):
        return None
    return state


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


def _apply(root: Path, records: Records, plan: list[Change], result: Restored) -> None:
    def attempt(change: Change, phase: str) -> None:
        if change.path in result.left:
            return
        try:
            if _inside(root, change.path):
                _perform(root / change.path, change, phase, records)
            else:
                result.left[change.path] = _("changed since")
        except OSError as error:
            result.left[change.path] = error.strerror or str(error)
            result.try_again |= error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EBUSY, errno.EIO)

    for phase, deepest_first in (("open", False), ("clear", True), ("fill", False), ("close", True)):
        for change in reversed(plan) if deepest_first else plan:
            if phase in ("fill", "close") or change.before:
                attempt(change, phase)


def _perform(path: Path, change: Change, phase: str, records: Records) -> None:
    _name, current, target = change
    if phase == "open" and is_folder(current):
        path.chmod(0o700 | mode_of(current or ""))
    elif phase == "clear" and is_folder(current) and not is_folder(target):
        if set(os.listdir(path)) <= CACHES:
            for cache in path.iterdir():
                shutil.rmtree(cache)
        try:
            path.rmdir()
        except OSError:
            path.chmod(mode_of(current or ""))
            raise
    elif phase == "clear" and not is_folder(current) and not (target and target[0] == "f"):
        path.unlink()
    elif phase == "fill" and target:
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_folder(target):
            path.mkdir(exist_ok=True)
        elif target[0] == "l":
            path.symlink_to(target[2:])
        else:
            content = records.content(target)
            assert content is not None
            write_atomically(path, content, mode_of(target))
    elif phase == "close" and target and is_folder(target):
        path.chmod(mode_of(target))
