"""Start-up, search and undo in a large tree: trees.py FOLDER [undo].

It adds one file to the folder and removes it again. With `undo`, only that part is measured.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

from common import PROGRAM, compare, folder, instant_model, medians, options, seconds
from server import action, answer

from agent_cli import Agent
from agent_cli.config.folders import Folders

server = instant_model()


def call(agent: Agent, tool: str, clock: Callable[[], float] = time.perf_counter, **arguments: object) -> float:
    """From the reply that holds the call to the request that holds its result."""
    times = []
    server.will(*(lambda body, r=reply: times.append(clock()) or r for reply in (action(tool, **arguments), answer())))
    agent.run("x")
    assert not server.told.startswith("<observation>Error"), server.told
    return times[1] - times[0]


def run(*command: str, cwd: Path) -> float:
    return seconds(lambda: subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True))


def search(agent: Agent, tree: Path) -> None:
    def text(pattern: str) -> float:
        return call(agent, "SEARCH_TEXT", pattern=pattern)

    for pattern in ("schedule_timeout_idle", r"mutex_\w+_io_nested\("):
        ours, theirs = medians(lambda p=pattern: text(p), lambda p=pattern: run("rg", "-n", p, cwd=tree), runs=3)
        compare(f"SEARCH_TEXT {pattern}", ours, "rg -n", theirs)
        with mock.patch("agent_cli.workspace.finder.find_program", return_value=None):
            ours, theirs = medians(
                lambda p=pattern: text(p), lambda p=pattern: run("grep", "-rnE", p, cwd=tree), runs=3
            )
        compare("  without ripgrep", ours, "grep -rn", theirs)
    ours, theirs = medians(
        lambda: call(agent, "SEARCH_FILE", pattern="*mutex*.h"),
        lambda: run("rg", "--files", "-g", "*mutex*.h", cwd=tree),
        runs=3,
    )
    compare("SEARCH_FILE", ours, "rg --files -g", theirs)


def undo(agent: Agent, empty: Agent, tree: Path) -> None:
    def command(one: Agent, clock: Callable[[], float]) -> float:
        return call(one, "RUN_COMMAND", clock, command="echo a >> benchmark.txt")

    subprocess.run(["grep", "-rqF", "reading every file puts it in the page cache", tree])
    command(empty, time.perf_counter)  # the imports are not the tree's cost
    # The processor's time is that of all threads. On a busy machine it says more than the wall clock.
    for name, clock in (("wall", time.perf_counter), ("processor", time.process_time)):
        shutil.rmtree(Folders.find().of_workspace("undo", tree), ignore_errors=True)
        print(f"first command, with the baseline, {name}: {command(agent, clock):.2f} s")
        large, small = medians(*(partial(command, one, clock) for one in (agent, empty)), runs=5)
        compare(f"a later command, {name}", large, "in an empty folder", small)
    large, small = medians(
        *(
            lambda one=one: call(one, "UPDATE_FILE", path="benchmark.txt", content=str(time.time()))
            for one in (agent, empty)
        ),
        runs=5,
    )
    compare("a file edit", large, "in an empty folder", small)
    (tree / "benchmark.txt").unlink()


def main() -> None:
    tree = Path(sys.argv[1]).resolve()
    agent, empty = (Agent(place, model="scripted", base_url=server.url, yes=True) for place in (tree, folder("empty")))
    if sys.argv[2:] != ["undo"]:
        large, small = medians(
            *(partial(run, PROGRAM, "run", "x", *options(server, p), cwd=p) for p in (tree, folder("empty"))), runs=3
        )
        compare("a whole run", large, "in an empty folder", small)
        search(agent, tree)
    undo(agent, empty, tree)


if __name__ == "__main__":
    main()
