"""Which secret files git tracks."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from ...core.programs import find_program
from ...workspace import repository_root

# A word of a path, such as `tests` in `tests/keys/a.pem`, but not `test` in `latest.pem`.
_FOR_TESTS = re.compile(
    r"(?i)(?<![a-z])(?:test(?:s|ing|data)?|fixtures?|specs?|e2e|ci|examples?|demos?|debug)(?![a-z])"
)
MAX_NAMED = 500  # files on git's command line; for more, it lists all that it has
GIT_SECONDS = 10


def blobs_of(files: Iterable[Path], writable: Iterable[Path]) -> dict[Path, str]:
    """The id under which git's index has each of these files, for those that it has."""
    git = find_program("git", *writable)
    if not git:
        return {}
    by_repository: dict[Path, set[Path]] = {}
    for file in files:
        top = repository_root(file.parent)
        if top:
            by_repository.setdefault(top, set()).add(file)
    blobs: dict[Path, str] = {}
    for top, inside in by_repository.items():
        index = _index(git, top, inside)
        blobs |= {path: blob for path, blob in index.items() if path in inside}
    return blobs


def is_a_committed_fixture(file: Path, name: str, blob: str) -> bool:
    """Whether the file is for tests, and is just as git has it.

    A key that tests bring with them is known to all who have the repository, and they cannot pass
    without it.
    """
    if not _FOR_TESTS.search(name):
        return False
    try:
        data = file.read_bytes()
    except OSError:
        return False
    algorithm = "sha1" if len(blob) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == blob


def _index(git: str, top: Path, files: set[Path]) -> dict[Path, str]:
    names = [str(file.relative_to(top)) for file in files] if len(files) <= MAX_NAMED else []
    # This runs outside the sandbox, and a monitor is the one program that `ls-files` would start.
    command = [git, "-c", "core.fsmonitor=false", "--literal-pathspecs"]
    command += ["ls-files", "--stage", "-z", "--", *names]
    variables = os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    try:
        done = subprocess.run(
            command,
            cwd=top,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return {}
    entries = (entry.partition("\t") for entry in os.fsdecode(done.stdout).split("\0")[:-1])
    return {top / name: facts.split()[1] for facts, _tab, name in entries}
