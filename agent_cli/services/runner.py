"""Commands: approved, confined, journalled and reported."""

import asyncio
import contextlib
import re
import shutil
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.events import Live, Notice
from ..core.i18n import _
from ..core.outcome import Outcome
from ..core.text import clip
from ..safety.masking import Secrets
from ..safety.permissions import Effect, Permissions
from ..safety.process import git_rules
from ..safety.process.job import Job, environment, shell
from ..safety.process.output import as_text
from ..safety.process.sandbox import Policy, Sandbox, credentials
from ..workspace.undo.journal import Journal
from ..workspace.undo.states import Change, is_kept
from ..workspace.undo.tree import MAX_ENTRIES, TooLarge
from .caller import Caller

MAX_TIMEOUT = 3600
MAX_KEPT = 20
_NO_NETWORK = re.compile(
    r"name resolution|resolve host|getaddrinfo|ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH|Network is unreachable"
    r"|Connection refused|(Failed|Could ?n.t|unable) to connect|service not known|NewConnectionError|dns error"
    r"|(?s:(socket|listen|urlopen).*(not permitted|EPERM))|No matching distribution",
    re.IGNORECASE,
)
_NO_WRITE = re.compile(r"Read-only file system|Permission denied|Operation not permitted|EROFS|EACCES|resource busy")


@dataclass
class Command:
    line: str
    timeout: float = MAX_TIMEOUT
    background: bool = False
    needs: set[str] = field(default_factory=set)
    variables: dict[str, str] = field(default_factory=dict)


class Runner:
    def __init__(self, journal: Journal, permissions: Permissions, secrets: Secrets) -> None:
        self.jobs: dict[int, Job] = {}
        self._journal, self._permissions, self._secrets = journal, permissions, secrets
        self._settings, self._root = permissions.settings, journal.workspace.root
        self._sandbox: Sandbox | None = None
        self._temporary: Path | None = None
        self._count = 0
        self._warned_of_git = False

    @property
    def sandbox(self) -> Sandbox:
        self._sandbox = self._sandbox or Sandbox.find(self._settings.sandbox, self._root)
        return self._sandbox

    @property
    def running(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.code is None]

    def rules(self) -> str:
        """The shell and the sandbox's rules, for the model."""
        name = Path(shell(self._root)).name
        if self.sandbox.name == "off":
            return f"Shell: {name}, with no sandbox."
        return f"Shell: {name}, sandboxed: it writes only to the workspace and $TMPDIR."

    def latest_output(self) -> str:
        return self.whole_output(self.jobs[max(self.jobs)]) if self.jobs else ""

    async def inspect(self, line: str, seconds: float) -> tuple[int | None, str] | None:
        """Runs a command of the program's own, read-only and offline. None where there is no sandbox."""
        if self.sandbox.name == "off":
            return None
        policy, job = self._policy(set()), Job(0, line)
        policy.writable = []
        await job.start(self.sandbox, policy, environment(self._secrets.keys, policy.temporary))
        try:
            await job.wait(seconds)
            return job.code, self.whole_output(job)
        finally:
            await job.stop()
            job.output.close()

    async def run_unconfined(self, caller: Caller, command: Command) -> Outcome:
        """Runs the user's own command, which needs neither approval nor a sandbox."""
        async with contextlib.AsyncExitStack() as stack:
            with contextlib.suppress(TooLarge):
                await stack.enter_async_context(self._journal.watching(caller.turn))
            return await self._execute(caller, command, Sandbox(), set())

    async def run(self, caller: Caller, command: Command) -> Outcome:
        sandbox, planning, needs = self.sandbox, self._settings.mode == "plan", set(command.needs)
        contained = sandbox.name != "off"
        if sandbox.name == "landlock" and not planning:
            if git_rules.may_write(command.line):
                needs.add("git")
            has_git = (self._root / ".git").exists() or self._journal.tree.repositories
            if (has_git or "git" in needs) and not self._warned_of_git:
                self._warned_of_git = True
                caller.emit(
                    Notice(_("Landlock cannot shield .git. Install bubblewrap (apt install bubblewrap) for that."))
                )
        await caller.permit(
            Effect("command", command.line, contained=contained, needs=frozenset(needs if contained else ()))
        )
        changes: list[Change] = []
        async with contextlib.AsyncExitStack() as stack:
            try:
                if not planning or sandbox.name in ("off", "landlock"):  # Landlock lets modes be changed
                    changes = await stack.enter_async_context(self._journal.watching(caller.turn))
            except TooLarge:
                lost = _("anything, as the workspace has over {count} entries", count=MAX_ENTRIES)
                await caller.permit(Effect("command", command.line, uncovered=(lost,)))
            outcome = await self._execute(caller, command, sandbox, needs | self._permissions.granted())
        if uncovered := [change.path for change in changes if not (is_kept(change.before) and is_kept(change.after))]:
            paths = ", ".join(uncovered[:10])
            caller.emit(Notice(_("Undo does not cover this command's changes to: {paths}", paths=paths)))
        outcome.diffs = self._journal.diffs(changes) if len(changes) <= 20 else []
        return outcome

    async def _execute(self, caller: Caller, command: Command, sandbox: Sandbox, allowed: set[str]) -> Outcome:
        policy, job = self._policy(allowed), self._new_job(command.line)
        variables = environment(self._secrets.keys, policy.temporary if sandbox.name != "off" else None)
        await job.start(sandbox, policy, variables | command.variables)
        record: dict[str, Any] = {"command": self._secrets.mask(command.line), "exit_code": None}
        caller.turn.commands.append(record)
        try:
            ended = await self._follow(caller, job, 0.5 if command.background else command.timeout)
            if not ended and not command.background:
                await job.stop()
        except asyncio.CancelledError as cancel:
            await job.stop()
            cancel.add_note(self.new_output(job, caller.room))  # the pipeline keeps it as the call's result
            raise
        text = self.new_output(job, caller.room)
        if not ended and command.background:
            summary = _("job {number}", number=job.number)
            return Outcome(f"{text}[Running as job {job.number}. Read or stop it with JOB.]", summary=summary)
        if not ended:
            text += f"[Stopped after {command.timeout:g} s. Raise timeout, or use background=True.]"
            return Outcome(text, False, _("timed out"))
        record["exit_code"] = job.code
        hint = (
            _sandbox_hint(text, command.line, allowed, self._settings.mode)
            if job.code and sandbox.name != "off"
            else ""
        )
        return Outcome(f"{text}[Exit code {job.code}.{hint}]", job.code == 0, _("exit {code}", code=job.code))

    async def _follow(self, caller: Caller, job: Job, seconds: float) -> bool:
        """Shows the output as it comes, in whole lines so that no secret is split. Returns whether the job ended."""
        deadline, shown = time.monotonic() + seconds, 0
        while True:
            ended = await job.wait(max(0, min(0.1, deadline - time.monotonic())))
            over = ended or time.monotonic() >= deadline
            if (end := job.output.size if over else job.output.whole_lines) > shown:
                text, shown = job.output.since(shown, end), end
                caller.emit(Live("output", self._secrets.mask(text).removesuffix("\n") + "\n"))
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

    def new_output(self, job: Job, room: int) -> str:
        """What the model has not read yet. It is masked before it is clipped, as half a secret would pass."""
        text, job.read = self._secrets.mask(job.output.since(job.read)), job.output.size
        text = clip(text, room, f"; read the rest with JOB(id={job.number}, start=LINE)")
        return text.removesuffix("\n") + "\n" if text else ""

    def whole_output(self, job: Job) -> str:
        return self._secrets.mask(as_text(b"".join(job.output.lines(1))))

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
