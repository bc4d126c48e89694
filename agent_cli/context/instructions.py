"""The user's and the project's standing instructions."""

import os
from pathlib import Path

from ..config.settings import read_text
from ..core.errors import ConfigError
from ..core.text import clip
from ..tools.scope import Scope
from ..workspace.gate import looks_secret
from ..workspace.ignore import repository_root

NOTES = "AGENTS.md"


def _read_notes(folder: Path, top: Path | None) -> str:
    """A folder's instructions. The file may be a link, but not out of the repository or to a secret."""
    real = Path(os.path.realpath(folder / NOTES))
    if not real.is_file() or (top and (not real.is_relative_to(top) or looks_secret(real.as_posix()))):
        return ""
    try:
        return read_text(real).strip()
    except ConfigError:
        return f"[{NOTES} is unreadable or larger than 1 MB.]"


def standing_instructions(scope: Scope) -> str:
    """The user's own instructions, then the repository's from its root down to the workspace."""
    root, budget = scope.workspace.root, scope.profile.budget.notes
    top = repository_root(root) or root
    folders = [folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(top)]
    found = [("The user's standing instructions", _read_notes(scope.settings.folders.config, None))]
    found += [(os.path.relpath(folder / NOTES, root), _read_notes(folder, top)) for folder in folders]
    found = [(name, text) for name, text in found if text]
    return "\n\n".join(f"# {name}\n{clip(text, budget // len(found))}" for name, text in found)


def instructions_on_the_way(scope: Scope, path: Path) -> str:
    """The instructions of the subfolders that lead to a path, each only once."""
    workspace, told, budget = scope.workspace, scope.conversation.told, scope.profile.budget.notes // 2
    folders = [f for f in (*reversed(path.parents), path) if workspace.root in f.parents and f not in told]
    found = [(folder, text) for folder in folders if (text := _read_notes(folder, workspace.root))]
    told.update(folder for folder, _text in found)
    return "".join(f"\n\n# {workspace.relative(f)}/{NOTES}\n{clip(text, budget // len(found))}" for f, text in found)
