"""Telling the user what a turn did to the files that configure agent-cli, or that a rule protects."""

import os

from ..context.instructions import hold_changed_instructions
from ..core.events import Notice
from ..core.i18n import _
from ..safety.rulings import Action
from ..tools.scope import Scope
from ..workspace.undo.journal import changed_files


def name_setup_changes(scope: Scope) -> None:
    """Called as a turn ends."""
    setup, root, files = scope.services.setup, scope.workspace.root, changed_files(scope.turn.changes)
    hold_changed_instructions(scope)
    setup.settle()
    names = [setup.held.name(path) for path in setup.newly_changed()]
    # This one is not held back, as it is trusted by its content.
    if ".mcp.json" in files and (root / ".mcp.json").exists():
        names.append(".mcp.json")
    if names:
        message = _(
            "This run changed files that configure agent-cli: {paths}. That takes effect only once you accept it.",
            paths=", ".join(names),
        )
        scope.emit(Notice(message))
    rulings = setup.rulings
    if any(rule.verdict == "deny" and rule.subject in ("read", "change") for rule in rulings.rules):
        denied = [name for name in files if rulings.first("deny", Action([], changes=[os.path.join(root, name)]))]
        if denied:
            message = _("A command changed files that a deny rule covers: {paths}", paths=", ".join(denied[:10]))
            scope.emit(Notice(message))
