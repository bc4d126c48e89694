"""Permission rules and hooks, from `config.toml` and from Claude Code's `settings.json`."""

from typing import TYPE_CHECKING

from ...declarations import Declarations

if TYPE_CHECKING:
    from ...extension import Extension


def declare(app: Declarations) -> None:
    app.setting("hooks", {str: object}, {})
    app.setting("permissions", {"allow": [str], "ask": [str], "deny": [str]}, {})


def setup(app: "Extension") -> None:
    from . import calls, hooks
    from .active import ActiveRules

    app.on_open(lambda checkout: checkout.state(ActiveRules).shield_files())
    app.before_turn(lambda checkout: checkout.state(ActiveRules).read_anew())
    app.on_access(lambda checkout, access: checkout.state(ActiveRules).rules.on_access(access))
    app.on_request(hooks.prompt_hooks)
    app.guard(calls.rules_and_hooks)
    app.after_call(calls.hooks_after)
    app.review(hooks.stop_hooks, last=True)
    app.after_turn(calls.name_denied_changes)


def watch(app: "Extension") -> None:
    from .active import ActiveRules

    app.setup_files(lambda checkout: checkout.state(ActiveRules).files_and_scripts())
