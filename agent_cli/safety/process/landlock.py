"""A policy as the supervisor's Landlock options."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from .policy import Policy

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/ptmx", "/dev/pts", "/dev/tty", "/dev/shm")


def options(policy: Policy) -> list[str]:
    hidden = [path for path in (*policy.hidden, *policy.stand_ins) if os.path.exists(path)]
    closed = hidden + policy.program
    writable = [part for path in [*policy.writable, policy.temporary] for part in _around(path, closed)]
    return [
        "landlock",
        *(["network"] if policy.network else []),
        *(f"read={path}" for path in [*_around(Path("/"), hidden), *policy.stand_ins.values()]),
        *(f"write={path}" for path in [*writable, *policy.caches, *_DEVICES]),
    ]


def _around(path: Path, closed: list[Path]) -> Iterator[Path]:
    """A folder in pieces that leave out what is closed, because Landlock can only allow."""
    inside = [one for one in closed if one.is_relative_to(path)]
    if not inside:
        yield path
    elif path not in inside:
        with contextlib.suppress(OSError):
            for child in list(path.iterdir()):
                yield from _around(child, [one for one in inside if one.parts[len(path.parts)] == child.name])
