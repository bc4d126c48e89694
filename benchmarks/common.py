"""What the timing scripts share: the tests' scripted server, a throwaway home, and medians."""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from server import ModelServer

_SCRATCH = tempfile.TemporaryDirectory(prefix="benchmark-")
SCRATCH = Path(_SCRATCH.name).resolve()
os.environ["AGENT_CLI_HOME"] = str(SCRATCH / "own")
PROGRAM = str(Path(sys.executable).with_name("agent-cli"))


def folder(name: str) -> Path:
    (SCRATCH / name).mkdir(parents=True, exist_ok=True)
    return SCRATCH / name


def instant_model() -> ModelServer:
    server = ModelServer()
    server.count = lambda body: 0
    return server


def options(server: ModelServer, workspace: Path) -> list[str]:
    return ["-C", str(workspace), "--base-url", server.url, "-m", "scripted"]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*measures: Callable[[], float], runs: int = 9) -> list[float]:
    """The measures take turns, so that a drift in the machine's speed hits all alike. A first round is not counted."""
    rounds = [[measure() for measure in measures] for _ in range(runs + 1)][1:]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def compare(name: str, ours: float, other: str, theirs: float) -> None:
    print(f"{name}: {ours * 1000:.1f} ms; {other}: {theirs * 1000:.1f} ms; ratio {ours / theirs:.2f}", flush=True)
