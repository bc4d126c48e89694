"""Loading a skill's text."""

from dataclasses import replace

from ..core.errors import ToolError
from ..core.i18n import _
from ..core.outcome import Outcome
from ..core.text import split_lines, take, tokens
from ..history.conversation import Conversation
from ..workspace.gate import Workspace
from .reading import Window, show_file
from .scope import Scope

_PIN = "skill "


def skill(scope: Scope, name: str, file: str = "SKILL.md", *, start: int = 1) -> Outcome:
    """Read a skill, or one of its files."""
    skills = {key: one for key, one in scope.services.skills.items() if one.listed}
    if name not in skills:
        raise ToolError("There is no skill {name}. There are: {names}", name=name, names=", ".join(skills))
    folder = f"\n[The skill's folder is {skills[name].folder}.]"
    if file.removeprefix("./") == "SKILL.md":
        start = max(start, 1)
        lines, more = take(split_lines(skills[name].body)[start - 1 :], scope.room)
        text = "".join(lines) + (f"[For the rest, use start={start + len(lines)}.]" if more else "") + folder
        if start == 1:
            keep_skill(scope, name, text)
        return Outcome(text, summary=_("lines: {count}", count=len(lines)))
    # The skill's folder is the root of this read, and what is seen there says nothing about the workspace's files.
    outcome = show_file(
        replace(scope, workspace=Workspace(skills[name].folder), conversation=Conversation()),
        file,
        Window(max(start, 1)),
    )
    outcome.text += folder
    return outcome


def as_request(scope: Scope, text: str) -> str:
    """A request with the skill's or the command's text in place of `/NAME arguments`."""
    name, *arguments = text.split(maxsplit=1) or [""]
    if not name.startswith("/") or not (found := scope.services.skills.get(name[1:])):
        return text
    request = found.as_request("".join(arguments))
    if found.listed and tokens(request) <= scope.room:
        keep_skill(scope, found.name, request)
    return request


def keep_skill(scope: Scope, name: str, text: str) -> None:
    """Has a skill outlast compaction. The skills loaded longest ago make way, so that pins never fill the window."""
    conversation, room = scope.conversation, scope.room - tokens(text)
    for key, earlier in reversed(list(conversation.pinned.items())):
        if key.startswith(_PIN) and earlier and key != _PIN + name and (room := room - tokens(earlier)) < 0:
            conversation.pin(key, "")
    conversation.pin(_PIN + name, scope.services.secrets.mask(text))
