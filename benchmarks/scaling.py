"""Whether ten times the input costs at most about ten times the time; and recall among 10,000 memories."""

import asyncio
import json
import random
import sys
import time

from common import compare, folder, instant_model, medians, seconds
from server import Stream, action

from agent_cli import Agent
from agent_cli.extensions.memory.search import Recall
from agent_cli.extensions.memory.store import Memory
from agent_cli.loading.built_in import load_settings

server, workspace = instant_model(), folder("workspace")


def agent(**settings: object) -> Agent:
    return Agent(workspace, model="scripted", base_url=server.url, yes=True, context_window=10**8, **settings)


def turn(reply: object) -> float:
    server.will(reply)
    with agent() as one:
        return seconds(lambda: one.run("x"))


def reply(size: int) -> float:
    text = f'<action>CREATE_FILE(path="{time.time()}")<content>' + "a <b> line\n" * size * 10 + "</content></action>"
    return turn(Stream([text[start : start + 40] for start in range(0, len(text), 40)]))


def edit(size: int) -> float:
    (workspace / "file").write_text("".join(f"line {number}\n" for number in range(size * 50)) + "old")
    return turn(action("EDIT_FILE", path="file", old="old", new="new"))


def output(size: int) -> float:
    return turn(action("RUN_COMMAND", command=f"seq {size * 2000}"))


def log(size: int) -> float:
    with agent() as one:
        name = one.run("x").session
    with next(folder("own").glob(f"conversations/*/{name}.jsonl")).open("a") as file:
        file.write((json.dumps({"type": "note", "text": "word " * 100}) + "\n") * size * 5)
    return seconds(lambda: agent(resume=name).close())


def recall() -> None:
    """With the [memory] extra, the first search embeds every memory, which takes minutes."""
    rng, settings = (
        random.Random(0),
        load_settings(workspace, embeddings={"model": sys.argv[2]} if sys.argv[2:] else None),
    )
    words = [*(f"service{n}" for n in range(3000)), *["deploy", "test", "database", "部署脚本", "数据库"] * 100]
    store = Memory(settings.folders, workspace)
    with store._open() as connection:
        for _ in range(10_000):
            store._add(connection, store.scope, "fact", " ".join(rng.choices(words, k=4)))
    search, loop = Recall(store, settings, print, len), asyncio.new_event_loop()
    (taken,) = medians(lambda: seconds(lambda: loop.run_until_complete(search.find("How do we deploy?", True, False))))
    print(f"recall among 10,000: {taken * 1000:.1f} ms")


if __name__ == "__main__":
    if sys.argv[1:2] == ["recall"]:
        recall()
    else:
        for measure in (reply, edit, output, log):
            large, small = medians(lambda m=measure: m(10_000), lambda m=measure: m(1000), runs=2)
            compare(f"{measure.__name__}, ten times the input", large, "once", small)
