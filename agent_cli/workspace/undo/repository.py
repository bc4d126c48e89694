"""What a command did inside `.git`, which undo never touches and so must name."""

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from ...core.i18n import _
from .states import Change, State, read_state


class Repository(NamedTuple):
    branch: str
    commit: str
    stashes: str
    settings: dict[str, State]  # the files that can make git run a program, by name


class Trace(NamedTuple):
    """A step in git's history."""

    kind: str
    repository: str
    detail: str

    def __str__(self) -> str:
        if self.kind == "branch":
            return _(
                "Undo leaves {git} alone: the switch to branch {name} stays.", git=self.repository, name=self.detail
            )
        if self.kind == "commit":
            return _("Undo leaves {git} alone: the commit {id} stays.", git=self.repository, id=self.detail)
        return _("Undo leaves {git} alone: the change to the stash stays.", git=self.repository)


def look_at(root: Path, names: list[str]) -> dict[str, Repository]:
    """Reads each `.git` from its files: running git would obey whatever a command has put there."""
    return {name: _read(root / name, name) for name in names}


def _text(path: Path) -> str:
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read(1 << 24).strip()
    return ""


def _read(git: Path, name: str) -> Repository:
    pointer = _text(git)
    own = git.parent / pointer.removeprefix("gitdir:").strip()[:4096] if pointer else git
    common = own / _text(own / "commondir")[:4096]
    head = _text(own / "HEAD")
    reference = head.removeprefix("ref: ") if head.startswith("ref: ") else ""
    commit = _text(common / reference) if reference else head
    if not commit and reference:
        packed = re.search(rf"^(\w+) {re.escape(reference)}$", _text(common / "packed-refs"), re.MULTILINE)
        commit = packed[1] if packed else ""
    files = {"config": common / "config", "config.worktree": own / "config.worktree", "commondir": own / "commondir"}
    settings: dict[str, State] = {name: f"x:{pointer}"} if pointer else {}
    with contextlib.suppress(OSError, ValueError):
        hooks = [hook for hook in os.listdir(common / "hooks") if not hook.endswith(".sample")]
        files |= {f"hooks/{hook}": common / "hooks" / hook for hook in hooks}
    with contextlib.suppress(ValueError):
        settings |= {f"{name}/{key}": f"x:{state}" for key, path in files.items() if (state := read_state(str(path)))}
    return Repository(reference.removeprefix("refs/heads/"), commit, _text(common / "logs/refs/stash"), settings)


def compare(before: dict[str, Repository], after: dict[str, Repository]) -> tuple[list[Change], list[Trace]]:
    changes, traces = [], []
    for name, new in after.items():
        old = before.get(name, Repository(new.branch, "", "", {}))
        for path in sorted(old.settings.keys() | new.settings.keys()):
            if old.settings.get(path) != new.settings.get(path):
                changes.append(Change(path, old.settings.get(path), new.settings.get(path)))
        if old.branch != new.branch:
            traces.append(Trace("branch", name, new.branch[:200] or "HEAD"))
        if old.commit != new.commit and new.commit:
            traces.append(Trace("commit", name, new.commit[:7]))
        if old.stashes != new.stashes:
            traces.append(Trace("stash", name, ""))
    return changes, traces
