"""The chat: a full one in a terminal, and a plain one for pipes and dumb terminals."""

import asyncio
import os
import sys
from argparse import Namespace

from ...core.errors import ConfigError
from ...loading.options import settings_from


def main(args: Namespace) -> int:
    settings = settings_from(args)
    settings.place = "chat"
    if sys.stdin is None:
        raise ConfigError('There is no task. Write: agent-cli run "TASK"')
    at_a_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if at_a_terminal and os.environ.get("TERM") != "dumb" and args.output_format == "text":
        from .full import FullChat

        asyncio.run(FullChat(args, settings).run())
        return 0
    from .plain import PlainChat

    return asyncio.run(PlainChat(args, settings, at_a_terminal).run())
