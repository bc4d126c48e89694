"""What commands may do to git's own data."""

import contextlib
import json
import os
import re
from pathlib import Path

from ...config.files import read_text
from ...core.errors import ConfigError
from ...workspace import repository_root

_LFS_SETTINGS = ".lfs.gitconfig"
# A setting such as `worktree = ../../../lib`.
_WORK_TREE = re.compile(r"(?m)^\s*worktree\s*=\s*(.+?)\s*$")
# A character that a `gitdir:` pattern would read as syntax, such as `*` or `[`.
_GLOB_CHARACTER = re.compile(r"([][*?\\])")


def git_folders(root: Path) -> list[Path]:
    """Where git writes for this folder.

    That may be above it or, for a worktree or a submodule, elsewhere. A command can plant a `.git`
    file or link, so its word counts only if the repository names this folder in turn.
    """
    top = repository_root(root)
    if top is None:
        return []
    with contextlib.suppress(OSError, ConfigError, ValueError):
        entry = top / ".git"
        if entry.is_dir():
            own = _real(entry)
        else:
            own = _real(top / _first_line(entry).removeprefix("gitdir:").strip())
        if own.is_relative_to(top):
            is_git_folder = own != top and (entry.is_dir() or (own / "HEAD").is_file())
            return [own] if is_git_folder else []
        main_folder = own.parent.parent
        is_worktree = own.parent.name == "worktrees" and (main_folder / "objects").is_dir()
        if is_worktree:
            points_back = _real(own / _first_line(own / "gitdir")) == entry
            return [main_folder] if points_back else []
        named = _WORK_TREE.search(read_text(own / "config"))
        if named and _real(own / named[1].strip('"')) == top:
            return [own]
    return []


def lfs_settings(folders: list[Path], temporary: Path) -> dict[str, str]:
    """Variables that give Git LFS somewhere to write while these repositories are read-only.

    It writes even during `git status`.
    """
    added = [os.environ.get("GIT_CONFIG_PARAMETERS", "")]
    for folder in folders:
        pattern = _GLOB_CHARACTER.sub(r"\\\1", str(folder))
        for ending in ("", "/"):  # the second is for its worktrees and submodules
            key = f"includeIf.gitdir:{pattern}{ending}.path"
            added.append(f"{_quoted(key)}={_quoted(str(temporary / _LFS_SETTINGS))}")
    return {"GIT_CONFIG_PARAMETERS": " ".join(added).strip()} if folders else {}


def write_lfs_settings(temporary: Path) -> None:
    storage = json.dumps(str(temporary / "lfs"), ensure_ascii=False)
    (temporary / _LFS_SETTINGS).write_bytes(os.fsencode(f"[lfs]\nstorage = {storage}\n"))


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _first_line(path: Path) -> str:
    if not path.is_file():  # reading a named pipe would never end
        return ""
    return read_text(path).partition("\n")[0]


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
