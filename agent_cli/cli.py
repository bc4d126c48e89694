"""Reads the command line, and imports only the front end that it names."""

import os
import sys

from . import __version__
from .core.home import own_folders

_FRONT_ENDS = {"run": "run", "chat": "chat", "doctor": "doctor", "acp": "acp.server", "mcp": "mcp_command"}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="replace")
    if sys.stdout is None:
        return _output_lost(None)
    try:
        try:
            return _dispatch(argv)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except OSError as error:  # any other one has been reported
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it ends
        return _output_lost(error)


def _output_lost(error: OSError | None) -> int:
    """Says that stdout is closed or full."""
    import contextlib

    from .core.i18n import _, use_language

    use_language(_configured_language())
    if error is None or isinstance(error, BrokenPipeError):
        message = _("stdout is closed, so the output is lost.")
    else:
        message = _("Cannot write to stdout: {reason}.", reason=error.strerror)
    with contextlib.suppress(OSError, AttributeError):  # stderr may be the same pipe, or closed too
        os.write(sys.stderr.fileno(), f"agent-cli: {message}\n".encode())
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
    if argv == ["--version"]:
        print(f"agent-cli {__version__}")
        return 0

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

        sys.stdout.flush()  # raises again if stdout is the cause
        report_failure(str(error), args.output_format)
        code = error.exit_code if isinstance(error, AgentError) else 1
    gc.freeze()  # nor is there any use in collecting them on the way out
    return code
