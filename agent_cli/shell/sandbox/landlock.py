"""A policy as the supervisor's orders for Landlock."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from .policy import Openness, Policy
from .supervisor.orders import Orders

OLDEST_VERSION = 3  # earlier ones let any file be truncated
_READABLE = ("/proc", "/dev/random", "/dev/urandom")
_WRITABLE = ("/dev/null", "/dev/zero", "/dev/full", "/dev/ptmx", "/dev/pts", "/dev/tty", "/dev/shm")


def complete(orders: Orders, version: int, policy: Policy) -> None:
    closed = policy.having(Openness.CLOSED, Openness.SCRATCH)
    opened = policy.having(Openness.READ, Openness.WRITE)
    readable = [piece for path in opened for piece in _around(path, closed)]
    writable: list[Path] = []
    for path in policy.having(Openness.WRITE):
        writable += _around(path, closed + policy.program)
    orders.landlock = version
    orders.list_trees = list(map(str, opened))
    orders.read_trees = [*map(str, readable), *_READABLE]
    orders.write_trees = [*map(str, writable), *_WRITABLE]
    orders.served = list(map(str, policy.stand_ins))
    # What is read-only inside a writable tree, such as .git, is left to the watcher.
    orders.may_write = dict.fromkeys(map(str, policy.places), False)
    orders.may_write |= dict.fromkeys(orders.write_trees, True)
    orders.may_write |= dict.fromkeys(map(str, policy.having(Openness.READ)), False)


def _around(path: Path, closed: list[Path]) -> Iterator[Path]:
    """A folder in pieces that leave out what is closed, because Landlock can only allow."""
    inside = [one for one in closed if one.is_relative_to(path)]
    if not inside:
        yield path
    elif path not in inside:
        with contextlib.suppress(OSError):
            for child in list(path.iterdir()):
                in_child = [one for one in inside if one.parts[len(path.parts)] == child.name]
                yield from _around(child, in_child)
