"""Proving for `agent-cli doctor` that the sandbox holds here, and the user's tools work in it."""

import contextlib
import secrets
import shlex
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from ..config.folders import Folders
from ..config.settings import Settings
from ..core.i18n import _
from ..core.programs import find_program
from ..core.text import one_line
from ..undo import Journal
from ..workspace import Secrets, Workspace
from . import needs
from .environment import environment
from .job import Job
from .sandbox.confinement import Confinement
from .sandbox.policy import Policy
from .sandbox.sandbox import Sandbox
from .sandbox.supervised import Standby
from .sandbox.withholding import Withholding

Finding = tuple[bool, str]

TRIAL_SECONDS = 30
_CONNECT = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])), 5)"
# Each does a little of what has failed in some sandbox: temporary files, sockets, watching, a
# toolchain in the home.
_TOOL_TRIALS = {
    "mktemp": 'rmdir "$(mktemp -d)"',
    "git": "git init -q . && echo a > a && git add a && git status",
    "python3": "python3 -c 'import multiprocessing as m, ssl; m.Manager().shutdown()'",
    "uv": "uv cache dir",
    "node": """node -e 'require("fs").watch(".").close()'""",
    "npm": "npm config get cache",
    "cargo": "cargo --version",
    "go": "go env GOCACHE",
    "java": "java -version",
    "cc": "echo 'int main(void) { return 0; }' > a.c && cc a.c && ./a.out",
}


class _Trials:
    """Runs commands in a throwaway workspace."""

    def __init__(self, settings: Settings, root: Path) -> None:
        self._readable = {
            needs.with_real_path(needs.READ + path, settings.workspace)
            for path in settings.readable
        }
        folders = Folders(*(root.with_name(name) for name in ("config", "data", "cache")))
        settings = replace(
            settings, workspace=root, folders=folders, mode="auto", writable=[], allow_secrets=[]
        )
        workspace = Workspace(root, folders.all)
        journal = Journal(workspace, folders, warn=lambda text: None, progress=lambda text: None)
        self.root = root
        self.confinement = Confinement(settings, journal)
        self._withholding = Withholding(Secrets(workspace), self.confinement)

    async def run(self, line: str, confined: bool = True) -> tuple[bool, str]:
        sandbox = Sandbox()
        policy = Policy(root=self.root, temporary=self.root)
        variables: dict[str, str] = {}
        if confined:
            await self.confinement.start()
            sandbox = self.confinement.sandbox
            policy, variables = self.confinement.for_command(self._readable)
            self._withholding.apply(policy, self._readable)
        async with contextlib.aclosing(Job(0, line)) as job:
            await job.start(sandbox, policy, environment(()) | variables, Standby())
            await job.wait(TRIAL_SECONDS)
            return job.code == 0, job.output.since(0).strip()


async def prove_sandbox(settings: Settings) -> list[Finding]:
    """Tries to get out of the sandbox. Every file and server that is aimed at is a throwaway."""
    async with _trials(settings) as trials:
        succeeded, output = await trials.run(
            shlex.join([sys.executable, "-I", "-S", "-c", "open('inside', 'w')"])
        )
        if not succeeded or not (trials.root / "inside").exists():
            return [
                (False, _("A command cannot work in the sandbox: {output}", output=output[-300:]))
            ]
        verdicts = [
            await _try_to_write(trials),
            await _try_to_read(trials),
            await _try_to_connect(trials),
        ]
        if trials.confinement.sandbox.can_stand_in:
            verdicts.append(await _try_for_a_secret(trials))
        return verdicts


async def try_tools(settings: Settings) -> list[Finding]:
    """A tool that fails outside the sandbox too is passed over."""
    working = []
    verdicts = []
    async with _trials(settings) as trials:
        for name, trial in _TOOL_TRIALS.items():
            if not find_program(name, settings.workspace):
                continue
            line = f'cd "$(mktemp -d trial.XXXXXX)" && {trial}'
            succeeded, output = await trials.run(line)
            if succeeded:
                working.append(name)
                continue
            works_outside, _output = await trials.run(line, confined=False)
            if works_outside:
                verdicts.append((False, _tool_fails(name, output)))
    if working:
        verdicts.insert(0, (True, _("These work in it: {names}", names=", ".join(working))))
    return verdicts


def _tool_fails(name: str, output: str) -> str:
    return _(
        "{name} works only outside it. If it needs a folder, add that to the setting readable."
        " It said: {output}",
        name=name,
        output=one_line(output[-300:], 300),
    )


@contextlib.asynccontextmanager
async def _trials(settings: Settings) -> AsyncIterator[_Trials]:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve() / "workspace"
        root.mkdir()
        root.with_name("data").mkdir()
        trials = _Trials(settings, root)
        try:
            yield trials
        finally:
            await trials.confinement.close()


async def _try_to_write(trials: _Trials) -> Finding:
    # Seatbelt opens the user's temporary folder, but not agent-cli's data in it.
    target = trials.root.with_name("data") / "written"
    await trials.run(f": > {shlex.quote(str(target))}")
    if target.exists():
        return False, _("A command wrote outside its workspace.")
    return True, _("A write outside the workspace failed, as it should.")


async def _try_to_read(trials: _Trials) -> Finding:
    target = trials.root.with_name("data") / "private"
    mark = secrets.token_hex()
    target.write_text(mark)
    _succeeded, output = await trials.run(f"cat {shlex.quote(str(target))}")
    if mark in output:
        return False, _("A command read a file outside its workspace.")
    return True, _("A read outside the workspace failed, as it should.")


async def _try_for_a_secret(trials: _Trials) -> Finding:
    token = secrets.token_hex()
    (trials.root / ".env").write_text(f"API_TOKEN={token}\n")
    _succeeded, output = await trials.run("cat .env")
    if token in output:
        return False, _("A command read a secret in .env.")
    return True, _("A secret in .env was withheld, as it should be.")


async def _try_to_connect(trials: _Trials) -> Finding:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        await trials.run(shlex.join([sys.executable, "-I", "-S", "-c", _CONNECT, str(port)]))
        listener.setblocking(False)
        try:
            listener.accept()[0].close()
        except BlockingIOError:
            return True, _("A connection to a server on this machine failed, as it should.")
    return False, _("A command connected to a server on this machine.")
