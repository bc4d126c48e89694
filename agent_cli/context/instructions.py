"""The user's and the project's standing instructions, and the list of skills."""

import os
from pathlib import Path

from ..core.i18n import _
from ..core.text import clip, one_line, take, tokens
from ..services.setup.instructions import CHOICES, FILE_NAMES, PERSONAL, Instructions
from ..tools.scope import Scope


def standing_instructions(scope: Scope) -> str:
    """The user's own instructions, then the repository's from its root down to the workspace."""
    return _within(scope, scope.services.setup.instructions(), scope.profile.budget.notes)


def instructions_on_the_way(scope: Scope, path: Path) -> str:
    """The instructions of the subfolders that lead to a path, each only once."""
    root, told = scope.workspace.root, scope.conversation.told
    hold_changed_instructions(scope)
    below_the_root = [*reversed(path.parents), path][len(root.parts) :] if path.is_relative_to(root) else []
    folders = [f for f in below_the_root if f not in told and f.name != ".claude" and _has_instructions(scope, f)]
    if not folders:
        return ""
    found = scope.services.setup.instructions(folders)
    told.update(folder for folder in folders for file in found.texts if file.parent in (folder, folder / ".claude"))
    text = _within(scope, found, scope.profile.budget.notes // 2)
    return text and f"\n\n{text}"


def _has_instructions(scope: Scope, folder: Path) -> bool:
    files = [folder / name for name in (*CHOICES, PERSONAL)]
    return any(map(os.path.lexists, files)) or any(map(scope.services.setup.held.is_changed, files))


def hold_changed_instructions(scope: Scope) -> None:
    """Holds back the instruction files, in any folder, that this turn has changed."""
    if changes := [change for change in scope.turn.changes if change.path.rpartition("/")[2] in FILE_NAMES]:
        diffs = scope.services.journal.diffs(changes)
        earlier = {scope.workspace.root / one.path: one.old and one.old.replace("\r\n", "\n") for one in diffs}
        scope.services.setup.held.hold(earlier)


def _within(scope: Scope, found: Instructions, budget: int) -> str:
    """The files under their names. A short one leaves the rest of its share to the longer ones."""
    setup, root, shown = scope.services.setup, scope.workspace.root, {}
    for problem in found.problems:
        setup.say_once(problem)
    for done, (path, text) in enumerate(sorted(found.texts.items(), key=lambda item: tokens(item[1]))):
        share = max(budget // (len(found.texts) - done), 10)
        name = Path(os.path.relpath(path, root)).as_posix() if path.is_relative_to(setup.top) else str(path)
        if tokens(text) > share:
            percent = 100 * share // tokens(text)
            setup.say_once(
                _("Only {percent}% of {path} fits in the prompt; its middle is cut.", percent=percent, path=name)
            )
        is_own = path == scope.settings.folders.config / "AGENTS.md"
        title = "The user's standing instructions" if is_own else name
        shown[path] = f"# {title}\n{clip(text, share)}"
        budget -= min(share, tokens(text))
    return "\n\n".join(shown[path] for path in found.texts)


def skill_list(scope: Scope) -> str:
    skills = [skill for skill in scope.services.skills.values() if skill.listed]
    lines, more = take((f"{skill.name}: {skill.description}" for skill in skills), scope.profile.budget.notes)
    if more:
        lines.append(f"Also: {one_line(', '.join(skill.name for skill in skills[len(lines) :]), 600)}")
    return "\n".join(["Skills (load one with SKILL when it fits the task):", *lines]) if lines else ""
