"""Running the hooks of one event, and the hook on a request."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import Denied
from ..core.events import Notice
from ..core.i18n import _
from ..core.text import clip, one_line
from ..history.entries import User
from ..services.runner import Command
from ..services.setup.settings_files import Hook
from ..tools.scope import Scope

_MODES = {"plan": "plan", "ask": "default", "auto": "acceptEdits"}
_CAN_PREVENT = ("PreToolUse", "UserPromptSubmit")


@dataclass
class Said:
    """What the hooks of one event said, together."""

    blocks: list[str] = field(default_factory=list)  # their reasons
    context: list[str] = field(default_factory=list)  # for the model
    ask: str = ""
    allow: bool = False
    new_input: dict[str, Any] = field(default_factory=dict)
    stop: str = ""  # why the turn is to end


async def run_hooks(
    scope: Scope, event: str, fields: dict[str, Any], wanted: Callable[[Hook], bool] = lambda hook: True
) -> Said:
    """Runs the hooks one after another, as two formatters must not write one file at once."""
    said, setup, log = Said(), scope.services.setup, scope.conversation.log
    hooks = {(hook.command, hook.folder): hook for hook in setup.hooks if hook.event == event and wanted(hook)}
    for hook in hooks.values():
        setup.watch()
        if not await setup.offer([script for script in hook.scripts if setup.held.is_changed(script)]):
            if event in _CAN_PREVENT:  # or else a run could lift a guard by editing its script
                raise Denied(
                    "The script of the hook {command} was changed by a run. Undo that, or accept it with --trust.",
                    command=one_line(hook.command),
                )
            continue
        common = {
            "session_id": scope.turn.session,
            "transcript_path": str(log.path) if log else "",
            "cwd": str(scope.workspace.root),
            "permission_mode": _MODES.get(scope.settings.mode, "default"),
            "hook_event_name": event,
        }
        stdin = json.dumps(common | fields, ensure_ascii=False, default=str) + "\n"
        code, out, errors = await scope.services.runner.run_hook(
            scope, _command(scope, hook), stdin.encode(errors="backslashreplace"), hook.confined
        )
        out, errors = (scope.services.secrets.mask(text).strip() for text in (out, errors))
        _read_reply(scope, hook, said, code, out, errors)
    if said.stop and event != "Stop":
        raise Denied("A hook ended the turn: {reason}", reason=said.stop)
    said.blocks, said.context = (
        [clip(text, scope.room // 2) for text in texts] for texts in (said.blocks, said.context)
    )
    return said


def _command(scope: Scope, hook: Hook) -> Command:
    line = hook.command
    if sys.platform == "win32":
        for reference in ("${CLAUDE_PROJECT_DIR}", "$CLAUDE_PROJECT_DIR"):
            line = line.replace(reference, "%CLAUDE_PROJECT_DIR%")
    if hook.folder != scope.workspace.root:
        enter = 'cd /d "%CLAUDE_PROJECT_DIR%" && ' if sys.platform == "win32" else 'cd "$CLAUDE_PROJECT_DIR" || exit\n'
        line = enter + line
    return Command(line, hook.timeout, variables={"CLAUDE_PROJECT_DIR": str(hook.folder)})


def _read_reply(scope: Scope, hook: Hook, said: Said, code: int | None, out: str, errors: str) -> None:
    try:
        reply = json.loads(out) if out.startswith("{") else {}
    except (ValueError, RecursionError):
        reply = {}
    specific = reply.get("hookSpecificOutput")
    reply |= specific if isinstance(specific, dict) else {}
    decision = reply.get("permissionDecision") or reply.get("decision")
    reason, name = str(reply.get("permissionDecisionReason") or reply.get("reason") or ""), one_line(hook.command, 80)
    if code == 2 or decision in ("deny", "block", "defer"):
        said.blocks.append(reason or errors or (not reply and out) or name)
    elif code is None:
        scope.emit(Notice(_("The hook {command} was stopped after {seconds:g} s.", command=name, seconds=hook.timeout)))
    elif code:
        failure = _("The hook {command} failed with exit code {code}, which blocks nothing.", command=name, code=code)
        scope.emit(Notice(f"{failure} {one_line(errors[-300:], 300)}".strip()))
    if decision == "ask":
        said.ask = _("A hook asks first: {reason}", reason=one_line(reason, 300) or name)
    said.allow |= code == 0 and decision in ("allow", "approve")
    if isinstance(reply.get("updatedInput"), dict):
        said.new_input |= reply["updatedInput"]
    if reply.get("continue") is False:
        said.stop = one_line(str(reply.get("stopReason") or name), 300)
    if message := reply.get("systemMessage"):
        scope.emit(Notice(one_line(str(message), 1000)))
    if reply.keys() & {"updatedToolOutput", "updatedMCPToolOutput"}:
        scope.services.setup.say_once(_("{path}: not supported: {names}.", path=name, names="updatedToolOutput"))
    plain_context = hook.event == "UserPromptSubmit" and code == 0 and not reply
    if context := out if plain_context else reply.get("additionalContext"):
        said.context.append(str(context))


async def prompt_hooks(scope: Scope, request: User) -> str:
    """Lets hooks refuse a request before any model sees it, or add to it."""
    if scope.conversation.log is None:  # a nested agent's task is not the user's prompt
        return ""
    said = await run_hooks(scope, "UserPromptSubmit", {"prompt": request.text})
    if said.blocks:
        raise Denied("A hook refused this request: {reason}", reason="\n".join(said.blocks))
    return "\n".join(f"[From a hook: {text}]" for text in said.context)
