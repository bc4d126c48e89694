"""Where the model is: the system, the date, the root, the sandbox, git and the first files."""

import contextlib
import itertools
import os
import sys
import time
from pathlib import Path

from ..config.files import read_text
from ..core.errors import ConfigError
from ..core.text import one_line
from ..workspace import Ignore, Workspace, repository_root
from .scope import Scope

MAX_NAMES = 30
MAX_OPENED_NAMES = 15
MAX_UNCOMMITTED = 10
GIT_SECONDS = 2
_GIT_STATUS = (
    "git --no-optional-locks -c core.quotePath=false -c color.status=false "
    "status --short --no-branch ."
)
_SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}


async def surroundings(scope: Scope) -> str:
    workspace = scope.workspace
    facts = [_SYSTEMS.get(sys.platform, sys.platform), time.strftime("%Y-%m-%d")]
    branch = _branch(workspace.root)
    if branch:
        facts.append(f"git branch {branch}")
    parts = [f"{', '.join(facts)}."]
    if scope.style.full_surroundings:
        parts.append(f"Root: {workspace.root} .")
        parts.append(scope.checkout.shell.rules())
        parts.append(await _uncommitted(scope) if branch else "")
    if workspace.roots[1:]:
        parts.append(f"You may also work in: {', '.join(map(str, workspace.roots[1:]))} .")
    names = _first_names(workspace)
    if len(names) > MAX_NAMES:
        names[MAX_NAMES:] = ["…"]
    parts.append(f"Files: {', '.join(names) or 'none'}")
    return f"[{' '.join(filter(None, parts))}]"


def _branch(root: Path) -> str:
    """Reads the branch without running git: a repository's settings can make git start programs."""
    top = repository_root(root)
    if top is None:
        return ""
    folder = top / ".git"
    try:
        if folder.is_file():
            folder = top / read_text(folder).removeprefix("gitdir:").strip()
        if not (folder / "HEAD").is_file():
            return ""
        head = read_text(folder / "HEAD")
    except ConfigError:
        return ""
    if not head.startswith("ref: "):
        return "(detached)"
    return one_line(head.removeprefix("ref: refs/heads/"), 60)


async def _uncommitted(scope: Scope) -> str:
    """Asks git inside the sandbox, for the same reason."""
    code, output = await scope.checkout.shell.inspect(_GIT_STATUS, GIT_SECONDS) or (None, "")
    if code != 0:
        return ""
    files = [one_line(line, 60) for line in output.splitlines() if line[2:3] == " "]
    if len(files) > MAX_UNCOMMITTED:
        files[MAX_UNCOMMITTED:] = [f"and {len(files) - MAX_UNCOMMITTED} more"]
    return f"Uncommitted: {', '.join(files) or 'nothing'}."


def _first_names(workspace: Workspace) -> list[str]:
    """The top level, with folders opened for as long as all of their entries fit."""
    ignore = Ignore(workspace)
    names = _names_in(workspace, ignore, "")
    folders = [name for name in names if name.endswith("/") and not name.startswith(".")]
    for folder in itertools.islice(folders, MAX_NAMES):
        inner = _names_in(workspace, ignore, folder) if len(names) < MAX_OPENED_NAMES else []
        if inner and len(names) + len(inner) <= MAX_OPENED_NAMES:
            place = names.index(folder)
            names[place : place + 1] = inner
            folders += [name for name in inner if name.endswith("/")]
    return [one_line(name, 60) for name in names]


def _names_in(workspace: Workspace, ignore: Ignore, folder: str) -> list[str]:
    """The first that are not ignored, with hidden ones last. A folder's name ends in a slash."""
    names: list[str] = []
    with contextlib.suppress(OSError), os.scandir(workspace.root / folder) as found:
        entries = {folder + entry.name: entry for entry in itertools.islice(found, 500)}
        for path in sorted(entries, key=lambda path: (path.startswith("."), path)):
            is_folder = entries[path].is_dir(follow_symlinks=False)
            if not ignore.ignores(path, is_folder):
                names.append(f"{path}/" if is_folder else path)
            if len(names) > MAX_NAMES:
                break
    return names
