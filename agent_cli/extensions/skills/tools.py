"""Getting a skill's text to the model: by its own call, or by the user's `/name`."""

from dataclasses import replace
from pathlib import Path

from ...agent.checkout import Access, Checkout
from ...agent.scope import Scope
from ...agent.session import SavedPrompt
from ...agent.tool import Tool
from ...conversation.entries import User
from ...core.errors import ToolError
from ...core.i18n import _
from ...core.outcome import Outcome
from ...core.text import one_line, split_lines, take, tokens
from ...core.threads import in_thread
from ...permissions import Effect
from ...tools.formats import Window
from ...tools.reading import show_file
from ...workspace import Workspace
from .catalogue import Skills
from .finding import Skill

_PIN = "skill "


def offer_tool(scope: Scope) -> None:
    if scope.checkout.state(Skills).for_the_model and not scope.toolbox.knows("SKILL"):
        scope.toolbox.add([Tool.of(skill, kind="read", read_only=True)])


def skill_list(scope: Scope) -> str:
    skills = list(scope.checkout.state(Skills).for_the_model.values())
    described = (f"{one.name}: {one.description}" for one in skills)
    lines, more = take(described, scope.profile.budget.notes)
    if more:
        names = ", ".join(one.name for one in skills[len(lines) :])
        lines.append(f"Also: {one_line(names, 600)}")
    if not lines:
        return ""
    return "\n".join(["Skills (load one with SKILL when it fits the task):", *lines])


async def skill(scope: Scope, name: str, file: str = "SKILL.md", *, start: int = 1) -> Outcome:
    """Read a skill, or one of its files."""
    skills = scope.checkout.state(Skills).for_the_model
    if name not in skills:
        raise ToolError(
            "There is no skill {name}. There are: {names}", name=name, names=", ".join(skills)
        )
    chosen = skills[name]
    start = max(start, 1)
    await _permit_reading(scope, chosen.folder / file)
    is_the_body = file.removeprefix("./") == "SKILL.md"
    if is_the_body:
        outcome = _page_of_body(chosen, start, scope.room)
    else:
        # The skill's folder is the root of this read, which says nothing of the workspace's files.
        inside = replace(scope, workspace=Workspace(chosen.folder), for_model=False)
        outcome = await in_thread(lambda: show_file(inside, file, Window(start)))
    outcome.text += f"\n[The skill's folder is {chosen.folder}.]"
    if is_the_body and start == 1:
        _keep(scope, name, outcome.text)
    return outcome


async def _permit_reading(scope: Scope, path: Path) -> None:
    verdict = scope.checkout.judge(Access("read", str(path)))
    if verdict and verdict.kind != "allow":
        verdict.enforce()
        await replace(scope, verdict=verdict).permit(Effect("rule", str(path), reads_only=True))


def _page_of_body(chosen: Skill, start: int, room: int) -> Outcome:
    lines, more = take(split_lines(chosen.body)[start - 1 :], room)
    rest = f"[For the rest, use start={start + len(lines)}.]" if more else ""
    return Outcome("".join(lines) + rest, summary=_("lines: {count}", count=len(lines)))


class SkillPrompts:
    def prompts(self, checkout: Checkout) -> dict[str, SavedPrompt]:
        skills = checkout.state(Skills).all
        return {name: SavedPrompt(one.description) for name, one in skills.items()}

    async def expand(self, scope: Scope, request: User) -> str | None:
        name, *arguments = request.text.split(maxsplit=1) or [""]
        found = scope.checkout.state(Skills).all.get(name[1:]) if name.startswith("/") else None
        if found is None:
            return None
        text = found.as_request("".join(arguments))
        if found.listed and tokens(text) <= scope.room:
            _keep(scope, found.name, text)
        return text


def _keep(scope: Scope, name: str, text: str) -> None:
    """Has a skill outlast compaction. The oldest make way, so that pins never fill the window."""
    conversation = scope.conversation
    room = scope.room - tokens(text)
    for key, earlier in reversed(list(conversation.pinned.items())):
        if key.startswith(_PIN) and earlier and key != _PIN + name:
            room -= tokens(earlier)
            if room < 0:
                conversation.pin(key, "")
    conversation.pin(_PIN + name, scope.mask(text))
