"""The built-in engine's start and speed: local_model.py FILE.gguf [URL of a llama.cpp server with the same file]"""

import asyncio
import os
import sys
import time

from common import folder

from agent_cli import Agent
from agent_cli.config.endpoint import resolve_endpoint
from agent_cli.config.settings import load_settings
from agent_cli.llm.client import Model


async def speed(**choice: str) -> None:
    settings = load_settings(**choice)
    model, start = Model(resolve_endpoint(settings), settings, lambda event: None), time.perf_counter()
    transport = await model.connect()
    ready = time.perf_counter() - start
    text = f"{os.urandom(4).hex()} {'The quick brown fox jumps over the lazy dog. ' * 20} Write a long story."
    body = {"messages": [{"role": "user", "content": text}], "max_tokens": 40, "temperature": 0}
    timings = (await transport.request("/chat/completions", body, timeout=600))["timings"]
    print(
        f"ready in {ready:.1f} s; tokens a second: {timings['prompt_per_second']:.1f} read, "
        f"{timings['predicted_per_second']:.1f} written"
    )
    await model.close()


def first_reply(name: str) -> None:
    start = time.perf_counter()
    with Agent(folder("workspace"), model=f"local/{sys.argv[1]}", max_steps=1) as agent:
        agent.run("What is 6 times 7?")
    print(f"to the first reply, {name}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    asyncio.run(speed(model=f"local/{sys.argv[1]}"))
    if sys.argv[2:]:
        asyncio.run(speed(base_url=sys.argv[2]))
    else:
        first_reply("with no prefix on disk")
        first_reply("with it")
