"""When the model is told which instructions."""

import os
from pathlib import Path

from ...agent.checkout import Access, Checkout
from ...agent.command import Invocation
from ...agent.scope import Scope
from ...agent.tool import Arguments, Tool
from ...core.errors import ToolError
from ...core.i18n import _
from ...core.outcome import Outcome
from ...core.text import clip, tokens
from ...dialects import prompt
from .files import CHOICES, PERSONAL, Instructions


async def draft_instructions(invocation: Invocation) -> str:
    return f"{prompt('init', Path(__file__).parent)}\n{invocation.text}".strip()


def standing_instructions(scope: Scope) -> str:
    return _within(scope, _standing(scope.checkout), scope.profile.budget.notes)


def files_looked_at(checkout: Checkout) -> list[Path]:
    return _standing(checkout).looked_at


def instructions_on_the_way(
    scope: Scope, tool: Tool, arguments: Arguments, outcome: Outcome
) -> str:
    """The instructions of the subfolders that lead to a call's path, each only once."""
    given = arguments.get("path")
    if not (isinstance(given, str) and scope.for_model):
        return ""
    try:
        path = scope.workspace.resolve(given, "list")
    except ToolError:
        return ""
    scope.checkout.hold_setup_changes(scope.turn)
    folders = [folder for folder in _folders_down_to(scope, path) if _has_news(scope, folder)]
    if not folders:
        return ""
    found = _gathered(scope.checkout, [], folders)
    for folder in folders:
        if any(file.parent in (folder, folder / ".claude") for file in found.texts):
            scope.conversation.told.add(folder)
    text = _within(scope, found, scope.profile.budget.notes // 2)
    return text and f"\n\n{text}"


def _standing(checkout: Checkout) -> Instructions:
    """The user's own instructions, then the repository's from its root down to the workspace."""
    own = [checkout.settings.folders.config / "AGENTS.md", Path.home() / ".claude/CLAUDE.md"]
    return _gathered(checkout, own, checkout.setup_files.folders)


def _gathered(checkout: Checkout, own: list[Path], folders: list[Path]) -> Instructions:
    def is_denied(path: Path) -> bool:
        verdict = checkout.judge(Access("read", str(path)))
        return verdict is not None and verdict.denies

    root = checkout.workspace.root
    top = checkout.setup_files.top
    found = Instructions(checkout.setup_files.changes, is_denied)
    found.add_first(own, None, None)
    for folder in folders:
        found.add_folder(folder, top, root if folder.is_relative_to(root) else top)
    return found


def _folders_down_to(scope: Scope, path: Path) -> list[Path]:
    root = scope.workspace.root
    return [*reversed(path.parents), path][len(root.parts) :] if path.is_relative_to(root) else []


def _has_news(scope: Scope, folder: Path) -> bool:
    if folder in scope.conversation.told or folder.name == ".claude":
        return False
    files = [folder / name for name in (*CHOICES, PERSONAL)]
    changes = scope.checkout.setup_files.changes
    return any(map(os.path.lexists, files)) or any(map(changes.is_changed, files))


def _within(scope: Scope, found: Instructions, budget: int) -> str:
    """The files under their names. A short one leaves the rest of its share to the longer ones."""
    say_once = scope.checkout.project.say_once
    for problem in found.problems:
        say_once(problem)
    shown: dict[Path, str] = {}
    for path in sorted(found.texts, key=lambda path: tokens(found.texts[path])):
        text = found.texts[path]
        name = _name_of(scope, path)
        share = max(budget // (len(found.texts) - len(shown)), 10)
        if tokens(text) > share:
            notice = _(
                "Only {percent}% of {path} fits in the prompt; its middle is cut.",
                percent=100 * share // tokens(text),
                path=name,
            )
            say_once(notice)
        is_own = path == scope.settings.folders.config / "AGENTS.md"
        title = "The user's standing instructions" if is_own else name
        shown[path] = f"# {title}\n{clip(text, share)}"
        budget -= min(share, tokens(text))
    return "\n\n".join(shown[path] for path in found.texts)


def _name_of(scope: Scope, path: Path) -> str:
    if path.is_relative_to(scope.checkout.setup_files.top):
        return Path(os.path.relpath(path, scope.workspace.root)).as_posix()
    return str(path)
