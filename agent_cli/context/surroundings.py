"""Where the model is: the system, the date, the root, the sandbox, the branch and the first files."""

import contextlib
import itertools
import os
import sys
import time
from pathlib import Path

from ..config.settings import read_text
from ..core.errors import ConfigError
from ..core.text import one_line
from ..tools.scope import Scope
from ..workspace.gate import Workspace
from ..workspace.ignore import Ignore, repository_root

MAX_NAMES, OPENED_NAMES, MAX_UNCOMMITTED = 30, 15, 10
GIT_SECONDS = 2
_GIT_STATUS = "git --no-optional-locks -c core.quotePath=false -c color.status=false status --short --no-branch ."
_SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}


def _branch(root: Path) -> str:
    """Reads the branch without running git: a repository's settings can make git start programs."""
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
            kept = (
                f"{path}/" if is_folder else path for path, is_folder in entries if not ignore.ignores(path, is_folder)
            )
            return list(itertools.islice(kept, MAX_NAMES + 1))
        return []

    names = inside("")
    folders = [name for name in names if name.endswith("/") and not name.startswith(".")]
    for folder in itertools.islice(folders, MAX_NAMES):
        if len(names) < OPENED_NAMES and (inner := inside(folder)) and len(names) + len(inner) <= OPENED_NAMES:
            names[names.index(folder) : names.index(folder) + 1] = inner
            folders += [name for name in inner if name.endswith("/")]
    return [one_line(name, 60) for name in names]


async def _uncommitted(scope: Scope) -> str:
    """Asks git inside the sandbox, as a repository's settings can make it start programs."""
    code, output = await scope.services.runner.inspect(_GIT_STATUS, GIT_SECONDS) or (None, "")
    if code != 0:
        return ""
    files = [one_line(line, 60) for line in output.splitlines() if line[2:3] == " "]
    if len(files) > MAX_UNCOMMITTED:
        files[MAX_UNCOMMITTED:] = [f"and {len(files) - MAX_UNCOMMITTED} more"]
    return f"Uncommitted: {', '.join(files) or 'nothing'}."


async def surroundings(scope: Scope) -> str:
    workspace, names = scope.workspace, _first_names(scope.workspace)
    facts = [_SYSTEMS.get(sys.platform, sys.platform), time.strftime("%Y-%m-%d")]
    if branch := _branch(workspace.root):
        facts.append(f"git branch {branch}")
    if len(names) > MAX_NAMES:
        names[MAX_NAMES:] = ["…"]
    parts = [f"{', '.join(facts)}."]
    if not scope.profile.small:  # a small model starts to write absolute paths, and reads each word slowly
        parts += [
            f"Root: {workspace.root} .",
            scope.services.runner.rules(),
            await _uncommitted(scope) if branch else "",
        ]
    if added := workspace.roots[1:]:
        parts.append(f"You may also work in: {', '.join(map(str, added))} .")
    return f"[{' '.join(filter(None, parts))} Files: {', '.join(names) or 'none'}]"
