"""Skills in the Agent Skills format: the prompt names them, and their text loads on demand."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..config.settings import read_text
from ..core.errors import ConfigError
from ..core.i18n import _
from ..core.text import one_line
from ..workspace.gate import looks_secret

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)


@dataclass
class Skill:
    name: str
    description: str
    folder: Path

    def body(self) -> str:
        match = _FRONT_MATTER.match(read_text(self.folder / "SKILL.md"))
        return match[2].strip() if match else ""

    def as_request(self, arguments: str) -> str:
        body = self.body()
        filled = body.replace("$ARGUMENTS", arguments) if "$ARGUMENTS" in body else f"{body}\n\n{arguments}".strip()
        return f"Follow the skill {self.name}:\n{filled}"


def _load(file: Path, boundary: Path | None) -> Skill:
    import yaml

    real = Path(os.path.realpath(file))
    if not real.is_file() or (boundary and (not real.is_relative_to(boundary) or looks_secret(real.as_posix()))):
        raise ValueError(_("it is not a file inside the workspace"))
    if not (match := _FRONT_MATTER.match(read_text(real))):
        raise ValueError(_("it must start with name and description between two --- lines"))
    try:
        head = yaml.load(match[1], yaml.BaseLoader)  # every value stays text
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(one_line(str(error), 160)) from None
    if not isinstance(head, dict) or not isinstance(head.get("description"), str) or not head["description"].strip():
        raise ValueError(_("it has no description"))
    name = head.get("name") or file.parent.name
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]{1,64}", name):
        raise ValueError(_("its name may hold only letters, digits and hyphens"))
    return Skill(name, one_line(head["description"], 1024), Path(os.path.realpath(file.parent)))


def find_skills(root: Path, warn: Callable[[str], None]) -> dict[str, Skill]:
    skills = {}
    places = {root: root} | {Path.home(): None}
    for place, boundary in reversed(places.items()):  # the workspace's own win
        for file in sorted((place / ".agents" / "skills").glob("*/SKILL.md")):
            try:
                skill = _load(file, boundary)
                skills[skill.name] = skill
            except (ValueError, ConfigError) as error:
                warn(_("The skill {path} is skipped: {reason}", path=file, reason=error))
    return skills
