"""Run an assistant on bugs against any OpenAI-compatible endpoint, and count what it solves.

The key comes from OPENAI_API_KEY. Arguments after `--` go to the assistant. A task is skipped if the results file has
it for the same assistant, variant, model, protocol, time limit, config and arguments.
Assistants and judges run model-written code: contain them with --wrap, for example
  --wrap 'unshare --pid --fork --mount-proc --kill-child
          bwrap --ro-bind / / --dev /dev --bind /proc /proc --bind {root} {root} --die-with-parent'
That takes root. Under bubblewrap's own --proc, agent-cli falls back on Landlock, where tests cannot open a local port.
"""

import argparse
import hashlib
import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from assistants import ASSISTANTS, Setup, json_lines, read, total
from tasks import humanevalfix, planted
from tasks.base import Task, write

JUDGE_SECONDS = 20
IDLE_SECONDS = 600
Z_95 = 1.96


@dataclass(frozen=True)
class Scratch:
    """A throwaway folder with a workspace and a home, and the commands that run in it."""

    root: Path
    wrap: str = ""

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def home(self) -> Path:
        return self.root / "home"

    def run(self, argv: list[str], env: dict[str, str], seconds: float, log: str) -> int | None:
        """The exit code, or None at the time limit. Output goes to the files LOG.stdout and LOG.stderr."""
        wrap = [word.replace("{root}", str(self.root)) for word in shlex.split(self.wrap)]
        base = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.root / "tmp"), "LANG": "C.UTF-8"}
        # Bytecode would hide an edit that keeps a file's size and falls in the same second.
        env = {**base, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1", **env}
        with (self.root / f"{log}.stdout").open("wb") as out, (self.root / f"{log}.stderr").open("wb") as err:
            process = subprocess.Popen(
                wrap + argv,
                cwd=self.workspace,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def prepare(self, task: Task) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        for name in ("home", "tmp"):
            (self.root / name).mkdir(parents=True)
        write(self.workspace, task.files)

    def solves(self, task: Task) -> bool:
        """Whether the check passes on fresh files, with only the faulty one as the assistant left it."""
        source = self.workspace / task.source
        if not source.is_file():
            return False
        mended = source.read_bytes()
        shutil.rmtree(self.workspace)
        write(self.workspace, {**task.files, task.source: mended})
        return self.run(shlex.split(task.check), {}, JUDGE_SECONDS, "judge") == 0


def tokens_when_idle(metrics_url: str) -> dict[str, int]:
    """Wait until llama-server has no request left, and give the tokens that it has counted since its start.

    It goes on with a killed assistant's request for a while, and that time must not be the next task's.
    """
    deadline = time.monotonic() + IDLE_SECONDS
    while time.monotonic() < deadline:
        try:
            with urllib.request.urlopen(metrics_url, timeout=IDLE_SECONDS) as response:
                lines = re.findall(r"^llamacpp:(\w+) (\S+)$", response.read().decode(), re.MULTILINE)
            metrics = {name: float(value) for name, value in lines}
            if not metrics["requests_processing"] and not metrics["requests_deferred"]:
                cached = metrics.get("prompt_tokens_cached_total")
                if cached is None:  # ik_llama.cpp has no such count, so the assistant's own figures stand
                    return {}
                return {
                    "input_tokens": round(metrics["prompt_tokens_total"] + cached),
                    "cached_input_tokens": round(cached),
                    "output_tokens": round(metrics["tokens_predicted_total"]),
                }
        except (OSError, ValueError, KeyError) as error:
            sys.exit(f"Cannot read {metrics_url}: {error!r}. Start a recent llama-server with --metrics, then resume.")
        time.sleep(0.5)
    sys.exit(f"The server is still busy after {IDLE_SECONDS} s. Stop its other clients, then resume.")


def attempt(task: Task, scratch: Scratch, options: argparse.Namespace, time_limit: float) -> dict[str, Any]:
    assistant = ASSISTANTS[options.assistant]
    shared = options.base_url, options.model, options.protocol, options.context_window, options.config
    launch = assistant.launch(task, Setup(*shared, home=scratch.home, workspace=scratch.workspace))
    scratch.prepare(task)
    write(scratch.home, {name: text.encode() for name, text in launch.files.items()})
    env = {"OPENAI_API_KEY": os.environ.get("OPENAI_API_KEY") or "none", **launch.env}

    before = tokens_when_idle(options.metrics) if options.metrics else {}
    start = time.monotonic()
    code = scratch.run([options.executable, *launch.args, *options.extra], env, time_limit, "run")
    seconds = round(time.monotonic() - start, 1)

    figures = asdict(assistant.report(read(scratch.root / "run.stdout"), scratch.home))
    if options.metrics:
        figures |= {key: count - before[key] for key, count in tokens_when_idle(options.metrics).items()}
    if options.keep:
        shutil.rmtree(options.keep / task.id, ignore_errors=True)
        shutil.copytree(scratch.root, options.keep / task.id, symlinks=True, ignore=shutil.ignore_patterns("tmp"))
    verdict = {"task": task.id, "solved": scratch.solves(task)}
    return {**verdict, **figures, "seconds": seconds, "timed_out": code is None, "exit_code": code}


def describe(row: dict[str, Any]) -> str:
    verdict = "solved" if row["solved"] else "not solved"
    late = "  time limit" if row["timed_out"] else ""
    return f"{row['task']}  {verdict:<10} {row['steps']:>2} steps {row['seconds']:>6.1f} s{late}"


def wilson_interval(solved: int, tasks: int) -> tuple[float, float]:
    """The 95% Wilson score interval of the share of tasks solved."""
    centre = solved + Z_95**2 / 2
    spread = Z_95 * math.sqrt(solved * (tasks - solved) / tasks + Z_95**2 / 4)
    scale = tasks + Z_95**2
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def summarise(rows: list[dict[str, Any]]) -> str:
    def figure(key: str) -> str:
        return "n/a" if any(row[key] is None for row in rows) else str(total(rows, key))

    steps, well_formed = total(rows, "steps"), figure("well_formed")
    if steps and well_formed != "n/a":
        well_formed += f"/{steps} ({total(rows, 'well_formed') / steps:.1%})"
    solved = total(rows, "solved")
    low, high = wilson_interval(solved, len(rows))
    return (
        f"solved {solved}/{len(rows)} (95% interval {low:.0%} to {high:.0%}), "
        f"well-formed replies {well_formed}, steps {steps}, "
        f"tokens {figure('input_tokens')} in ({figure('cached_input_tokens')} cached) {figure('output_tokens')} out, "
        f"time {total(rows, 'seconds'):.0f} s ({total(rows, 'timed_out')} at the limit)"
    )


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--base-url", required=True, metavar="URL")
    add("--model", required=True, metavar="NAME")
    add("--results", required=True, type=Path, metavar="FILE.jsonl", help="appended to, and resumed from")
    add("--assistant", choices=ASSISTANTS, default="agent-cli")
    add("--executable", metavar="PATH", help="default: the assistant's name, on PATH")
    add("--protocol", default="xml", help="agent-cli's protocol; mini uses text unless this is native")
    add("--variant", default="", metavar="NAME", help="tells builds of one assistant apart in the results")
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("--planted", type=Path, metavar="DIR", help="take the tasks that tasks/planted.py has made there")
    source("--humanevalfix", type=Path, metavar="FILE.jsonl", help="take the tasks from this HumanEvalPack file")
    add("--set", default="report", help="report (the default) or, with --humanevalfix, tuning or all")
    add("--only", metavar="ID,...", help="these tasks of the set")
    add("--time-limit", type=float, default=180, metavar="SECONDS", help="for each task; the files are still judged")
    add("--warm-up", type=float, default=300, metavar="SECONDS", help="limit of the unscored first task; 0 for none")
    add("--metrics", metavar="URL", help="llama-server's /metrics: count tokens there, and let it finish between tasks")
    add("--context-window", type=int, default=8192, metavar="TOKENS", help="declared to pi, aider and mini")
    add("--config", type=Path, metavar="FILE", help="a config.toml for agent-cli")
    add("--keep", type=Path, metavar="DIR", help="store each task's output, workspace and home")
    add("--wrap", default="", metavar="COMMAND", help="prefix for every command; {root} is the throwaway folder")
    add("extra", nargs="*", help="after --: more arguments for the assistant")
    options = parser.parse_args(argv)

    executable = shutil.which(options.executable or options.assistant)
    if not executable:
        parser.error(f"cannot find {options.executable or options.assistant}; give --executable")
    options.executable = Path(executable).absolute().as_posix()
    if options.config and not options.config.is_file():
        parser.error(f"cannot find {options.config}")
    try:
        sets = humanevalfix.load(options.humanevalfix) if options.humanevalfix else planted.load(options.planted)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {options.humanevalfix or options.planted}: {error}")
    if not sets.get(options.set):
        sizes = ", ".join(f"{name} has {len(tasks)}" for name, tasks in sets.items())
        parser.error(f"no tasks in the {options.set} set; {sizes}")
    known = {task.id: task for task in sets[options.set]}
    ids = options.only.split(",") if options.only else list(known)
    if unknown := [name for name in ids if name not in known]:
        parser.error(f"not in the {options.set} set: {', '.join(unknown)}")
    options.tasks = [task for task in known.values() if task.id in ids]
    return options


def main(argv: list[str] | None = None) -> None:
    options = parse(argv)
    label = {key: getattr(options, key) for key in ("assistant", "variant", "model", "protocol", "time_limit", "extra")}
    # A digest, since a config may hold a key.
    label["config"] = hashlib.sha256(options.config.read_bytes()).hexdigest()[:12] if options.config else None
    rows = {row["task"]: row for row in json_lines(read(options.results)) if label.items() <= row.items()}
    options.results.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="evaluate-") as folder:
        # One path for all tasks: a prompt that names the workspace then stays in the server's cache.
        scratch = Scratch(Path(folder).resolve() / "run", options.wrap)
        if options.warm_up and any(task.id not in rows for task in options.tasks):
            attempt((humanevalfix if options.humanevalfix else planted).WARM_UP, scratch, options, options.warm_up)
        for task in options.tasks:
            if task.id not in rows:
                rows[task.id] = label | attempt(task, scratch, options, options.time_limit)
                with options.results.open("a", encoding="utf-8") as results:
                    results.write(json.dumps(rows[task.id]) + "\n")
            print(describe(rows[task.id]), flush=True)
    print(summarise([rows[task.id] for task in options.tasks]))


if __name__ == "__main__":
    # Leave through the clean-up above: the assistant is in its own process group and would outlive us.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    main()
