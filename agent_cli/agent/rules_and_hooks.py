"""Permission rules and hooks before and after a call."""

import json
from collections.abc import Callable
from typing import Any

from ..context.hooks import Said, run_hooks
from ..core.errors import ToolError
from ..core.events import Notice
from ..core.i18n import _
from ..core.outcome import Outcome
from ..core.text import one_line
from ..history.entries import Call
from ..safety.permissions import Effect
from ..safety.rulings import Action, first_covering
from ..services.setup.settings_files import Hook
from ..tools.base import Tool
from ..tools.scope import Scope
from ..workspace.undo.journal import changed_files
from .actions import action_of, common_name, effect_kind, from_hook_input, hook_inputs


class _Context(dict[str, list[str]]):
    """What hooks said before each call, until it has a result to go with."""


async def rules_and_hooks(scope: Scope, tool: Tool, arguments: dict[str, Any]) -> None:
    """Applies deny rules, then hooks, then ask and allow rules. The user's own commands are not their subject."""
    setup, rulings = scope.services.setup, scope.services.setup.rulings
    if not tool.read_only and tool.name != "!":
        setup.watch()
    if not scope.toolbox.knows(tool.name):
        return
    rulings.of_call.pop(scope.call, None)  # some endpoints use an id again
    if not (rulings.rules or setup.hooks):
        return
    action = action_of(scope, tool, arguments)
    rulings.enforce(action)
    said = await _hooks_before(scope, tool, arguments, action)
    if said.new_input and (changed := _rewritten(scope, tool, arguments, said.new_input)):
        arguments |= changed
        said.context.append(f"The call ran with {_shown(changed)}")
        scope.emit(Notice(_("A hook changed the call: {arguments}", arguments=one_line(_shown(changed), 1000))))
        rulings.enforce(action := action_of(scope, tool, arguments))
    if said.context:
        scope.state(_Context)[scope.call] = said.context
    reason = rulings.reason_to_ask(action) or said.ask
    # A change or a command is asked about when it is ready, with its diff or its needs.
    if reason and not (tool.effect or common_name(tool) in ("Bash", "Edit", "Write")):
        rulings.of_call[scope.call] = "rule", reason
        await scope.permit(Effect("rule", f"{tool.name} {_shown(arguments)}"))
        rulings.of_call[scope.call] = effect_kind(tool), ""
    elif reason or said.allow or rulings.allows(action):
        rulings.of_call[scope.call] = effect_kind(tool), reason


async def _hooks_before(scope: Scope, tool: Tool, arguments: dict[str, Any], action: Action) -> Said:
    said: list[Said] = []
    for tool_input in hook_inputs(scope, tool, arguments):
        said.append(await run_hooks(scope, "PreToolUse", _fields(scope, tool, tool_input), _fitting(scope, action)))
        if said[-1].blocks:
            raise ToolError("A hook blocked this call: {reason}", reason="\n".join(said[-1].blocks))
    said[0].ask, said[0].allow = said[0].ask or said[-1].ask, said[0].allow and said[-1].allow
    return said[0]


def _rewritten(scope: Scope, tool: Tool, arguments: dict[str, Any], new_input: dict[str, Any]) -> dict[str, Any]:
    """The arguments to which a hook has given another value."""
    sent = hook_inputs(scope, tool, arguments)[0]
    changed = from_hook_input(tool, {key: value for key, value in new_input.items() if value != sent.get(key)})
    return {key: value for key, value in tool.bind(Call(tool.name, arguments | changed)).items() if key in changed}


async def hooks_after(scope: Scope, tool: Tool, arguments: dict[str, Any], outcome: Outcome) -> str:
    if not scope.services.setup.hooks or not scope.toolbox.knows(tool.name):
        return ""
    texts, known_changes = scope.state(_Context).pop(scope.call, []), len(scope.turn.changes)
    # After a delete or a move there is no file where a formatter would look for one.
    if common_name(tool) not in ("Edit", "Write") or outcome.written:
        tool_input = hook_inputs(scope, tool, arguments)[0]
        response = {"success": True, "stdout": outcome.text, "stderr": "", "filePath": tool_input.get("file_path")}
        fields = _fields(scope, tool, tool_input) | {"tool_response": response}
        said = await run_hooks(scope, "PostToolUse", fields, _fitting(scope, action_of(scope, tool, arguments)))
        texts += [*said.blocks, *said.context]
    notes = [f"[From a hook: {text}]" for text in texts]
    if changed := changed_files(scope.turn.changes[known_changes:]):
        notes.append(f"[A hook then changed: {', '.join(changed[:20])}]")
    return "\n".join(notes)


def _fields(scope: Scope, tool: Tool, tool_input: dict[str, Any]) -> dict[str, Any]:
    return {"tool_name": common_name(tool), "tool": tool.name, "tool_input": tool_input, "tool_use_id": scope.call}


def _fitting(scope: Scope, action: Action) -> Callable[[Hook], bool]:
    def fits(hook: Hook) -> bool:
        if not hook.fits(action.names) or not (rule := hook.condition):
            return hook.fits(action.names)
        of_its_kind = bool(action.changes) if rule.subject == "change" else rule.names(*action.names)
        return of_its_kind and bool(first_covering([rule], action, scope.workspace.root))

    return fits


def _shown(arguments: dict[str, Any]) -> str:
    return json.dumps(arguments, ensure_ascii=False, default=str)
