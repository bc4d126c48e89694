"""The share of input tokens that each provider's cache could serve, over a scripted task of 50 steps.

The requests are real; the caches are models of the providers' documented rules, and no provider is called.
Tokens are estimated from characters, and the task is taken to end within the cache's lifetime.
"""

import hashlib
import itertools
import json
import random
from collections.abc import Iterator
from typing import Any

from common import folder, instant_model
from server import Stream, action, delta, native
from wires import unmarked

from agent_cli import Agent

STEPS = 50
Json = dict[str, Any]


def blocks(body: Json) -> Iterator[Json]:
    """A request's parts in the order that the model reads them."""
    yield {"settings": [body.get(name) for name in ("model", "thinking", "reasoning", "output_config")]}
    yield from body.get("tools", [])
    yield from body.get("system", [])
    yield {"instructions": body.get("instructions")}
    yield from body.get("input", [])
    for message in body.get("messages", []):
        rest = {name: value for name, value in message.items() if name != "content"}
        content = message["content"]
        for part in content if isinstance(content, list) else [{"type": "text", "text": content}]:
            yield rest | part


def prefixes(body: Json) -> list[tuple[str, int, bool]]:
    """For each block: a hash of all up to its end, the tokens so far, and whether it is marked."""
    digest, size, result = hashlib.sha256(), 0, []
    for block in blocks(body):
        text = json.dumps(unmarked(block), sort_keys=True)
        digest.update(text.encode())
        size += len(text)
        result.append((digest.hexdigest(), size // 4, "cache_control" in block))
    return result


def by_prefix(requests: list[Json], least: int) -> Iterator[int]:
    """OpenAI: the longest prefix that was sent before, in steps of 128 tokens."""
    seen: set[str] = set()
    for parts in map(prefixes, requests):
        hit = max((size for name, size, _marked in parts if name in seen), default=0)
        yield hit // 128 * 128 if hit >= least else 0
        seen.update(name for name, _size, _marked in parts)


def by_marker(requests: list[Json], least: int) -> Iterator[int]:
    """Anthropic and DashScope: a prefix that was marked before, at most 20 blocks back from one of 4 markers."""
    stored: set[str] = set()
    for parts in map(prefixes, requests):
        marks = [index for index, (_name, _size, marked) in enumerate(parts) if marked][-4:]
        in_reach = itertools.chain(*(parts[max(0, index - 19) : index + 1] for index in marks))
        yield max((size for name, size, _marked in in_reach if name in stored), default=0)
        stored.update(parts[index][0] for index in marks if parts[index][1] >= least)


def script(protocol: str) -> Iterator[Stream]:
    """Reads, searches and edits, with reasoning before each, and now and then a batch of twelve reads."""
    for step in range(STEPS - 1):
        path = f"module_{step // 3}.py"
        calls = [
            [("READ_FILE", {"path": path})],
            [("SEARCH_TEXT", {"pattern": f"def step_{step}_"})],
            [("EDIT_FILE", {"path": path, "old": "LIMIT = 1\n", "new": "LIMIT = 2\n"})],
        ][step % 3]
        if step % 21 == 10:
            calls = [("READ_FILE", {"path": f"notes_{step}_{number}.txt"}) for number in range(12)]
        if protocol == "native":
            items = native(*((name, json.dumps(arguments)) for name, arguments in calls)).items
        else:
            items = [action(name, **arguments) for name, arguments in calls]
        yield Stream([delta(reasoning_content=f"Step {step} comes next. " * 15), *items])
    yield Stream(["Done." if protocol == "native" else "<final_answer>Done.</final_answer>"])


def requests_of(name: str, **settings: Any) -> list[Json]:
    server, workspace, chance = instant_model(), folder(name), random.Random(0)
    for number in range(STEPS // 3 + 1):
        lines = [f"def step_{chance.randrange(STEPS)}_{n}(x):\n    return x + {n}\n" for n in range(60)]
        (workspace / f"module_{number}.py").write_text("LIMIT = 1\n" + "".join(lines))
    for step, number in itertools.product((10, 31), range(12)):
        (workspace / f"notes_{step}_{number}.txt").write_text(f"Note {number}.\n" * 20)
    server.will(*script(settings["protocol"]))
    with Agent(workspace, base_url=server.url, embeddings={"model": "off"}, max_steps=STEPS, **settings) as agent:
        result = agent.run("Raise every limit.")
    server.stop()
    assert (result.status, len(server.requests), server.violations) == ("done", STEPS, []), result
    return server.requests


def main() -> None:
    cases = [
        ("chat", "gpt-5.5", by_prefix, 1024),
        ("chat", "claude-sonnet-4-6", by_marker, 1024),
        ("responses", "gpt-5.6", by_prefix, 1024),
        ("anthropic", "claude-sonnet-4-6", by_marker, 1024),
        ("anthropic", "claude-haiku-4-5", by_marker, 4096),
    ]
    for (api, model, rules, least), protocol in itertools.product(cases, ("native", "xml")):
        requests = requests_of(f"{api}-{model}-{protocol}", api=api, model=model, protocol=protocol)
        total = sum(prefixes(body)[-1][1] for body in requests)
        share = sum(rules(requests, least)) / total
        print(f"{api:10} {model:18} {protocol:7} {share:.1%} of {total:,} input tokens", flush=True)


if __name__ == "__main__":
    main()
