"""The one way in which a command is started and ended."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...config.providers import KEY_NAMES
from ...core.programs import find_program
from .output import Output
from .sandbox import Policy, Sandbox

_UNATTENDED = {
    **dict.fromkeys(["PAGER", "GIT_PAGER", "MANPAGER"], "cat"),
    **dict.fromkeys(["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"], "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    # Python would take cached bytecode for current after an edit of equal length within the same second.
    "PYTHONDONTWRITEBYTECODE": "1",
}
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR", "GOCACHE", "CCACHE_DIR")


def environment(keys: Iterable[str], temporary: Path | None = None) -> dict[str, str]:
    secret = {key for key in keys if len(key) >= 8}
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in KEY_NAMES and name not in ("OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS") and value not in secret
    }
    if temporary:
        kept |= dict.fromkeys(["TMPDIR", "TMP", "TEMP"], str(temporary))
        kept |= {name: str(temporary / "cache" / name.lower()) for name in _CACHE_VARIABLES}
    return kept | _UNATTENDED


def shell(root: Path) -> str:
    if sys.platform == "win32":
        return os.environ.get("COMSPEC", "cmd.exe")
    return find_program("bash", root) or "/bin/sh"


class Job(asyncio.SubprocessProtocol):
    def __init__(self, number: int, command: str) -> None:
        self.number, self.command = number, command
        self.output = Output()
        self.read = 0  # how much of the output the model has had
        self.code: int | None = None
        self.started = time.monotonic()
        self._ended = asyncio.Event()
        self._transport: asyncio.SubprocessTransport | None = None

    async def start(self, sandbox: Sandbox, policy: Policy, variables: dict[str, str]) -> None:
        loop = asyncio.get_running_loop()
        options: dict[str, Any] = {"stderr": subprocess.STDOUT, "cwd": policy.root, "env": variables}
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
            self._transport, _ = await loop.subprocess_shell(
                lambda: self, self.command, stdin=subprocess.DEVNULL, creationflags=flags, **options
            )
        else:
            supervisor = [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "supervisor.py")]
            command = [*supervisor, *sandbox.wrap([shell(policy.root), "-c", self.command], policy)]
            self._transport, _ = await loop.subprocess_exec(lambda: self, *command, start_new_session=True, **options)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output.add(data)

    def process_exited(self) -> None:
        # Output may still be on its way; but a stray process that holds the pipe must not be waited for.
        asyncio.get_running_loop().call_later(0.5, self.connection_lost, None)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._transport and not self._ended.is_set():
            self.code = self._transport.get_returncode()
            self._transport.close()
            self._ended.set()
        elif not self._transport:  # it ended before `start` had returned
            asyncio.get_running_loop().call_later(0.005, self.connection_lost, None)

    async def wait(self, seconds: float) -> bool:
        """Waits for the end, and returns whether it came."""
        try:
            await asyncio.wait_for(self._ended.wait(), seconds)
        except TimeoutError:
            return self._ended.is_set()
        return True

    async def stop(self) -> None:
        if self._transport is None or self._ended.is_set():
            return
        if sys.platform == "win32":
            taskkill = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "taskkill.exe")
            subprocess.run([taskkill, "/F", "/T", "/PID", str(self._transport.get_pid())], capture_output=True)
        elif lifeline := self._transport.get_pipe_transport(0):
            lifeline.close()
        await self.wait(5)
