"""What commands may do to git's own data."""

import contextlib
import re
from pathlib import Path

from ...workspace.ignore import repository_root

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
    """Where git writes for this workspace, which may be above it or, for a worktree, elsewhere."""
    if (top := repository_root(root)) is None:
        return []
    if (top / ".git").is_dir():
        return [top / ".git"]
    with contextlib.suppress(OSError, UnicodeError):
        own = (top / (top / ".git").read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        # The file's word is not enough: it must lead into a real repository's own data.
        return [place for place in own.parents if place.name == ".git" and (own / "HEAD").is_file()][:1]
    return []
