"""From a parsed command line to a session."""

import asyncio
import contextlib
import os
import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TextIO

from ..config.endpoint import Endpoint
from ..config.settings import RULES, Settings, load_settings
from ..core.errors import ConfigError
from ..core.events import Approver, Sink
from .stdout import open_stdout

if TYPE_CHECKING:
    from ..agent.session import Session


def settings_from(args: Namespace, workspace: str | None = None) -> Settings:
    options = {name: value for name, value in vars(args).items() if name in RULES}
    return load_settings(workspace or args.workspace, yes=args.yes, trust=args.trust, verbose=args.verbose, **options)


def open_session(
    args: Namespace, settings: Settings, endpoint: Endpoint, emit: Sink, approver: Approver | None
) -> "Session":
    from ..agent.session import Session
    from ..config.held import unchanged_by_a_run
    from ..tools.custom import load_tools

    resumes = args.latest or args.resume is not None
    if args.fork and not resumes:
        raise ConfigError("--fork needs a conversation to copy. Add -c, or -r ID.")
    files = unchanged_by_a_run(settings, args.tools)
    session = Session(settings, endpoint, emit, approver, [tool for path in args.tools for tool in load_tools(path)])
    session.services.setup.given_files += files
    if resumes:
        session.resume(args.resume, args.fork)
    return session


def take_stdout() -> TextIO:
    """The real stdout. Whatever else writes there from now on, such as a user's tool, lands on stderr."""
    real = open_stdout(os.dup(1))
    os.dup2(2, 1)
    return real


@contextlib.contextmanager
def on_signals(interrupt: Callable[[], object], terminate: Callable[[], object]) -> Iterator[None]:
    """Has Ctrl-C, and a request to end, handled on the loop, so that clean-up runs."""
    loop = asyncio.get_running_loop()

    def handle(number: int, _frame: object) -> None:
        loop.call_soon_threadsafe(interrupt if number == signal.SIGINT else terminate)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # An ignored SIGHUP means nohup.
    earlier = {
        n: signal.signal(n, handle) for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
