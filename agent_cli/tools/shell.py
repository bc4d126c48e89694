"""Commands: approved, confined, journalled and reported."""

import asyncio
import contextlib
import fnmatch
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..budget import Budget
from ..errors import ToolError
from ..events import Live, Notice, Sink
from ..i18n import _
from ..permissions import Effect, Permissions
from ..process import git_rules
from ..process.output import as_text
from ..process.runner import Job, environment
from ..process.sandbox import Policy, Sandbox, credentials
from ..text import clip, take
from ..undo.journal import Journal
from ..undo.states import Change, is_kept
from ..undo.tree import MAX_ENTRIES, TooLarge
from .base import Outcome

MAX_TIMEOUT = 3600
MAX_RUNNING, MAX_KEPT = 8, 20
MAX_COMMAND_BYTES = 100_000
_NO_NETWORK = re.compile(
    r"name resolution|resolve host|getaddrinfo|ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH|Network is unreachable"
    r"|Connection refused|(Failed|Could ?n.t|unable) to connect|service not known|NewConnectionError|dns error"
    r"|(?s:(socket|listen|urlopen).*(not permitted|EPERM))|No matching distribution",
    re.IGNORECASE,
)
_NO_WRITE = re.compile(r"Read-only file system|Permission denied|Operation not permitted|EROFS|EACCES|resource busy")


