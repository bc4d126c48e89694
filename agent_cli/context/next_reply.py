"""What a small model's next reply may be, given what it has done so far."""

import re

from ..dialects.grammar import grammar
from ..history.conversation import Conversation
from ..history.entries import Entry, Observation, User
from ..tools.base import Tool
from ..workspace.gate import Workspace
from .prefetch import unread_files

_ASKS_FOR_A_FIX = re.compile(r"\b(?:fix|repair|debug)\b|\bmake\b.{0,80}\bpass\b|修复|修正|修好|改正", re.IGNORECASE)
_QUESTION = re.compile(r"^\W*(?:how|what|why|which|where|did|does|is|explain)\b|怎么|如何|为什么|解释", re.IGNORECASE)


def reply_grammar(protocol: str, tools: list[Tool], workspace: Workspace, conversation: Conversation) -> str:
    request = conversation.requests[-1]
    wants_a_fix = _ASKS_FOR_A_FIX.search(request.text[:4000]) and not _QUESTION.search(request.text[:4000])
    diagnose = bool(wants_a_fix) and not request.planning and _is_about_to_fix(conversation.entries)
    return grammar(protocol, tools, unread_files(workspace, conversation.entries), request.text, diagnose)


def _is_about_to_fix(entries: list[Entry]) -> bool:
    """Whether the last thing that the model was given is the text of a file."""
    in_view = False
    for entry in entries:
        if isinstance(entry, User) and entry.turn:
            in_view = '<file path="' in entry.context
        elif isinstance(entry, Observation):
            in_view = entry.ok and entry.tool == "READ_FILE"
    return in_view
