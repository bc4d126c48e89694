"""Running commands, and reading background jobs."""

import contextlib
import sys
import time

from ..agent.scope import Scope
from ..core.errors import ToolError
from ..core.i18n import _
from ..core.outcome import Outcome
from ..core.text import take
from ..shell import MAX_TIMEOUT, PLAIN, WITH_A_PATH, Address, ShellCommand, as_text

MAX_RUNNING = 8
MAX_COMMAND_BYTES = 100_000


async def run_command(
    scope: Scope,
    command: str,
    timeout: float = 120,
    background: bool = False,
    needs: list[str] = [],  # noqa: B006
) -> Outcome:
    """Run a shell command at the root."""
    shell = scope.checkout.shell
    is_too_long = len(command.encode(errors="replace")) > MAX_COMMAND_BYTES
    if not command.strip() or "\0" in command or is_too_long:
        raise ToolError("The command is empty, too long, or holds a NUL character.")
    # cmd.exe would drop the other lines, and report success.
    if sys.platform == "win32" and "\n" in command.strip():
        raise ToolError(
            "cmd.exe runs only one line. Join the commands with &&, or write a script to a file."
        )
    ways_out = {need for need in needs if need in PLAIN or need.startswith(WITH_A_PATH)}
    hosts = [_host(need) for need in needs if need not in ways_out]
    if not 0 < timeout <= MAX_TIMEOUT:
        raise ToolError("timeout is in seconds, from 1 to 3600.")
    if background and len(shell.running) >= MAX_RUNNING:
        raise ToolError("Too many jobs are running. Stop one with JOB(id, stop=True).")
    return await shell.run(
        scope, ShellCommand(command.lstrip(), timeout, background, ways_out, hosts=hosts)
    )


def _host(need: str) -> Address:
    with contextlib.suppress(ValueError):
        if need.startswith("host:") and "*" not in need:
            return Address.parse(need.removeprefix("host:"))
    raise ToolError(
        "needs may hold only git, network, secrets, program, host:NAME, read:PATH, "
        "write:PATH and socket:PATH."
    )


async def job(scope: Scope, id: int, stop: bool = False, *, start: int | None = None) -> Outcome:
    """New output of a background command."""
    shell = scope.checkout.shell
    job = shell.jobs.get(id)
    if job is None:
        raise ToolError("There is no job {id}.", id=id)
    was_running = job.code is None
    if stop and not await job.stop():
        raise ToolError("Job {number} could not be stopped, and is still running.", number=id)
    if start is not None:
        start = max(start, 1)
        saved = (line.decode("latin-1") for line in job.output.lines(start))
        lines, more = take(saved, scope.room)
        text = as_text("".join(lines).encode("latin-1"))
        rest = "End of the saved output."
        if more:
            rest = f"For the rest, use start={start + len(lines)}."
        return Outcome(f"{text}[{rest}]", summary=_("lines: {count}", count=len(lines)))
    waited_until = time.monotonic() + 3  # a model that polls should not spin
    while job.read == job.output.size and time.monotonic() < waited_until:
        if await job.wait(0.05):
            break
    text = shell.new_output(job, scope.room) + shell.network_news(scope, job)
    if job.code is None:
        return Outcome(
            f"{text}[Still running after {time.monotonic() - job.started:.1f} s.]",
            summary=_("running"),
        )
    if stop and was_running:
        return Outcome(f"{text}[Stopped.]", summary=_("stopped"))
    ending = f"Exit code {job.code}. {shell.what_was_closed(scope, job, text)}".strip()
    return Outcome(f"{text}[{ending}]", summary=_("exit {code}", code=job.code))
