import itertools
import random
import shutil
import subprocess

import pytest
from server import action
from user import git


@pytest.fixture(params=["ripgrep", "built-in"])
def engine(request, monkeypatch):
    if request.param == "built-in":
        monkeypatch.setattr("agent_cli.workspace.finder.find_program", lambda name, root: None)
    elif not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")


@pytest.mark.parametrize("seed", range(12))
def test_ignore_rules_are_gits(user, ws, engine, seed):
    rng = random.Random(seed)
    folders = ["", "lib/", "lib/b/", "b/", "b/lib/"]
    rules = [
        "*",
        "*.log",
        "!*.log",
        "lib/",
        "!lib/",
        "/b",
        "b/*",
        "!lib/**",
        "**/b/a.py",
        "a.*",
        "!a.py",
        "lib/**/",
        "*/",
        "!*/",
        "[a-c].log",
        "b/**",
        "# a.py",
        "a.py  ",
    ]
    names = ["".join(pair) for pair in itertools.product(folders, ["a.py", "a.log", "z.txt"])]
    user.files(dict.fromkeys(names, "needle\n"))
    user.files({f"{folder}.gitignore": "\n".join(rng.sample(rules, 3)) for folder in rng.sample(folders, 3)})
    git(ws, "init")
    ignored = subprocess.run(["git", "check-ignore", *names], cwd=ws, capture_output=True, text=True).stdout.split()
    user.task(action("SEARCH_FILE", pattern=r"\.(py|log|txt)$"), action("SEARCH_TEXT", pattern="needle"))
    for result in user.results:
        assert {line.split(":")[0] for line in result.output.split("\n") if not line.startswith("No ")} == set(
            names
        ) - set(ignored)


def test_negation_lists_a_folder_and_named_files_stay_readable(user):
    user.files({".gitignore": "\ufeff*\r\n!lib/\r\n!lib/**\r\n", "lib/a": "", "other": "text\n"})
    assert user.call("LIST_DIR").output == "lib/"
    assert user.call("READ_FILE", path="other").output == "text\n"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pattern": "总价"}, ["gbk.py:1", "u16.txt:1", "utf.py:2"]),
        ({"pattern": r"总\w"}, ["gbk.py:1", "u16.txt:1", "utf.py:2"]),
        ({"pattern": "total$"}, ["crlf.txt:2", "gbk.py:2", "u16.txt:2"]),
        ({"pattern": "(?i)TOTAL", "glob": "*.{py,md}"}, ["gbk.py:2"]),
        ({"pattern": r"^\w{5}$"}, ["crlf.txt:2", "gbk.py:2", "u16.txt:2"]),
        ({"pattern": "(?<=to)tal"}, ["crlf.txt:2", "gbk.py:2", "u16.txt:2"]),
        ({"pattern": "--help"}, ["utf.py:1"]),
    ],
)
def test_both_engines_find_the_same_lines(user, engine, arguments, expected):
    text = "# 这是一个用来计算总价的函数，请不要修改\ntotal\n"
    user.files(
        {
            "gbk.py": text.encode("gbk"),
            "u16.txt": text.encode("utf-16"),
            "utf.py": "--help\n# 总价\n",
            "crlf.txt": "a\r\ntotal\r\n",
        }
    )
    user.files({".env": text, "skip/a.py": text, ".gitignore": "skip/\n", "binary": b"\0total\n"})
    lines = user.call("SEARCH_TEXT", **arguments).output.split("\n")
    assert [":".join(line.split(":")[:2]) for line in lines] == expected


@pytest.mark.parametrize(
    "pattern", ["test_*.py", r"^test_.*\.py$", "**/test_a.py", "*_a.*", "none|_a", "(?i)TEST", "t/*.py"]
)
def test_names_fit_as_glob_or_regex(user, engine, pattern):
    user.files({"t/test_a.py": "", "b.py": ""})
    assert user.call("SEARCH_FILE", pattern=pattern).output == "t/test_a.py"


def test_many_results_say_how_to_get_the_rest(user, engine):
    user.files({"a": "hit\n" * 300})
    assert user.call("SEARCH_TEXT", pattern="hit").output.endswith("start=201.]")
    assert user.call("SEARCH_TEXT", pattern="hit", start=201).output.startswith("a:201:hit")


def test_a_runaway_regex_is_stopped(user):
    user.files({"a": "a" * 60 + "!"})
    assert "too long" in user.call("SEARCH_TEXT", pattern=r"^(a|aa)+\1(a*)*$").output


def test_a_glob_may_be_relative_to_the_path(user, engine):
    user.files({"pkg/sub/a.py": "needle"})
    assert user.call("SEARCH_TEXT", pattern="needle", path="pkg", glob="sub/*.py").output == "pkg/sub/a.py:1:needle"
