"""Running commands, and reading background jobs."""

import time

from ..core.errors import ToolError
from ..core.i18n import _
from ..core.outcome import Outcome
from ..core.text import take
from ..safety.process.output import as_text
from ..services.runner import MAX_TIMEOUT, Command
from .scope import Scope

MAX_RUNNING = 8
MAX_COMMAND_BYTES = 100_000


async def run_command(
    scope: Scope,
    command: str,
    timeout: float = 120,
    background: bool = False,
    needs: list[str] = [],  # noqa: B006
) -> Outcome:
    """Run a shell command at the root, sandboxed. needs=["network"] or ["git"] asks for more."""
    runner = scope.services.runner
    if not command.strip() or "\0" in command or len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise ToolError("The command is empty, too long, or holds a NUL character.")
    if not all(need in ("network", "git") for need in needs):
        raise ToolError('needs may hold only "network" and "git".')
    if not 0 < timeout <= MAX_TIMEOUT:
        raise ToolError("timeout is in seconds, from 1 to 3600.")
    if background and sum(job.code is None for job in runner.jobs.values()) >= MAX_RUNNING:
        raise ToolError("Too many jobs are running. Stop one with JOB(id, stop=True).")
    return await runner.run(scope, Command(command, timeout, background, set(needs)))


async def run_for_user(scope: Scope, command: str) -> Outcome:
    return await scope.services.runner.run_unconfined(scope, Command(command))


async def job(scope: Scope, id: int, stop: bool = False, *, start: int | None = None) -> Outcome:
    """New output of a background command."""
    runner = scope.services.runner
    if (job := runner.jobs.get(id)) is None:
        raise ToolError("There is no job {id}.", id=id)
    if stop:
        await job.stop()
    if start is not None:
        lines, more = take((line.decode("latin-1") for line in job.output.lines(max(start, 1))), scope.room)
        text = as_text("".join(lines).encode("latin-1"))
        rest = f"For the rest, use start={max(start, 1) + len(lines)}." if more else "End of the saved output."
        return Outcome(f"{text}[{rest}]", summary=_("lines: {count}", count=len(lines)))
    waited_until = time.monotonic() + 3  # a model that polls should not spin
    while job.read == job.output.size and time.monotonic() < waited_until and not await job.wait(0.05):
        pass
    if job.code is None:
        return Outcome(
            f"{runner.new_output(job, scope.room)}[Still running after {time.monotonic() - job.started:.1f} s.]",
            summary=_("running"),
        )
    ending = "Stopped" if stop else f"Exit code {job.code}"
    return Outcome(
        f"{runner.new_output(job, scope.room)}[{ending}.]",
        summary=_("stopped") if stop else _("exit {code}", code=job.code),
    )
