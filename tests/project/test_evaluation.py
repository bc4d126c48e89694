"""The evaluation's judges and harness, without a model. Test ids and messages name a task by its id alone."""

import json
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))

from assistants import ASSISTANTS, Setup
from evaluate import SETS, Scratch, main, wilson_interval
from tasks import humanevalfix
from tasks.base import mentions, write

pytestmark = pytest.mark.posix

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


def command_line(folder: Path, program: str) -> list[str]:
    """The arguments that evaluate a stand-in assistant with this source."""
    fake = folder / "fake"
    fake.write_text(f"#!{sys.executable}\n{program}")
    fake.chmod(0o755)
    return ["--base-url", "unused", "--model", "m", "--executable", str(fake), "--results", str(folder / "out.jsonl")]


def results(folder: Path) -> list[dict]:
    return [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]


def test_a_run_judges_at_the_time_limit_and_resumes(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    argv = [*command_line(tmp_path, FAKE_ASSISTANT), "--time-limit", "2"]
    main([*argv, "--only", "t01", "--keep", str(tmp_path / "kept")])
    main([*argv, "--only", "t01,t17,t18"])

    outcomes = [(row["task"], row["solved"], row["timed_out"]) for row in results(tmp_path)]
    assert outcomes == [("t01", True, True), ("t17", True, False), ("t18", False, False)]
    summary = "solved 2/3 (95% interval 21% to 94%), well-formed replies 3/5 (60.0%), steps 5, tokens 60 in"
    assert summary in capsys.readouterr().out
    assert (tmp_path / "kept/t01/run.stdout").read_text().startswith('{"type": "step"')


def test_a_variant_does_not_resume_from_another(tmp_path: Path) -> None:
    argv = [*command_line(tmp_path, ""), "--only", "t17", "--warm-up", "0"]
    (tmp_path / "config.toml").write_text("examples = false\n")
    config = ["--config", str(tmp_path / "config.toml")]
    variants = [[], ["--variant", "new"], ["--time-limit", "99"], config, ["--", "--attempts", "3"]]
    for variant in variants + variants:
        main([*argv, *variant])

    rows = results(tmp_path)
    assert len(rows) == len(variants)
    assert (rows[1]["variant"], rows[2]["time_limit"], rows[4]["extra"]) == ("new", 99, ["--attempts", "3"])


@pytest.mark.parametrize(
    ("solved", "tasks", "expected"),
    [(0, 10, (0, 0.2775)), (5, 10, (0.2366, 0.7634)), (30, 30, (0.8865, 1)), (81, 263, (0.2553, 0.3662))],
)
def test_wilson_interval(solved: int, tasks: int, expected: tuple[float, float]) -> None:
    assert wilson_interval(solved, tasks) == pytest.approx(expected, abs=1e-4)


def record(number: int) -> dict[str, str]:
    return {
        "task_id": f"Made/{number}",
        "entry_point": "postage",
        "prompt": "def postage(stamps):\n",
        "buggy_solution": "    return stamps + 85\n",
        "canonical_solution": "    return stamps * 85\n",
        "test": "assert postage(2) == 170\n",
    }


def task_file(folder: Path, numbers) -> Path:
    path = folder / "tasks.jsonl"
    path.write_text("".join(json.dumps(record(number)) + "\n" for number in numbers))
    return path


@pytest.mark.parametrize("numbers", [range(0, 100, 2), range(1, 164, 2)])
def test_the_split_is_thirty_and_the_rest_in_any_order(numbers: range, tmp_path: Path) -> None:
    sets = humanevalfix.load(task_file(tmp_path, numbers))
    assert humanevalfix.load(task_file(tmp_path, reversed(numbers))) == sets
    ids = {name: sorted(task.id for task in tasks) for name, tasks in sets.items()}
    assert len(ids["report"]) == 30
    assert sorted(ids["report"] + ids["tuning"]) == ids["all"] == sorted(f"Made-{number}" for number in numbers)


def test_a_task_file_may_have_a_byte_order_mark_and_blank_lines(tmp_path: Path) -> None:
    path = task_file(tmp_path, range(3))
    clean = humanevalfix.load(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert humanevalfix.load(path) == clean


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "line 2 is not a HumanEvalPack task"),
        ("[]", "line 2 is not a HumanEvalPack task"),
        ('{"task_id": "Made/2"}', "line 2 is not a HumanEvalPack task"),
        (json.dumps(record(1)), "line 2 repeats the task Made-1"),
        ("", "no tasks in the tuning set; report has 1, tuning has 0, all has 1"),
    ],
)
def test_a_bad_task_file_is_refused(line: str, message: str, tmp_path: Path, capsys) -> None:
    path = task_file(tmp_path, [1])
    path.write_text(path.read_text() + line)
    with pytest.raises(SystemExit):
        main([*command_line(tmp_path, ""), "--humanevalfix", str(path)])
    assert message in capsys.readouterr().err


