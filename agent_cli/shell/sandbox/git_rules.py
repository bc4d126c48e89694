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
_WORK_TREE = re.compile(r"(?m)^\s*worktree\s*=\s*(.+?)\s*$")


def git_folders(root: Path) -> list[Path]:
    """Where git writes for this folder, which may be above it or, for a worktree or a submodule, elsewhere.

    A command can plant a `.git` file or link, so its word counts only if the repository names this folder in turn.
    """
    if (top := repository_root(root)) is None:
        return []
    with contextlib.suppress(OSError, ConfigError, ValueError):
        entry = top / ".git"
        own = _real(
            entry if entry.is_dir() else top / _first_line(entry).removeprefix("gitdir:").strip()
        )
        if own.is_relative_to(top):
            return [own] if own != top and (entry.is_dir() or (own / "HEAD").is_file()) else []
        if own.parent.name == "worktrees" and (own.parent.parent / "objects").is_dir():
            return [own.parent.parent] if _real(own / _first_line(own / "gitdir")) == entry else []
        if (named := _WORK_TREE.search(read_text(own / "config"))) and _real(
            own / named[1].strip('"')
        ) == top:
            return [own]
    return []


def lfs_settings(folders: list[Path], temporary: Path) -> dict[str, str]:
    """Variables that give Git LFS somewhere to write while these repositories are read-only: even `git status` does."""
    added = [os.environ.get("GIT_CONFIG_PARAMETERS", "")]
    for folder in folders:
        pattern = re.sub(r"([][*?\\])", r"\\\1", str(folder))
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
    return (
        read_text(path).partition("\n")[0] if path.is_file() else ""
    )  # reading a named pipe would never end


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
