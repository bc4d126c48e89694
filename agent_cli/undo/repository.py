"""What a command did inside `.git`, which undo never touches and so must name."""

import contextlib
import itertools
import os
import re
from pathlib import Path
from typing import NamedTuple

from ..core.i18n import _
from .git_damage import Innards, damaged_parts, look_inside, plainly_damaged_parts
from .states import DAMAGED, UNDAMAGED, Change, State, read_state, unkept_state

_MOST_BRANCHES = 500
# A line of `packed-refs`, as its commit and its branch: `1a2b… refs/heads/main`.
_PACKED_BRANCH = re.compile(r"^(\w+) refs/heads/(.+)$", re.MULTILINE)
_COMMIT_ID = re.compile(r"[0-9a-f]{40,64}")


class Repository(NamedTuple):
    branch: str
    commits: dict[str, str]  # of each branch, and of a detached HEAD
    stashes: str
    settings: dict[str, State]  # the files that can make git run a program, by name
    innards: Innards | None = None


class Trace(NamedTuple):
    """What undo leaves and names: a step in git's history, or a write that may be a job's."""

    kind: str
    repository: str
    detail: str

    def __str__(self) -> str:
        if self.kind == "job":
            return _(
                "{path} changed between turns, by you or by a job. "
                "agent-cli restore brings back what it was.",
                path=self.detail,
            )
        if self.kind == "branch":
            return _(
                "Undo leaves {git} alone: the switch to branch {name} stays.",
                git=self.repository,
                name=self.detail,
            )
        if self.kind == "deleted":
            name, old = self.detail.rsplit(" ", 1)
            stays = _(
                "Undo leaves {git} alone: branch {name} stays deleted.",
                git=self.repository,
                name=name,
            )
            return f"{stays} {_('It was at {id}.', id=old)}"
        if self.kind == "commit":
            name, new, old = self.detail.rsplit(" ", 2)
            stays = _(
                "Undo leaves {git} alone: {name} stays at commit {id}.",
                git=self.repository,
                name=name,
                id=new,
            )
            return f"{stays} {_('It was at {id}.', id=old)}" if old else stays
        return _("Undo leaves {git} alone: the change to the stash stays.", git=self.repository)


def look_at(root: Path, names: list[str], earlier: dict[str, Repository]) -> dict[str, Repository]:
    """Reads each `.git` from its files: running git would obey whatever a command has put there."""
    return {name: _read(root / name, name, earlier.get(name)) for name in names}


def _text(path: Path) -> str:
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read(1 << 24).strip()
    return ""


def _branches(git: Path) -> dict[str, str]:
    packed = _PACKED_BRANCH.findall(_text(git / "packed-refs"))
    commits = {name: commit for commit, name in packed}
    heads = git / "refs/heads"
    with contextlib.suppress(OSError, ValueError):
        for path in itertools.islice(heads.rglob("*"), _MOST_BRANCHES):
            commits[path.relative_to(heads).as_posix()] = _text(path)
    return {name: commit for name, commit in commits.items() if _COMMIT_ID.fullmatch(commit)}


def _read(git: Path, name: str, earlier: Repository | None) -> Repository:
    pointer = _text(git)
    own = git.parent / pointer.removeprefix("gitdir:").strip()[:4096] if pointer else git
    common = own / _text(own / "commondir")[:4096]
    head = _text(own / "HEAD")
    reference = head.removeprefix("ref: ") if head.startswith("ref: ") else ""
    commits = _branches(common) | ({} if reference else {"HEAD": head})
    files = {
        "config": common / "config",
        "config.worktree": own / "config.worktree",
        "commondir": own / "commondir",
    }
    settings: dict[str, State] = {name: unkept_state(pointer)} if pointer else {}
    with contextlib.suppress(OSError, ValueError):
        hooks = [hook for hook in os.listdir(common / "hooks") if not hook.endswith(".sample")]
        files |= {f"hooks/{hook}": common / "hooks" / hook for hook in hooks}
    for key, path in files.items():
        with contextlib.suppress(ValueError):
            state = read_state(os.path.join(os.path.realpath(path.parent), path.name))
            if state:
                settings[f"{name}/{key}"] = unkept_state(state)
    innards = look_inside(own, common, head, earlier.innards if earlier else None)
    stashes = _text(common / "logs/refs/stash")
    return Repository(reference.removeprefix("refs/heads/"), commits, stashes, settings, innards)


def _as_damage(name: str, parts: list[str]) -> list[Change]:
    """Changes that undo cannot take back, so that it names them and fails."""
    return [Change(f"{name}/{part}", UNDAMAGED, DAMAGED) for part in parts]


def damage(repositories: dict[str, Repository]) -> list[Change]:
    """What is plainly broken, for when there is no earlier look to compare with."""
    changes = []
    for name, repository in repositories.items():
        if repository.innards:
            changes += _as_damage(name, plainly_damaged_parts(repository.innards))
    return changes


def compare(
    before: dict[str, Repository], after: dict[str, Repository]
) -> tuple[list[Change], list[Trace]]:
    changes = []
    traces = []
    for name, new in after.items():
        old = before.get(name, Repository(new.branch, {}, "", {}))
        for path in sorted(old.settings.keys() | new.settings.keys()):
            if old.settings.get(path) != new.settings.get(path):
                changes.append(Change(path, old.settings.get(path), new.settings.get(path)))
        if old.innards and new.innards:
            changes += _as_damage(name, damaged_parts(old.innards, new.innards))
        if old.branch == new.branch and new.branch in old.commits.keys() - new.commits.keys():
            changes += _as_damage(name, ["refs"])
        if old.branch != new.branch:
            traces.append(Trace("branch", name, new.branch[:200] or "HEAD"))
        for branch, commit in new.commits.items():
            earlier = old.commits.get(branch, "")
            if commit != earlier:
                traces.append(Trace("commit", name, f"{branch[:200]} {commit[:7]} {earlier[:7]}"))
        for branch in sorted(old.commits.keys() - new.commits.keys() - {"HEAD"}):
            traces.append(Trace("deleted", name, f"{branch[:200]} {old.commits[branch][:7]}"))
        if old.stashes != new.stashes:
            traces.append(Trace("stash", name, ""))
    return changes, traces
