"""Rewrites that would lose something."""

import pytest
from server import action, answer


def lines(name, count):
    return "".join(f"{name} line {n}\n" for n in range(count))


def test_a_clipped_mention_does_not_count_as_seen(user, ws):
    files = {f"f{n}.txt": lines(f"f{n}", 1500) for n in range(8)}
    user.files(files)
    update = action("UPDATE_FILE", path="f3.txt", content=lines("f3", 100))
    user.task(update, answer(), text=" ".join(f"@{name}" for name in files))
    assert "not seen" in user.results[0].output
    assert (ws / "f3.txt").read_text() == files["f3.txt"]
    user.task(update, answer(), text="@f3.txt")
    assert (ws / "f3.txt").read_text() == lines("f3", 100)


@pytest.mark.parametrize(("other_reads", "allowed"), [(0, True), (12, False)])
def test_what_compaction_removed_does_not_count_as_seen(user, other_reads, allowed):
    user.files({f"f{n}": lines(f"f{n}", 150) for n in range(13)})
    reads = [action("READ_FILE", path=f"f{n}") for n in range(other_reads + 1)]
    user.task(*reads, action("UPDATE_FILE", path="f0", content="short\n"), answer(), context_window=8000)
    assert (user.results[-1].ok, "not seen" in user.results[-1].output) == (allowed, not allowed)


PYTHON = "def total(a):\n    return a\n\n\ndef show(a):\n    print(a)\n"
SHOW = "def show(a):\n    print(a)\n"


@pytest.mark.parametrize(
    ("files", "content", "place"),
    [
        ({"shop.py": PYTHON + "total(1)\n"}, SHOW + "total(1)\n", "shop.py:3"),
        ({"shop.py": PYTHON, "t/test_a.py": "from shop import total\n"}, SHOW, "t/test_a.py:1"),
        ({"a.js": "export const total = () => 1;\n", "b.ts": "import { total } from './a';\n"}, "\n", "b.ts:1"),
        ({"a.go": "package p\nfunc total() {}\n", "b.go": "package p\nvar x = total\n"}, "package p\n", "b.go:2"),
        ({"a.rs": "fn total() {}\nfn main() { total() }\n"}, "fn main() { total() }\n", "a.rs:1"),
        (
            {"A.java": "class A { void total() {} void f() { total(); } }"},
            "class A { void f() { total(); } }",
            "A.java",
        ),
        ({"a.c": "int total() {}\nint main() { total(); }\n"}, "int main() { total(); }\n", "a.c:1"),
    ],
)
def test_dropping_a_definition_in_use_is_questioned_once(user, ws, files, content, place):
    user.files(files)
    update = action("UPDATE_FILE", path=(path := next(iter(files))), content=content)
    user.task(update, update, answer())
    assert f"total ({place}" in user.results[0].output
    assert [result.ok for result in user.results] == [False, True]
    assert (ws / path).read_text() == content


@pytest.mark.parametrize(
    ("content", "other"),
    [
        (SHOW + "# total(1)\n", "import shop\n'total'\n"),
        ("from sums import total\n" + SHOW, "from shop import total\n"),
        (SHOW, "import shop\ndef total(): ...\ntotal()\n"),
        (SHOW, "from sums import total\n"),
    ],
)
def test_a_definition_that_is_unused_or_moved_goes_at_once(user, content, other):
    user.files({"shop.py": PYTHON, "other.py": other})
    assert user.call("UPDATE_FILE", path="shop.py", content=content).ok


@pytest.mark.parametrize(
    ("name", "before", "new", "broken"),
    [
        ("tsconfig.json", '{"a": 1}', '1, // why\n/* "so" */', False),
        (".vscode/launch.json", '{"a": 1}', "1 // why\n", False),
        ("data.json", '// note\n{"a": 1}', "1 // why\n", False),
        ("tsconfig.json", '// note\n{"a": 1}', "1 2", True),
        ("package.json", '{"a": 1, "u": "http://x"}', "1 // why\n", True),
    ],
)
def test_comments_are_allowed_in_json_that_takes_them(user, name, before, new, broken):
    user.files({name: before})
    assert ("syntax error" in user.call("EDIT_FILE", path=name, old="1", new=new).output) == broken


@pytest.mark.parametrize(("model", "done"), [("qwen-3b", False), ("scripted", True)])
def test_a_small_models_edit_is_questioned_too(user, model, done):
    user.files({"shop.py": PYTHON + "total(1)\n"})
    edit = {"path": "shop.py", "old": "def total(a):\n    return a\n", "new": ""}
    assert user.call("EDIT_FILE", **edit, settings={"model": model, "examples": False}).ok == done


def test_reads_side_by_side_all_count_as_seen(user, ws):
    names = [f"f{n}.py" for n in range(8)]
    user.files({name: "".join(f"{name[:2]}_{n} = {n}\n" for n in range(30)) for name in names})
    reads = "".join(action("READ_FILE", path=name) for name in names)

    def change_one(body):
        user.files({"f7.py": "mine\n"})
        return action("UPDATE_FILE", path="f0.py", content="") + action("UPDATE_FILE", path="f7.py", content="")

    user.task(reads, change_one)
    assert [result.ok for result in user.results] == [True] * 9 + [False]
    assert (ws / "f7.py").read_text() == "mine\n"


def test_lines_that_end_in_two_carriage_returns_keep_them(user, ws):
    user.files({"a.txt": b"a\r\r\nb\r\r\nc\r\r\n"})
    user.call("UPDATE_FILE", path="a.txt", content="a\nb\nc\nd\n")
    assert (ws / "a.txt").read_bytes().startswith(b"a\r\r\nb\r\r\nc\r\r\nd")
