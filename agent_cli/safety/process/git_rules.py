"""What commands may do to git's own data."""

import contextlib
import os
import re
from pathlib import Path

from ...config.settings import read_text
from ...core.errors import ConfigError
from ...workspace.ignore import repository_root

_WORK_TREE = re.compile(r"(?m)^\s*worktree\s*=\s*(.+?)\s*$")
_NAMES_GIT = re.compile(r"(?<![\w.-])\.git(?![\w-])")
_GIT_CALL = re.compile(r"(?<![\w.-])git((?:\s+(?:-[Cc]\s+\S+|--[\w=./-]+|-P))*)(?:[ \t]+([^;&|)`\n]*))?(?![\w./-])")
_ONLY_READS = re.compile(
    r"(?:status|diff|log|show|blame|grep|ls-files|ls-tree|ls-remote|rev-parse|rev-list|describe|shortlog|cat-file"
    r"|check-ignore|merge-base|for-each-ref|show-ref|help|version|init|clone|stash (?:list|show)"
    r"|config (?:--get\S*|--list|-l|get|list)|remote get-url)(?: .*)?"
    r"|(?:branch|tag|remote|reflog)(?: (?:-[avrl]+|--list|--all|--show-current))*|"
)


def may_write(command: str) -> bool:
    """A guess from the command's text, for a sandbox that cannot shield `.git`."""
    command = re.sub(r"""["'\\]""", "", command)
    calls = (" ".join((call[2] or "").split()) for call in _GIT_CALL.finditer(command))
    return bool(_NAMES_GIT.search(command)) or not all(map(_ONLY_READS.fullmatch, calls))


def git_folders(root: Path) -> list[Path]:
    """Where git writes for this folder, which may be above it or, for a worktree or a submodule, elsewhere.

    A command can plant a `.git` file or link, so its word counts only if the repository names this folder in turn.
    """
    if (top := repository_root(root)) is None:
        return []
    with contextlib.suppress(OSError, ConfigError, ValueError):
        entry = top / ".git"
        own = _real(entry if entry.is_dir() else top / _first_line(entry).removeprefix("gitdir:").strip())
        if own.is_relative_to(top):
            return [own] if own != top and (entry.is_dir() or (own / "HEAD").is_file()) else []
        if own.parent.name == "worktrees" and (own.parent.parent / "objects").is_dir():
            return [own.parent.parent] if _real(own / _first_line(own / "gitdir")) == entry else []
        if (named := _WORK_TREE.search(read_text(own / "config"))) and _real(own / named[1].strip('"')) == top:
            return [own]
    return []


def _first_line(path: Path) -> str:
    return read_text(path).partition("\n")[0] if path.is_file() else ""  # reading a named pipe would never end


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
