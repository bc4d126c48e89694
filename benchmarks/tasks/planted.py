"""Plant one-line bugs in real packages, each of which the package's own tests catch.

    python benchmarks/tasks/planted.py DIR

It needs pip and pytest, and downloads the packages' sources, which are not part of this project. The same seed gives
the same bugs. `evaluate.py --planted DIR` then runs them.
"""

import argparse
import ast
import hashlib
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tasks.base import Task, write

COUNT = 20
SEED = 2
# A larger file would not fit a small model's window beside an assistant's instructions.
MOST_BYTES = 8000
TEST_SECONDS = 15
CHECK = "python3 -m pytest -q -x -o pythonpath=src"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    folder: str  # of its code
    sha256: str  # the start of it, for its source archive

    @property
    def archive(self) -> str:
        return f"{self.name}-{self.version}.tar.gz"


# They are pure Python, ship tests that need only pytest, and pass them within seconds.
PACKAGES = [
    Package("cachetools", "8.0.5", "src/cachetools", "cc2dbc2ee6c37e275b479eb2d3600582"),
    Package("colorama", "0.4.6", "colorama", "08695f5cb7ed6e0531a20572697297273"),
    Package("h11", "0.16.0", "h11", "4e35b956cf45792e4caa5885e69fba00"),
    Package("isodate", "0.7.2", "src/isodate", "4cd1aa0f43ca76f4a6c6c0292a85f40b"),
    Package("pathspec", "1.1.1", "pathspec", "17db5ecd524104a120e173814c90367a"),
    Package("shortuuid", "1.0.13", "shortuuid", "3bb9cf07f606260584b1df46399c0b87"),
    Package("toolz", "1.2.0", "toolz", "9667a038e9d6ecba37995e26cb2f59ec"),
]
OPPOSITES: dict[type[ast.AST], type[ast.AST]] = {
    ast.Add: ast.Sub,
    ast.And: ast.Or,
    ast.Eq: ast.NotEq,
    ast.Gt: ast.GtE,
    ast.In: ast.NotIn,
    ast.Is: ast.IsNot,
    ast.Lt: ast.LtE,
}
OPPOSITES |= {other: one for one, other in OPPOSITES.items()}


@dataclass(frozen=True)
class Bug:
    path: str
    line: int
    start: int  # in the line's bytes
    end: int
    text: str  # that takes their place

    def planted_in(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        lines = files[self.path].splitlines(keepends=True)
        old = lines[self.line - 1]
        lines[self.line - 1] = old[: self.start] + self.text.encode() + old[self.end :]
        return {**files, self.path: b"".join(lines)}


def mutated(node: ast.expr) -> ast.expr | None:
    """The expression with a slip such as people make."""
    match node:
        case ast.Compare(left, [operator], rest) if type(operator) in OPPOSITES:
            return ast.Compare(left, [OPPOSITES[type(operator)]()], rest)
        case ast.BinOp(left, operator, right) if type(operator) in OPPOSITES:
            return ast.BinOp(left, OPPOSITES[type(operator)](), right)
        case ast.BoolOp(operator, values):
            return ast.BoolOp(OPPOSITES[type(operator)](), values)
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.Constant(bool(value)):
            return ast.Constant(not value)
        case ast.Constant(int(value)):
            return ast.Constant(value + 1)
    return None


def possible_bugs(path: str, source: bytes) -> list[Bug]:
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    bugs = set()
    for node in (node for function in functions for node in ast.walk(function)):
        slip = mutated(node) if isinstance(node, ast.expr) and node.lineno == node.end_lineno else None
        if slip:
            bugs.add(Bug(path, node.lineno, node.col_offset, node.end_col_offset, ast.unparse(slip)))
    return sorted(bugs, key=lambda bug: (bug.line, bug.start, bug.end))


def files_of(archive: Path) -> dict[str, bytes]:
    with tarfile.open(archive) as tar:
        return {entry.name.split("/", 1)[1]: tar.extractfile(entry).read() for entry in tar if entry.isfile()}


def download(package: Package, folder: Path) -> dict[str, bytes]:
    archive = folder / package.archive
    if not archive.exists():
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", package.name]
        subprocess.run([*pip, "-d", folder, f"{package.name}=={package.version}"], check=True)
    if not hashlib.sha256(archive.read_bytes()).hexdigest().startswith(package.sha256):
        sys.exit(f"{archive} is not the published archive. Delete it, and try again.")
    return files_of(archive)


def first_failure(files: Mapping[str, bytes]) -> str | None:
    """The test that fails first. Empty if all pass, and None if they hang or cannot be loaded."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), files)
        command = [sys.executable, *CHECK.split()[1:]]
        environment = os.environ | {"COLUMNS": "500"}
        try:
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=TEST_SECONDS)
        except subprocess.TimeoutExpired:
            return None
    if done.returncode == 0:
        return ""
    failed = [line for line in done.stdout.decode(errors="replace").splitlines() if line.startswith("FAILED ")]
    return failed[0].split()[1].partition("[")[0] if failed else None


def caught_bugs(folder: str, files: Mapping[str, bytes], seed: int) -> Iterator[tuple[Bug, str]]:
    """In a seeded order, one to a line, each with the test that catches it."""
    if first_failure(files) != "":
        sys.exit(f"The tests of {folder} fail without a bug. Is pytest installed?")
    code = [path for path in sorted(files) if path.startswith(f"{folder}/") and path.endswith(".py")]
    small = [path for path in code if "test" not in path and len(files[path]) <= MOST_BYTES]
    bugs = [bug for path in small for bug in possible_bugs(path, files[path])]
    random.Random(seed).shuffle(bugs)
    used = set()
    for bug in bugs:
        test = (bug.path, bug.line) not in used and first_failure(bug.planted_in(files))
        if test:
            used.add((bug.path, bug.line))
            yield bug, test


def plant(folder: Path, seed: int) -> None:
    """The packages take turns."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = {package: caught_bugs(package.folder, download(package, folder), seed) for package in PACKAGES}
    rows: list[dict[str, object]] = []
    while sources and len(rows) < COUNT:
        package = next(iter(sources))
        bugs = sources.pop(package)
        found = next(bugs, None)
        if found:
            sources[package] = bugs
            name = f"{len(rows) + 1:02}-{package.name}"
            rows.append({"id": name, "archive": package.archive, "bug": asdict(found[0]), "test": found[1]})
    (folder / "bugs.json").write_text(json.dumps(rows, indent=1), encoding="utf-8")


def load(folder: Path) -> dict[str, list[Task]]:
    tasks = []
    for row in json.loads((folder / "bugs.json").read_bytes()):
        bug = Bug(**row["bug"])
        prompt = (
            f"The test {row['test']} fails. Fix the bug in {bug.path}, so that `{CHECK}` passes. "
            "Do not change the tests."
        )
        tasks.append(Task(row["id"], prompt, bug.planted_in(files_of(folder / row["archive"])), bug.path, CHECK))
    return {"report": tasks}


# In the tasks' own form, so that it leaves in the server's cache the instructions that they will be sent with.
WARM_UP = Task(
    "warm-up",
    f"The test test_greeting.py::test_it fails. Fix the bug in greeting.py, so that `{CHECK}` passes.",
    {
        "greeting.py": b'def greeting():\n    return "helo"\n',
        "test_greeting.py": b'from greeting import greeting\n\n\ndef test_it():\n    assert greeting() == "hello"\n',
    },
    "greeting.py",
    CHECK,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()
    plant(options.folder, options.seed)