class Shell:
    def __init__(
        self,
        journal: Journal,
        permissions: Permissions,
        budget: Budget,
        emit: Sink,
        mask: Callable[[str], str],
        keys: set[str],
    ) -> None:
        self.jobs: dict[int, Job] = {}
        self.turn_commands: list[dict[str, Any]] = []
        self._journal, self._permissions, self._budget = journal, permissions, budget
        self._emit, self._mask, self._keys = emit, mask, keys
        self._settings, self._root = permissions.settings, journal.workspace.root
        self._sandbox: Sandbox | None = None
        self._temporary: Path | None = None
        self._count = 0
        self._warned_of_git = False

    @property
    def sandbox(self) -> Sandbox:
        self._sandbox = self._sandbox or Sandbox.find(self._settings.sandbox, self._root)
        return self._sandbox

    async def run_command(
        self,
        command: str,
        timeout: float = 120,
        background: bool = False,
        needs: list[str] = [],  # noqa: B006
    ) -> Outcome:
        """Run a shell command at the root, sandboxed. needs=["network"] or ["git"] asks for more."""
        if not command.strip() or "\0" in command or len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
            raise ToolError("The command is empty, too long, or holds a NUL character.")
        if not all(need in ("network", "git") for need in needs):
            raise ToolError('needs may hold only "network" and "git".')
        if not 0 < timeout <= MAX_TIMEOUT:
            raise ToolError("timeout is in seconds, from 1 to 3600.")
        if background and sum(job.code is None for job in self.jobs.values()) >= MAX_RUNNING:
            raise ToolError("Too many jobs are running. Stop one with JOB(id, stop=True).")
        return await self._approve_and_run(command, set(needs), timeout, background, {})

    async def run_for_user(self, command: str) -> Outcome:
        """The user's own command needs neither approval nor a sandbox."""
        async with contextlib.AsyncExitStack() as stack:
            with contextlib.suppress(TooLarge):
                await stack.enter_async_context(self._journal.watching())
            return await self._execute(command, Sandbox(), set(), MAX_TIMEOUT, False, {})

    async def lint(self, relative: str) -> str:
        """The path goes in through the environment, so that no file name is read as shell syntax."""
        reference = '"%AGENT_CLI_FILE%"' if sys.platform == "win32" else '"$AGENT_CLI_FILE"'
        reports = []
        for pattern, template in self._settings.lint.items():
            if fnmatch.fnmatch(relative, pattern) or fnmatch.fnmatch(relative.rpartition("/")[2], pattern):
                command = re.sub(r"""["']?\{file\}["']?""", reference, template)
                command = f"{template} {reference}" if command == template else command
                with contextlib.suppress(ToolError):  # the user declined; the write itself has succeeded
                    outcome = await self._approve_and_run(
                        command, set(), 60, False, {"AGENT_CLI_FILE": f"./{relative}"}
                    )
                    reports += [f"{template}:\n{outcome.text}"] * (not outcome.ok)
        return "\n".join(reports)

    async def _approve_and_run(
        self, command: str, needs: set[str], timeout: float, background: bool, variables: dict[str, str]
    ) -> Outcome:
        sandbox, planning = self.sandbox, self._settings.mode == "plan"
        contained = sandbox.name != "off"
        has_git = (self._root / ".git").exists() or self._journal.tree.repositories
        if sandbox.name == "landlock" and not planning:
            needs |= {"git"} if git_rules.may_write(command) else set()
            if (has_git or "git" in needs) and not self._warned_of_git:
                self._warned_of_git = True
                self._emit(
                    Notice(_("Landlock cannot shield .git. Install bubblewrap (apt install bubblewrap) for that."))
                )
        effect = Effect("command", command, contained=contained, needs=frozenset(needs if contained else ()))
        await self._permissions.permit(effect)
        changes: list[Change] = []
        async with contextlib.AsyncExitStack() as stack:
            try:
                if not planning or sandbox.name in ("off", "landlock"):  # Landlock lets modes be changed
                    changes = await stack.enter_async_context(self._journal.watching())
            except TooLarge:
                lost = _("anything, as the workspace has over {count} entries", count=MAX_ENTRIES)
                await self._permissions.permit(Effect("command", command, uncovered=(lost,)))
            outcome = await self._execute(
                command, sandbox, needs | self._permissions.granted(), timeout, background, variables
            )
        if uncovered := [change.path for change in changes if not (is_kept(change.before) and is_kept(change.after))]:
            self._emit(
                Notice(_("Undo does not cover this command's changes to: {paths}", paths=", ".join(uncovered[:10])))
            )
        outcome.diffs = self._journal.diffs(changes) if len(changes) <= 20 else []
        return outcome

    async def _execute(
        self,
        command: str,
        sandbox: Sandbox,
        allowed: set[str],
        timeout: float,
        background: bool,
        variables: dict[str, str],
    ) -> Outcome:
        policy = self._policy(allowed)
        job = self._new_job(command)
        await job.start(
            sandbox, policy, environment(self._keys, policy.temporary if sandbox.name != "off" else None) | variables
        )
        record: dict[str, Any] = {"command": command, "exit_code": None}
        self.turn_commands.append(record)
        try:
            ended = await self._follow(job, 0.5 if background else timeout)
            if not ended and not background:
                await job.stop()
        except asyncio.CancelledError as cancel:
            await job.stop()
            cancel.add_note(self._new_output(job))  # the loop keeps it as the call's result
            raise
        record["exit_code"] = job.code if ended else None
        text = self._new_output(job)
        if not ended and background:
            return Outcome(
                f"{text}[Running as job {job.number}. Read or stop it with JOB.]",
                summary=_("job {number}", number=job.number),
            )
        if not ended:
            return Outcome(
                f"{text}[Stopped after {timeout:g} s. Raise timeout, or use background=True.]", False, _("timed out")
            )
        hint = _sandbox_hint(text, command, allowed, self._settings.mode) if job.code and sandbox.name != "off" else ""
        return Outcome(f"{text}[Exit code {job.code}.{hint}]", job.code == 0, _("exit {code}", code=job.code))

    async def _follow(self, job: Job, seconds: float) -> bool:
        """Shows the output as it comes, in whole lines so that no secret is split. Returns whether the job ended."""
        deadline, shown = time.monotonic() + seconds, 0
        while True:
            ended = await job.wait(max(0, min(0.1, deadline - time.monotonic())))
            over = ended or time.monotonic() >= deadline
            if (end := job.output.size if over else job.output.whole_lines) > shown:
                text, shown = job.output.since(shown, end), end
                self._emit(Live("output", self._mask(text).removesuffix("\n") + "\n"))
            if over:
                return ended

    def _new_job(self, command: str) -> Job:
        finished = [job for job in self.jobs.values() if job.code is not None]
        for old in finished[: max(0, len(finished) - MAX_KEPT)]:
            self.jobs.pop(old.number).output.close()
        self._count += 1
        self.jobs[self._count] = Job(self._count, command)
        return self.jobs[self._count]

    def _policy(self, allowed: set[str]) -> Policy:
        self._temporary = self._temporary or Path(tempfile.mkdtemp(prefix="agent-cli-")).resolve()
        root, planning = self._root, self._settings.mode == "plan"
        repositories = [root / path for path in {".git", *self._journal.tree.repositories} if (root / path).exists()]
        writable = [] if planning else [root, *(git_rules.git_folders(root) if "git" in allowed else [])]
        writable += [path for name in self._settings.writable if (path := Path(name).expanduser().resolve()).exists()]
        hidden = [path for path in (*credentials(), *self._journal.workspace.own_data) if not root.is_relative_to(path)]
        read_only = [] if "git" in allowed else [path.resolve() for path in repositories]
        return Policy(root, self._temporary, writable, read_only, hidden, "network" in allowed)

    def _new_output(self, job: Job) -> str:
        text, job.read = self._mask(job.output.since(job.read)), job.output.size
        text = clip(text, self._budget.output, f"; read the rest with JOB(id={job.number}, start=LINE)")
        return text + "\n" * (text[-1:] not in "\n")

    def whole_output(self, job: Job) -> str:
        return self._mask(as_text(b"".join(job.output.lines(1))))

    async def job(self, id: int, stop: bool = False, *, start: int | None = None) -> Outcome:
        """New output of a background command."""
        if (job := self.jobs.get(id)) is None:
            raise ToolError("There is no job {id}.", id=id)
        if stop:
            await job.stop()
        if start is not None:
            lines, more = take(
                (line.decode("latin-1") for line in job.output.lines(max(start, 1))), self._budget.output
            )
            text = self._mask(as_text("".join(lines).encode("latin-1")))
            rest = f"For the rest, use start={max(start, 1) + len(lines)}." if more else "End of the saved output."
            return Outcome(f"{text}[{rest}]", summary=_("lines: {count}", count=len(lines)))
        waited_until = time.monotonic() + 3  # a model that polls should not spin
        while job.read == job.output.size and time.monotonic() < waited_until and not await job.wait(0.05):
            pass
        if job.code is None:
            return Outcome(
                f"{self._new_output(job)}[Still running after {time.monotonic() - job.started:.1f} s.]",
                summary=_("running"),
            )
        ending = "Stopped" if stop else f"Exit code {job.code}"
        return Outcome(
            f"{self._new_output(job)}[{ending}.]", summary=_("stopped") if stop else _("exit {code}", code=job.code)
        )

    async def close(self) -> None:
        await asyncio.gather(*(job.stop() for job in self.jobs.values()))
        while self.jobs:
            self.jobs.popitem()[1].output.close()
        if self._temporary:
            shutil.rmtree(self._temporary, ignore_errors=True)
            self._temporary = None


def _sandbox_hint(output: str, command: str, allowed: set[str], mode: str) -> str:
    if mode == "plan" and _NO_WRITE.search(output):
        return " In plan mode the workspace is read-only."
    if "git" not in allowed and _NO_WRITE.search(output) and (".git" in output or git_rules.may_write(command)):
        return ' The sandbox keeps .git read-only. If this must write there, run it again with needs=["git"].'
    if "network" not in allowed and _NO_NETWORK.search(output[-4000:]):
        return (
            " The sandbox has no network. If this needs it, or a server outside the command,"
            ' run it again with needs=["network"].'
        )
    if _NO_WRITE.search(output):
        return " The sandbox allows writes only to the workspace, $TMPDIR and the user's `writable` setting."
    return ""
