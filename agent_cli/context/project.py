"""What the model is told about the place where it works."""

import contextlib
import itertools
import os
import sys
import time
from pathlib import Path

from ..config.settings import Settings, read_text
from ..errors import ConfigError
from ..process.runner import shell
from ..text import clip, one_line
from ..workspace.gate import Workspace, looks_secret
from ..workspace.ignore import Ignore, repository_root

NOTES = "AGENTS.md"
MAX_NAMES, OPENED_NAMES = 30, 15
_SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}


def _branch(root: Path) -> str:
    """Read, not asked of git: a repository's settings can make git start programs."""
    if (top := repository_root(root)) is None:
        return ""
    with contextlib.suppress(ConfigError):
        folder = top / ".git"
        if folder.is_file():
            folder = top / read_text(folder).removeprefix("gitdir:").strip()
        if (folder / "HEAD").is_file():
            head = read_text(folder / "HEAD")
            return one_line(head.removeprefix("ref: refs/heads/"), 60) if head.startswith("ref: ") else "(detached)"
    return ""


def _first_names(workspace: Workspace) -> list[str]:
    """The top level, with folders opened for as long as all of their entries fit."""
    ignore = Ignore(workspace)

    def inside(folder: str) -> list[str]:
        with contextlib.suppress(OSError), os.scandir(workspace.root / folder) as found:
            entries = [(folder + e.name, e.is_dir(follow_symlinks=False)) for e in itertools.islice(found, 500)]
            entries.sort(key=lambda entry: (entry[0].startswith("."), entry[0]))
            kept = (path + "/" * is_folder for path, is_folder in entries if not ignore.ignores(path, is_folder))
            return list(itertools.islice(kept, MAX_NAMES + 1))
        return []

    names = inside("")
    folders = [name for name in names if name.endswith("/") and not name.startswith(".")]
    for folder in itertools.islice(folders, MAX_NAMES):
        if len(names) < OPENED_NAMES and (inner := inside(folder)) and len(names) + len(inner) <= OPENED_NAMES:
            names[names.index(folder) : names.index(folder) + 1] = inner
            folders += [name for name in inner if name.endswith("/")]
    return [one_line(name, 60) for name in names]


def opening(workspace: Workspace) -> str:
    names = _first_names(workspace)
    facts = [_SYSTEMS.get(sys.platform, sys.platform), Path(shell(workspace.root)).name, time.strftime("%Y-%m-%d")]
    facts += [f"git branch {branch}"] if (branch := _branch(workspace.root)) else []
    return f"[{', '.join(facts)}. Files: {', '.join(names[:MAX_NAMES]) + ', …' * (len(names) > MAX_NAMES) or 'none'}]"


def _read_notes(folder: Path, top: Path | None) -> str:
    """A repository's file may be a link, but not to something outside it or to a secret."""
    real = Path(os.path.realpath(folder / NOTES))
    if not real.is_file() or (top and (not real.is_relative_to(top) or looks_secret(real.as_posix()))):
        return ""
    try:
        return read_text(real).strip()
    except ConfigError:
        return f"[{NOTES} is unreadable or larger than 1 MB.]"


def standing_notes(settings: Settings, budget: int) -> str:
    """The user's own, then the repository's from its root down to the workspace."""
    root = settings.workspace
    top = repository_root(root) or root
    folders = [folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(top)]
    found = [("The user's standing instructions", _read_notes(settings.folders.config, None))]
    found += [(os.path.relpath(folder / NOTES, root), _read_notes(folder, top)) for folder in folders]
    found = [(name, text) for name, text in found if text]
    return "\n\n".join(f"# {name}\n{clip(text, budget // len(found))}" for name, text in found)


def notes_on_the_way(workspace: Workspace, path: Path, told: set[Path], budget: int) -> str:
    """Those of the subfolders that lead to a path, each only once."""
    folders = [f for f in (*reversed(path.parents), path) if workspace.root in f.parents and f not in told]
    found = [(folder, text) for folder in folders if (text := _read_notes(folder, workspace.root))]
    told.update(folder for folder, _text in found)
    return "".join(f"\n\n# {workspace.relative(f)}/{NOTES}\n{clip(text, budget // len(found))}" for f, text in found)
