"""Loading a skill's text."""

from dataclasses import replace

from ..core.errors import ToolError
from ..core.outcome import Outcome
from ..history.conversation import Conversation
from ..workspace.gate import Workspace
from .reading import read_file
from .scope import Scope


def skill(scope: Scope, name: str, file: str = "SKILL.md", *, start: int = 1) -> Outcome:
    """Read a skill, or one of its files."""
    skills = scope.services.skills
    if name not in skills:
        raise ToolError("There is no skill {name}. There are: {names}", name=name, names=", ".join(skills))
    # The skill's folder is the root of this read, and what is seen there says nothing about the workspace's files.
    outcome = read_file(
        replace(scope, workspace=Workspace(skills[name].folder), conversation=Conversation()), file, start
    )
    outcome.text += f"\n[The skill's folder is {skills[name].folder}.]"
    return outcome
