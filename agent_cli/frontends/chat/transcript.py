"""A conversation as a Markdown document."""

from collections.abc import Iterable

from ...core.events import ToolUse
from ...core.i18n import _
from ...history.entries import Assistant, Entry, Observation, User
from ...tools.toolbox import Toolbox
from ..wording import call_title, fenced


def as_markdown(entries: Iterable[Entry], toolbox: Toolbox) -> str:
    parts, titles = list[str](), dict[str, str]()
    for entry in entries:
        if isinstance(entry, User):
            parts += f"## {_('You')}", entry.text, f"## {_('Assistant')}"
        elif isinstance(entry, Observation):
            parts.append(fenced(f"> {titles.pop(entry.call_id, entry.tool)}\n{entry.output}"))
        elif isinstance(entry, Assistant):
            titles |= {call.id: call_title(ToolUse(call.id, *toolbox.describe(call)), 500) for call in entry.calls}
            parts += [entry.answer] if entry.answer else []
    return "\n\n".join(parts) + "\n"
