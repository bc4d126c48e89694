"""Keeping undo from deleting the last copy of something that it cannot bring back.

Each change here leads from what is at a path now to what undo or redo wants there.
"""

import posixpath
from collections.abc import Container
from pathlib import Path

from .states import (
    NOT_RECORDED,
    Change,
    State,
    digest_of,
    is_folder,
    is_kept,
    is_remade_folder,
    is_unkept_file,
)


def find_moves(changes: list[Change]) -> dict[str, str]:
    """From where to where things can be renamed that the journal does not hold.

    A rename keeps their stamps.
    """
    present: dict[State, list[str]] = {}
    missing: dict[State, list[str]] = {}
    for path, current, target in changes:
        if target is None and _has_stamp(current):
            present.setdefault(current, []).append(path)
        elif current is None and _has_stamp(target):
            missing.setdefault(target, []).append(path)
    moves = {}
    for state, sources in present.items():
        destinations = missing.get(state, [])
        if len(sources) == len(destinations) == 1:
            moves[sources[0]] = destinations[0]
        else:  # files of one size and time are told apart by their names
            named_sources = _by_unique_name(sources)
            named_destinations = _by_unique_name(destinations)
            for name in named_sources.keys() & named_destinations.keys():
                moves[named_sources[name]] = named_destinations[name]
    return moves


def _has_stamp(state: State) -> bool:
    return is_unkept_file(state) or is_remade_folder(state)


def _by_unique_name(paths: list[str]) -> dict[str, str]:
    groups: dict[str, list[str]] = {}
    for path in paths:
        groups.setdefault(posixpath.basename(path), []).append(path)
    return {name: group[0] for name, group in groups.items() if len(group) == 1}


def only_copies(
    plan: list[Change], refused: list[Change], by_command: Container[str]
) -> dict[str, str]:
    """The files that the plan must not delete, each with the path whose content it may hold."""
    originals = {
        digest_of(change.after): change.path for change in refused if digest_of(change.after)
    }
    lost = next((change.path for change in refused if _is_lost(change)), None)
    copies = {}
    for path, current, target in plan:
        if target is not None or is_folder(current):
            continue
        if digest_of(current) in originals:
            copies[path] = originals[digest_of(current)]
        elif lost and path in by_command:  # it may be that thing packed, split or converted
            copies[path] = lost
    return copies


def _is_lost(change: Change) -> bool:
    path, current, target = change
    if path == NOT_RECORDED.path or is_kept(target) or is_remade_folder(target):
        return False
    is_inside_git = ".git" in Path(path).parts[:-1]
    return not is_inside_git and (current is None or is_unkept_file(target))
