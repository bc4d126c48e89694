"""What commands see of the user's home besides toolchains, such as who they are to git."""

import contextlib
import os
import re
from pathlib import Path

from ...workspace import looks_secret
from .policy import Openness, Policy
from .tool_settings import text_of

# A setting that names a file or a folder, such as `excludesFile = ~/.gitignore`.
_GIT_PATH_SETTING = re.compile(
    r"""(?imx) ^ \s*
    (?P<key> path | excludesfile | attributesfile | hookspath | template | templatedir )
    \s* = \s* "? (?P<path> [^"\#;\n]*[^"\#;\s] )"""
)
# The setting `gpgSign = true`.
_SIGNING_IS_ON = re.compile(r"(?im)^\s*gpgsign\s*=\s*true")
_SETTINGS_ON_MACOS = "Library"


def home() -> Path:
    return Path(os.path.realpath(Path.home()))


def close_home(policy: Policy, opened: list[Path]) -> None:
    """Where the user has opened the home itself, what programs keep in it stays closed."""
    policy.follow(Path.home())
    if any(map(home().is_relative_to, opened)):
        _close_what_programs_keep(policy)
    elif policy.can_read(home()):  # it lies among the system's folders
        policy.places[home()] = Openness.CLOSED


def _close_what_programs_keep(policy: Policy) -> None:
    with contextlib.suppress(OSError):
        for entry in home().iterdir():
            is_a_programs = entry.name.startswith(".") or entry.name == _SETTINGS_ON_MACOS
            if is_a_programs and entry.name != ".git" and entry not in policy.places:
                policy.close(entry)


def show_git_identity(policy: Policy) -> list[Path]:
    """Shows the user's git settings and the files that they name.

    Returns the settings files, which may hold tokens.
    """
    folder = home() / (os.environ.get("XDG_CONFIG_HOME") or ".config") / "git"
    for name in ("ignore", "attributes"):
        policy.show(folder / name)
    settings = [home() / (os.environ.get("GIT_CONFIG_GLOBAL") or ".gitconfig"), folder / "config"]
    for file in settings:
        if not os.path.isfile(file):
            continue
        policy.show(file)
        for match in _GIT_PATH_SETTING.finditer(text_of(file)):
            is_included = match["key"].lower() == "path"
            named = os.path.expanduser(match["path"])
            path = Path(os.path.normpath(file.parent / named))
            if is_included and path not in settings and os.path.isfile(path):
                settings.append(path)
            elif not is_included and os.path.isabs(named) and _may_be_shown(path):
                policy.show(path)
    return [Path(os.path.realpath(file)) for file in settings if os.path.isfile(file)]


def show_folders(policy: Policy, places: list[Path]) -> list[Path]:
    """Returns those that are shown, which may hold secret files as any other folder does."""
    places = [place for place in places if os.path.isdir(place) and _may_be_shown(place)]
    for place in places:
        policy.show(place)
    return [Path(os.path.realpath(place)) for place in places]


def _may_be_shown(path: Path) -> bool:
    real = Path(os.path.realpath(path))
    holds_the_home = home().is_relative_to(real)
    is_secret = looks_secret(f"{real}/file") or looks_secret(str(real))
    return not holds_the_home and not is_secret


def signs_commits(git_settings: list[Path]) -> bool:
    texts = (text_of(path) for path in git_settings if os.path.isfile(path))
    return any(map(_SIGNING_IS_ON.search, texts))
