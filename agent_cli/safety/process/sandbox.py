"""Finding the sandbox that works here, and putting a command into it."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import ConfigError
from ...core.programs import find_program
from . import bubblewrap, landlock, seatbelt
from .policy import Policy

SUPERVISOR = [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "supervisor.py")]


@dataclass(frozen=True)
class Sandbox:
    name: str = "off"
    program: str = ""

    @classmethod
    def find(cls, wanted: str, root: Path, *added: Path) -> "Sandbox":
        if sys.platform == "darwin" and wanted in ("auto", "seatbelt"):
            if works([seatbelt.PROGRAM, *seatbelt.arguments(Policy(root=root, temporary=root))]):
                return cls("seatbelt", seatbelt.PROGRAM)
        elif sys.platform == "linux":
            program = find_program("bwrap", root, *added) if wanted in ("auto", "bubblewrap") else None
            if program and works([program, *bubblewrap.TRIAL]):
                return cls("bubblewrap", program)
            from .supervisor import landlock_version

            if wanted in ("auto", "landlock") and landlock_version() >= 3:  # earlier ones let any file be truncated
                return cls("landlock")
        if wanted not in ("auto", "off"):
            raise ConfigError(
                'The sandbox {name} does not work here. Set sandbox = "auto" in config.toml.', name=wanted
            )
        return cls()

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        """The supervisor's arguments."""
        if self.name == "bubblewrap":
            joins = [f"join={descriptor}" for descriptor in policy.namespaces]
            return [*joins, "--", self.program, *bubblewrap.arguments(policy), "--", *command]
        if self.name == "landlock":
            return [*landlock.options(policy), "--", *command]
        if self.name == "seatbelt":
            return ["--", self.program, *seatbelt.arguments(policy), *command]
        return ["--", *command]


def works(wrapper: list[str], descriptors: tuple[int, ...] = ()) -> bool:
    """Whether a shell starts behind this wrapper."""
    try:
        with subprocess.Popen(
            [*wrapper, "/bin/sh", "-c", ":"],
            stdin=subprocess.PIPE,  # the supervisor stops its command when this closes
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=descriptors,
        ) as trial:
            try:
                return trial.wait(10) == 0
            finally:
                trial.kill()
    except (OSError, subprocess.TimeoutExpired):
        return False
