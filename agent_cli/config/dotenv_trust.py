"""Whether the address in a `.env` file may be used."""

import contextlib
from pathlib import Path

from ..core.errors import Untrusted
from .folders import Folders
from .grants import Grants
from .moved import earlier_name
from .settings import Settings

_WORKED_HERE = ("worked here", "")


def note_work(folders: Folders, root: Path) -> None:
    """From now on, a `.env` in this folder or below it may have been written by a command."""
    grants = Grants(folders, root)
    if not grants.trusts(*_WORKED_HERE):
        with contextlib.suppress(OSError):  # the conversation's log reports a folder that cannot be written
            grants.trust(*_WORKED_HERE)


def require_trust(settings: Settings, path: Path, url: str, overrides: bool) -> None:
    """Only the user's own file is trusted unasked: one that git does not track and no command could have written."""
    grants = Grants(settings.folders, path.parent)
    if grants.trusts(".env", url):
        return
    worked_here = any(
        Grants(settings.folders, folder).trusts(*_WORKED_HERE) or earlier_name(settings.folders, folder)
        for folder in path.parents
    )
    if not settings.trust and (overrides or worked_here or _tracked_by_git(path)):
        raise Untrusted(
            "{path} would send your code to {url}. If that is what you want, run once with --trust.", path=path, url=url
        )
    with contextlib.suppress(OSError):
        grants.trust(".env", url)


def _tracked_by_git(path: Path) -> bool:
    import subprocess

    from ..core.programs import find_program

    if not any((folder / ".git").exists() for folder in path.parents):
        return False
    if not (git := find_program("git", path.parent)):
        return True
    # A repository's own settings could name a program as its file system monitor.
    command = [git, "-c", "core.fsmonitor=false", "ls-files", "--error-unmatch", path.name]
    return subprocess.run(command, cwd=path.parent, stdin=subprocess.DEVNULL, capture_output=True).returncode != 1
