"""Whether the address in a `.env` file may be used."""

from pathlib import Path

from ..config.folders import Folders
from ..config.run_changes import RunChanges
from ..config.settings import Settings
from ..config.trust import Trust, was_within_reach
from ..core.errors import Untrusted
from .dotenv_file import read_dotenv
from .urls import is_a_providers_own, is_loopback


def run_changes_in(folders: Folders, root: Path) -> RunChanges:
    """What runs have changed in a workspace. Of a `.env`, only the choice of a model counts."""
    return RunChanges(folders, root, lambda path: read_dotenv(path).choices)


def require_trust(settings: Settings, path: Path, url: str, name: str = ".env") -> None:
    """Raises unless the address is trusted, or is harmless and no run's work. It is then kept."""
    trust = Trust(settings.folders, path.parent)
    if trust.holds(name, url):
        return
    is_harmless = is_loopback(url) or is_a_providers_own(url)
    needs_trust = not is_harmless or _may_be_a_runs_work(settings, path)
    if needs_trust and not settings.trust:
        raise Untrusted(
            "{path} would send your code to {url}. "
            "If that is what you want, run once with --trust.",
            path=path,
            url=url,
        )
    trust.note(name, url)


def _may_be_a_runs_work(settings: Settings, path: Path) -> bool:
    for root in {path.parent, settings.workspace}:
        if run_changes_in(settings.folders, root).is_changed(path):
            return True
    return was_within_reach(settings.folders, path)
