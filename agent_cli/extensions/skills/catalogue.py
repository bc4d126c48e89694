"""The skills that a checkout has at present."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ...agent.checkout import Checkout
from .finding import Skill, find_skills, skill_files

_OWN_FOLDERS = (".claude/skills", ".agents/skills")


class Skills:
    def __init__(self, checkout: Checkout) -> None:
        self._setup = checkout.setup_files
        self.all: dict[str, Skill] = {}
        self.find(warn=lambda text: None)  # it is done again when there is somebody to tell

    def find(self, warn: Callable[[str], None]) -> None:
        self.all = find_skills(self._setup.changes, self._setup.folders, warn)

    @property
    def for_the_model(self) -> dict[str, Skill]:
        return {name: skill for name, skill in self.all.items() if skill.listed}


def look_again(checkout: Checkout) -> None:
    checkout.state(Skills).find(checkout.project.say_once)


def all_files(checkout: Checkout) -> Iterator[Path]:
    setup = checkout.setup_files
    return skill_files(setup.changes, setup.folders, setup.top)


def show_to_commands(checkout: Checkout) -> None:
    """The user's own skills may bring scripts."""
    checkout.shell.show_folders(_own_folders)


def _own_folders() -> list[Path]:
    home = Path(os.path.realpath(Path.home()))
    places = [home / name for name in _OWN_FOLDERS]
    # A skill may be a link to a folder elsewhere.
    return places + [file.parent for place in places for file in place.glob("*/SKILL.md")]
