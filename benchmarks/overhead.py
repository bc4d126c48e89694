"""What the program itself costs, against a model that answers at once. Run it in an install of the core.

Given the path of another install's agent-cli, it compares the start of the two instead.
"""

import itertools
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import PROGRAM, compare, folder, instant_model, medians, options, seconds
from server import action, answer, stalls
from terminal import Terminal

BARE = "import openai, sys; list(openai.OpenAI(base_url=sys.argv[1], api_key='k').chat.completions.create(%s))"
BARE %= "model='m', messages=[{'role': 'user', 'content': 'hi'}], stream=True"
server, workspace = instant_model(), folder("workspace")


def whole(*command: str) -> float:
    return seconds(lambda: subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True))


def to_first_request(*command: str) -> float:
    arrived, start = [], time.perf_counter()
    server.will(lambda body: arrived.append(time.perf_counter()) or answer())
    whole(*command)
    return arrived[0] - start


def to_prompt(program: str = PROGRAM) -> float:
    start, terminal = time.perf_counter(), Terminal([program, *options(server, workspace)])
    terminal.wait(lambda: b">" in terminal.raw)
    elapsed = time.perf_counter() - start
    terminal.close()
    return elapsed


def cancelling() -> None:
    terminal = Terminal([PROGRAM, *options(server, workspace), "-y"])
    terminal.wait("/help")
    cases = [
        ("a stream", stalls("<final_answer>42up")),
        ("a command", action("RUN_COMMAND", command="echo $((42))up; sleep 99")),
    ]
    for count, (name, reply) in enumerate(cases, 1):
        server.will(reply)
        terminal.send("go", "42up", count)
        start = time.perf_counter()
        terminal.type("\x1b")
        terminal.wait("Interrupted.", count)
        print(f"Esc in {name}: {(time.perf_counter() - start) * 1000:.0f} ms")
    terminal.close()


def steps() -> None:
    times, memory = [], []

    def reply(body: object) -> str:
        times.append(time.perf_counter())
        memory.append(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        return action("READ_FILE", path=f"{len(times)}.txt") if len(times) <= 500 else answer()

    for number in range(1, 501):
        (folder("steps") / f"{number}.txt").write_text(f"file {number}\n" * 20)
    server.requests.clear()
    server.otherwise = reply
    command = [PROGRAM, "run", "Read them.", *options(server, folder("steps")), "--max-steps", "600"]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    process.wait()
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    compare("step 200", statistics.median(gaps[195:204]), "step 5", statistics.median(gaps[1:10]))
    sent = [request["messages"] for request in server.requests]
    print(f"requests that extend the last: {sum(b[: len(a)] == a for a, b in itertools.pairwise(sent))} of {len(gaps)}")
    print(f"peak memory: {int(memory[5]) >> 10} MiB at step 5, {int(memory[-1]) >> 10} MiB at step 500")


def wires() -> None:
    def over(api: str) -> float:
        return to_first_request(PROGRAM, "run", "hi", "--api", api, *options(server, workspace))

    anthropic, chat = medians(lambda: over("anthropic"), lambda: over("chat"))
    compare("start to first request on the anthropic wire", anthropic, "on the chat wire", chat)


def against(other: str) -> None:
    def request(program: str) -> float:
        return to_first_request(program, "run", "hi", *options(server, workspace))

    ours, theirs = medians(to_prompt, lambda: to_prompt(other), runs=25)
    compare("start to a prompt", ours, "the other", theirs)
    ours, theirs = medians(lambda: request(PROGRAM), lambda: request(other))
    compare("start to first request", ours, "the other", theirs)


def main() -> None:
    if sys.argv[1:]:
        against(sys.argv[1])
        return
    python = sys.executable
    bare, version, usage = medians(
        lambda: whole(python, "-c", "pass"), lambda: whole(PROGRAM, "--version"), lambda: whole(PROGRAM, "--help")
    )
    compare("--version", version, "python -c pass", bare)
    compare("--help", usage, "python -c pass", bare)
    prompt, library = medians(to_prompt, lambda: whole(python, "-c", "import prompt_toolkit"))
    compare("start to a prompt", prompt, "import prompt_toolkit", library)
    ours, script = medians(
        lambda: to_first_request(python, "-c", BARE, server.url),
        lambda: to_first_request(PROGRAM, "run", "hi", *options(server, workspace)),
    )[::-1]
    compare("start to first request", ours, "a bare openai script", script)
    print(f"first request: {len(json.dumps(server.requests[-1], ensure_ascii=False))} characters")
    wires()
    cancelling()
    steps()


if __name__ == "__main__":
    main()
