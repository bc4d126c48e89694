"""The ways out of the sandbox, by the names that the model, options and stored grants use."""

import os
from collections.abc import Iterable
from pathlib import Path

NETWORK = "network"
GIT = "git"
PROGRAM = "program"
SECRETS = "secrets"
READ = "read:"
WRITE = "write:"
SOCKET = "socket:"
PLAIN = (NETWORK, GIT, PROGRAM, SECRETS)
WITH_A_PATH = (READ, WRITE, SOCKET)


def kind_of(need: str) -> str:
    return next((kind for kind in WITH_A_PATH if need.startswith(kind)), need)


def path_of(need: str) -> Path:
    return Path(need.partition(":")[2])


def paths(needs: Iterable[str], kind: str) -> list[Path]:
    return sorted(path_of(need) for need in needs if need.startswith(kind))


def with_real_path(need: str, root: Path) -> str:
    """The need as it is asked about and stored, so that the user sees where a link really leads."""
    if not need.startswith(WITH_A_PATH):
        return need
    given = need.partition(":")[2].strip().removeprefix("unix://")
    for home in ("$HOME", "${HOME}"):
        if given == home or given.startswith(f"{home}/"):
            given = "~" + given.removeprefix(home)
    return kind_of(need) + os.path.realpath(root / os.path.expanduser(given))


def is_covered(need: str, granted: set[str]) -> bool:
    kind = kind_of(need)
    if kind not in (READ, WRITE):
        return need in granted
    wider = paths(granted, WRITE)
    if kind == READ:
        wider += paths(granted, READ)
    home = Path(os.path.realpath(Path.home()))
    # A grant of the home leaves the settings in it closed, so it does not cover them.
    covering = [path for path in wider if not home.is_relative_to(path)]
    return need in granted or any(map(path_of(need).is_relative_to, covering))
