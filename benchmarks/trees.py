"""Start-up, search and undo in a large tree: trees.py FOLDER. It adds one file to the folder and removes it again."""

import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from common import PROGRAM, compare, folder, instant_model, medians, options, seconds
from server import action, answer

from agent_cli import Agent

server = instant_model()


def call(agent: Agent, tool: str, **arguments: object) -> float:
    """From the reply that holds the call to the request that holds its result."""
    times = []
    server.will(
        *(
            lambda body, r=reply: times.append(time.perf_counter()) or r
            for reply in (action(tool, **arguments), answer())
        )
    )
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
    print(f"first command, with the baseline: {call(agent, 'RUN_COMMAND', command='true'):.1f} s")
    large, small = medians(
        *(lambda one=one: call(one, "RUN_COMMAND", command="echo a >> benchmark.txt") for one in (agent, empty)), runs=5
    )
    compare("a command", large, "in an empty folder", small)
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
    large, small = medians(
        *(lambda p=place: run(PROGRAM, "run", "x", *options(server, p), cwd=p) for place in (tree, folder("empty"))),
        runs=3,
    )
    compare("a whole run", large, "in an empty folder", small)
    agent, empty = (Agent(place, model="scripted", base_url=server.url, yes=True) for place in (tree, folder("empty")))
    search(agent, tree)
    undo(agent, empty, tree)


if __name__ == "__main__":
    main()
