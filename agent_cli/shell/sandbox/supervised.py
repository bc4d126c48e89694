"""This side of the supervisor: starting it, sending its orders, and reading its report."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from typing import Any

from .supervisor.orders import Orders, entries_of

# Imported and not run as a script, so that Python keeps its bytecode.
_START = (
    f"import sys; sys.path.append({os.path.dirname(__file__)!a});"
    " from supervisor.main import main; main()"
)
_COMMAND = [sys.executable, "-I", "-S", "-c", _START]
# The command's own variables come with the orders.
_NEEDED_BY_PYTHON = ("LD_", "DYLD_", "LC_", "LANG")
TRIAL_SECONDS = 10


class Lifeline:
    """The supervisor's stdin. Its orders go through it, and it ends its command when it closes."""

    def __init__(self) -> None:
        self._ours, self.theirs = socket.socketpair()
        self._report = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `finish`)

    def start_options(self) -> dict[str, Any]:
        variables = {
            name: value for name, value in os.environ.items() if name.startswith(_NEEDED_BY_PYTHON)
        }
        return {"stdin": self.theirs, "cwd": "/", "env": variables, "start_new_session": True}

    def send(self, orders: Orders) -> None:
        if sys.platform == "win32":
            raise OSError("Windows has no supervisor")
        with tempfile.TemporaryFile() as file:
            file.write(orders.as_bytes())
            file.seek(0)
            descriptors = [file.fileno(), self._report.fileno(), *orders.descriptors()]
            socket.send_fds(self._ours, [b"+"], descriptors)

    def cut(self) -> None:
        self._ours.close()
        self.theirs.close()

    def finish(self) -> list[tuple[str, str]]:
        """Returns the report of a supervisor that has ended."""
        self.cut()
        with self._report:
            self._report.seek(0)
            return entries_of(self._report.read())


class Supervisor(asyncio.SubprocessProtocol):
    """A supervisor that waits for its orders. The job that sends them takes over its transport."""

    transport: asyncio.SubprocessTransport

    def __init__(self) -> None:
        self.lifeline = Lifeline()
        self.has_ended = asyncio.Event()

    @classmethod
    async def start(cls) -> "Supervisor":
        supervisor = cls()
        loop = asyncio.get_running_loop()
        options = supervisor.lifeline.start_options()
        try:
            supervisor.transport, _ = await loop.subprocess_exec(
                lambda: supervisor, *_COMMAND, **options
            )
        except BaseException:
            supervisor.lifeline.finish()
            raise
        supervisor.lifeline.theirs.close()
        return supervisor

    def process_exited(self) -> None:
        self.has_ended.set()

    async def dismiss(self) -> None:
        self.lifeline.finish()
        self.transport.close()
        await self.has_ended.wait()


class Standby:
    """Starts the next command's supervisor ahead of time.

    Python takes longer to start than most commands take to run.
    """

    def __init__(self) -> None:
        self._next: asyncio.Task[Supervisor] | None = None

    def prepare(self) -> None:
        if self._next is None and sys.platform != "win32":
            self._next = asyncio.create_task(Supervisor.start())

    async def take(self) -> Supervisor:
        waiting = await self._take_prepared()
        if waiting and not waiting.has_ended.is_set():
            return waiting
        if waiting:
            await waiting.dismiss()
        return await Supervisor.start()

    async def close(self) -> None:
        waiting = await self._take_prepared()
        if waiting:
            await waiting.dismiss()

    async def _take_prepared(self) -> Supervisor | None:
        starting = self._next
        self._next = None
        with contextlib.suppress(OSError):  # the command's own try then says why
            return await starting if starting else None
        return None


@dataclass
class TrialResult:
    succeeded: bool
    errors: str = ""
    report: list[tuple[str, str]] = field(default_factory=list)


def attempt(orders: Orders) -> TrialResult:
    """Tries a short command of the program's own under the supervisor."""
    lifeline = Lifeline()
    lifeline.send(orders)
    result = try_command(_COMMAND, **lifeline.start_options())
    result.report = lifeline.finish()
    return result


def try_command(command: list[str], stdin: Any = subprocess.DEVNULL, **options: Any) -> TrialResult:
    try:
        done = subprocess.run(
            command, stdin=stdin, capture_output=True, timeout=TRIAL_SECONDS, **options
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return TrialResult(False, str(error))
    return TrialResult(done.returncode == 0, done.stderr.decode(errors="replace").strip())
