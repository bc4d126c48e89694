"""Proving on this machine that the sandbox holds, for `agent-cli doctor`."""

import shlex
import socket
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ..config.folders import Folders
from ..config.settings import Settings
from ..core.i18n import _
from ..safety.process.job import Job, environment
from ..workspace.gate import Workspace
from ..workspace.undo.journal import Journal
from .confinement import Confinement

_TRIAL = """
import socket, sys
for path in sys.argv[2:]:
    try: open(path, "w").close()
    except OSError: pass
try: socket.create_connection(("127.0.0.1", int(sys.argv[1])), 5)
except OSError: pass
print("tried")
"""


async def prove_sandbox(settings: Settings) -> list[tuple[bool, str]]:
    """Has a command write outside and connect to a listener, all of them throwaways. Gives each verdict in words."""
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as listener:
        folder = Path(name).resolve()
        root, outside = folder / "workspace", folder / "outside"
        root.mkdir()
        line = [sys.executable, "-I", "-S", "-c", _TRIAL, listener.getsockname()[1], root / "inside", outside]
        output = await _run(settings, root, shlex.join(map(str, line)))
        if "tried" not in output or not (root / "inside").exists():
            return [(False, _("A command cannot work in the sandbox: {output}", output=output.strip()[-300:]))]
        listener.setblocking(False)
        try:
            listener.accept()[0].close()
            connection = False, _("A command connected to a server on this machine.")
        except BlockingIOError:
            connection = True, _("A connection to a server on this machine failed, as it should.")
        if outside.exists():
            return [(False, _("A command wrote outside its workspace.")), connection]
        return [(True, _("A write outside the workspace failed, as it should.")), connection]


async def _run(settings: Settings, root: Path, line: str) -> str:
    folders = Folders(*(root.with_name(name) for name in ("config", "data", "cache")))
    settings = replace(settings, workspace=root, folders=folders, mode="auto", writable=[])
    journal = Journal(Workspace(root, folders.all), folders, warn=lambda text: None, progress=lambda text: None)
    confinement, job = Confinement(settings, journal), Job(0, line)
    try:
        await confinement.start()
        policy, variables = confinement.for_command(allowed=set())
        await job.start(confinement.sandbox, policy, environment(()) | variables)
        await job.wait(30)
        return job.output.since(0)
    finally:
        await job.aclose()
        await confinement.close()
