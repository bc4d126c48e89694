"""Reads the command line, and imports only the front end that it names."""

import os
import sys

from . import __version__
from .core.home import own_folders

_FRONT_ENDS = {"run": "run", "chat": "chat", "doctor": "doctor", "acp": "acp.server", "mcp": "mcp_command"}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv == ["--version"]:
        print(f"agent-cli {__version__}")
        return 0
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="replace")
    try:
        return _dispatch(argv)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `agent-cli diff | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _configured_language() -> str:
    """The `language` setting. It is needed before `--help`, so the file is parsed only if it has the word."""
    try:
        with open(os.path.join(own_folders()[0], "config.toml"), "rb") as file:
            if b"language" not in file.read(1 << 20).replace(b"\0", b""):
                return "auto"
    except OSError:
        return "auto"
    from .config.folders import Folders
    from .config.settings import read_config
    from .core.errors import ConfigError

    try:
        return str(read_config(Folders.find().config_file).get("language", "auto"))
    except ConfigError:  # reported when the settings are loaded
        return "auto"


def _dispatch(argv: list[str]) -> int:
    from .core.i18n import use_language
    from .frontends.arguments import parse

    use_language(_configured_language())
    args = parse(argv)

    import gc
    from importlib import import_module

    from .core.errors import AgentError

    # Start-up builds objects that live for good. Front ends turn the collector back on when they begin to wait.
    gc.disable()
    module = _FRONT_ENDS.get(args.command, "manage")
    try:
        code: int = import_module(f"{__package__}.frontends.{module}").main(args)
    except BrokenPipeError:
        raise
    except (AgentError, OSError) as error:
        from .frontends.reporting import report_failure

        report_failure(str(error), args.output_format)
        code = error.exit_code if isinstance(error, AgentError) else 1
    sys.stdout.flush()
    gc.freeze()  # nor is there any use in collecting them on the way out
    return code
