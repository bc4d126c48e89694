"""Getting a key when the editor starts the program, and so no terminal is at hand."""

import sys
from argparse import Namespace
from typing import Any

from acp import schema

from ...config.folders import Folders
from ...core.errors import ConfigError
from ...core.i18n import _
from ...loading.options import settings_from
from ..dialog import PlainDialog


def auth_methods(abilities: schema.ClientCapabilities) -> list[Any]:
    """The set-up in a terminal if the editor can open one, or else the way to do it by hand."""
    name = _("Choose a model and enter its key")
    by_hand = _(
        "Run agent-cli acp --login in a terminal, or set a key in .env or in {path}.",
        path=Folders.find().config_file,
    )
    if abilities.auth and abilities.auth.terminal:
        return [schema.TerminalAuthMethod(type="terminal", id="login", name=name, args=["--login"])]
    # How editors asked for a terminal before the protocol had a field for it.
    command = {
        "command": sys.executable,
        "args": ["-P", "-m", "agent_cli", "acp", "--login"],
        "label": name,
    }
    wants_the_command = (abilities.field_meta or {}).get("terminal-auth")
    extra = {"terminal-auth": command} if wants_the_command else None
    return [schema.AuthMethodAgent(id="login", name=name, description=by_hand, field_meta=extra)]


async def log_in(args: Namespace) -> int:
    from ..chat.setup import set_up

    if not sys.stdin or not sys.stdin.isatty():
        raise ConfigError("--login asks questions, so it needs a terminal.")
    try:
        await set_up(settings_from(args), PlainDialog(interactive=True))
    except EOFError:
        raise ConfigError("Interrupted.") from None
    return 0
