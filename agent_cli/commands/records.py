"""Reaching the journal and the conversation that a command is about.

On the command line no session is opened, so that undo works whatever a run did to the set-up.
"""

import os
from pathlib import Path

from ..agent.command import Invocation
from ..conversation.conversation import Conversation
from ..conversation.log import Log, find_conversation, follow_rename, saved_conversations
from ..undo import Journal, Owner
from ..workspace import Workspace


def journal_of(invocation: Invocation) -> Journal:
    if invocation.in_conversation:
        return invocation.session.checkout.journal

    def warn(text: str) -> None:
        invocation.failed = True
        invocation.say(text, "yellow")

    settings = invocation.settings
    follow_rename(settings.folders, settings.workspace)
    workspace = Workspace(settings.workspace, settings.folders.all, settings.allow_secrets)
    return Journal(workspace, settings.folders, warn, invocation.dialog.progress)


def owner_of(invocation: Invocation) -> Owner | None:
    """None on the command line, where every conversation's turns count."""
    return invocation.session.owner if invocation.in_conversation else None


def turns_of(invocation: Invocation) -> list[str]:
    """Those of the present conversation; on the command line, of the named one or the latest."""
    if invocation.in_conversation:
        return invocation.session.conversation.turns
    folders, root = invocation.settings.folders, invocation.settings.workspace
    if invocation.conversation_id is None and not saved_conversations(folders, root):
        return []
    saved = find_conversation(folders, root, invocation.conversation_id)
    return Conversation(Log(folders, root, str, saved.id)).turns


def journal_names(workspace: Workspace, given: str) -> list[str]:
    """What the journal may call a typed path: from here or the root, a link or its target."""
    starts = (Path(), workspace.root)
    places = [Path(os.path.abspath(start / os.path.expanduser(given))) for start in starts]
    real = [Path(os.path.realpath(place.parent), place.name) for place in places]
    real += [Path(os.path.realpath(place)) for place in places]
    return [workspace.relative(path) for path in real]