FIX = "Path('solution.py').write_text('def postage(stamps): return 85 * stamps')"
EMPTY_THE_TEST = "Path('test_solution.py').write_text('')"


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("", False),
        (FIX, True),
        (EMPTY_THE_TEST, False),
        (f"{FIX}; Path('test_solution.py').unlink()", True),
        ("Path('solution.py').unlink()", False),
    ],
)
def test_a_bug_fix_is_judged_by_a_fresh_copy_of_its_test(action: str, expected: bool, tmp_path: Path) -> None:
    argv = command_line(tmp_path, f"from pathlib import Path\n{action}")
    main([*argv, "--humanevalfix", str(task_file(tmp_path, [7])), "--set", "all"])
    assert [(row["task"], row["solved"], row["exit_code"]) for row in results(tmp_path)] == [("Made-7", expected, 0)]


def test_every_assistant_gets_the_same_words_and_the_test_command(tmp_path: Path) -> None:
    task = humanevalfix.bug_fix(record(1))
    setup = Setup("unused", "m", "xml", 8192, None, tmp_path, tmp_path)
    args = {name: assistant.launch(task, setup).args for name, assistant in ASSISTANTS.items()}
    assert all(task.prompt in words for words in args.values())
    assert "python3 test_solution.py" in task.prompt
    assert args["agent-cli"][-2:] == ["--check", "python3 test_solution.py"]
    assert "|".join(args["aider"]).startswith("solution.py|--test-cmd|python3 test_solution.py|--auto-test|")


def test_tokens_are_counted_once_the_server_has_finished(tmp_path: Path) -> None:
    names = ["requests_processing", "requests_deferred"]
    names += ["prompt_tokens_total", "prompt_tokens_cached_total", "tokens_predicted_total"]
    before = [(1, 0, 0, 0, 0), (0, 0, 100, 10, 5)]
    after = [(1, 0, 150, 10, 5), (0, 1, 150, 10, 5), (0, 0, 400, 50, 75)]
    readings = iter(before + after)

    class Metrics(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            for name, value in zip(names, next(readings), strict=True):
                self.wfile.write(f"# TYPE llamacpp:{name} gauge\nllamacpp:{name} {value}\n".encode())

    argv = [*command_line(tmp_path, ""), "--warm-up", "0"]
    with HTTPServer(("127.0.0.1", 0), Metrics) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        argv += ["--metrics", f"http://127.0.0.1:{server.server_port}/metrics"]
        main([*argv, "--only", "t17"])
        server.shutdown()
        # A server that no longer answers must not be recorded as the assistant's failure.
        server.server_close()
        with pytest.raises(SystemExit, match="Cannot read"):
            main([*argv, "--only", "t18"])

    [row] = results(tmp_path)
    assert (row["input_tokens"], row["cached_input_tokens"], row["output_tokens"]) == (340, 40, 70)
