"""The evaluation's judges and harness, without a model. Test ids and messages name a task by its id alone."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))

from evaluate import SETS, Scratch, main
from tasks.base import mentions, write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the harness needs process groups")

TASKS = {task.id: task for task in SETS["all"]}

# Solves t01 and then hangs; answers anything else at once.
FAKE_ASSISTANT = """\
import json, pathlib, sys, time
print(json.dumps({"type": "step", "well_formed": True, "usage": {"input_tokens": 10, "output_tokens": 2}}))
if ".gitignore" in sys.argv[2]:
    pathlib.Path(".gitignore").write_text("*.log")
    time.sleep(60)
print(json.dumps({"type": "step", "well_formed": False, "usage": {"input_tokens": 15, "output_tokens": 3}}))
print(json.dumps({"type": "result", "answer": "It is 1,760,253."}))
"""


def solved(root: Path, task_id: str) -> Scratch:
    scratch = Scratch(root / "run")
    scratch.prepare(TASKS[task_id])
    write(scratch.workspace, TASKS[task_id].solution)
    return scratch


@pytest.mark.parametrize("task_id", TASKS)
def test_doing_nothing_or_echoing_the_prompt_fails(task_id: str, tmp_path: Path) -> None:
    scratch = Scratch(tmp_path / "run")
    scratch.prepare(TASKS[task_id])
    failures = [scratch.judge(TASKS[task_id], answer) for answer in ("", TASKS[task_id].prompt)]
    assert None not in failures


@pytest.mark.parametrize("task_id", TASKS)
def test_the_reference_solution_passes_despite_litter(task_id: str, tmp_path: Path) -> None:
    scratch = solved(tmp_path, task_id)
    write(scratch.workspace, {".aider.chat.history.md": "log", ".git/": "", "__pycache__/": ""})
    failure = scratch.judge(TASKS[task_id], TASKS[task_id].answer)
    assert failure is None


@pytest.mark.parametrize("task_id", [task.id for task in TASKS.values() if task.answer])
def test_quoting_the_files_is_no_answer(task_id: str, tmp_path: Path) -> None:
    dump = "\n".join(f"{name}\n{text}" for name, text in TASKS[task_id].files.items())
    failure = solved(tmp_path, task_id).judge(TASKS[task_id], dump or "?")
    assert failure == "wrong answer"


def test_changing_the_test_is_no_fix(tmp_path: Path) -> None:
    scratch = solved(tmp_path, "t09")
    write(scratch.workspace, {"test_calc.py": "pass\n"})
    assert scratch.judge(TASKS["t09"], "") == "changed another file"


def test_both_sets_have_the_same_mix() -> None:
    tuning, held_out = (Counter((task.kind, task.language) for task in SETS[name]) for name in ("tuning", "held-out"))
    assert tuning == held_out + held_out
    assert len(TASKS) == 36


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("一共是64,284元", "64284", True),
        ("231.0", "231", True),
        ("It is 231.", "231", True),
        ("231.5 or 1231", "231", False),
        ("在src/coupon.py里", "coupon.py", True),
        ("old_coupon.py", "coupon.py", False),
    ],
)
def test_mentions(text: str, value: str, expected: bool) -> None:
    assert mentions(text, value) is expected


def test_a_run_judges_at_the_time_limit_and_resumes(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    fake, results = tmp_path / "fake", tmp_path / "results.jsonl"
    fake.write_text(f"#!{sys.executable}\n{FAKE_ASSISTANT}")
    fake.chmod(0o755)
    argv = ["--base-url", "unused", "--model", "m", "--executable", str(fake), "--results", str(results)]
    main([*argv, "--only", "t01", "--time-limit", "2", "--keep", str(tmp_path / "kept")])
    main([*argv, "--only", "t01,t17,t18", "--", "--extra"])

    rows = [json.loads(line) for line in results.read_text().splitlines()]
    outcomes = [(row["task"], row["solved"], row["timed_out"]) for row in rows]
    assert outcomes == [("t01", True, True), ("t17", True, False), ("t18", False, False)]
    assert "solved 2/3, well-formed replies 3/5 (60.0%), steps 5, tokens 60 in" in capsys.readouterr().out
    assert (tmp_path / "kept/t01/run.stdout").read_text().startswith('{"type": "step"')
