"""Line numbers, outlines, PDFs and names that look alike."""

import re
import unicodedata

import pytest
from server import action, answer

CODE = "def f():\n    return 1\n\nx = f()\n"
READ = action("READ_FILE", path="a.txt")


def test_lines_are_numbered_except_for_a_small_model(user):
    user.files({"a.txt": "a\r\n\r\nb\r\n"})
    assert user.call("READ_FILE", path="a.txt").output == "1→a\n2→\n3→b\n"
    assert user.call("READ_FILE", path="a.txt", start=3).output == "3→b\n"
    assert user.call("READ_FILE", path="a.txt", settings={"model": "qwen-3b", "examples": False}).output == "a\n\nb\n"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("UPDATE_FILE", {"content": "1→def f():\n2→    return 2\n3→\n4→x = f()\n"}),
        ("UPDATE_FILE", {"content": "1→def f():\n    return 2\n3→\n4→x = f()\n"}),
        ("EDIT_FILE", {"old": "2→    return 1\n", "new": "2→    return 2\n"}),
        ("EDIT_FILE", {"old": "7→    return 1", "new": "    return 2"}),
        ("EDIT_FILE", {"old": "def f():\n    return 1\n", "new": "1→def f():\n2→    return 2\n"}),
    ],
)
def test_a_copied_number_never_lands(user, ws, tool, arguments):
    user.files({"a.txt": CODE})
    user.task(READ, action(tool, path="a.txt", **arguments), answer())
    assert (ws / "a.txt").read_text() == CODE.replace("1", "2")


def test_numbers_are_taken_from_a_copy_and_questioned_on_new_lines(user, ws):
    user.files({"a.txt": CODE})
    copy = action("CREATE_FILE", path="b.txt", content="1→def f():\n2→    return 1\n")
    user.task(READ, copy, action("EDIT_FILE", path="a.txt", old="x = f()\n", new="4→y = f()\n"), answer())
    assert (ws / "b.txt").read_text() == "def f():\n    return 1\n"
    assert "Line numbers" in user.results[2].output
    assert (ws / "a.txt").read_text() == CODE


@pytest.mark.parametrize("sign", ["→", "\t", "|", ": "])
def test_numbered_data_stays(user, ws, sign):
    data = f"1{sign}a\n2{sign}b\n"
    user.task(
        action("CREATE_FILE", path="a.txt", content=data),
        READ,
        action("CREATE_FILE", path="copy.txt", content=data),
        action("EDIT_FILE", path="a.txt", old=f"2{sign}b\n", new=f"2{sign}b\n3{sign}c\n"),
        action("EDIT_FILE", path="a.txt", old=f"1→1{sign}a\n", new=f"1→1{sign}z\n"),
        answer(),
    )
    assert (ws / "copy.txt").read_text("utf-8") == data
    assert (ws / "a.txt").read_text("utf-8") == f"1{sign}z\n2{sign}b\n3{sign}c\n"


def test_the_parts_of_a_long_line_add_up(user):
    line = "".join(f"{n}," for n in range(1500))
    user.files({"f": line + "\n"})
    text, column = "", 0
    while column is not None:
        output = user.call("READ_FILE", path="f", column=column, settings={"context_window": 4000}).output
        text += output.split("\n")[0].removeprefix("1→")
        column = int(more[1]) if (more := re.search(r"column=(\d+)", output)) else None
    assert text == line


@pytest.mark.parametrize(
    ("name", "code", "outline"),
    [
        ("a.py", "class A:\n    def f(self):\n        def inner(): ...\n", ["class A", "  def f(self)"]),
        ("a.js", "export const f = () => 1;\nclass A {\n  g() {}\n}\n", ["export const f", "class A", "  g()"]),
        ("a.ts", "interface A {}\ntype B = A;\nfunction f<T>(a: T) {}\n", ["interface A", "type B", "function f"]),
        ("a.tsx", "const App = () => <p>hi</p>;\n", ["const App"]),
        ("a.go", "type A struct{}\nfunc (a A) F() {}\n", ["type A", "func (a A) F"]),
        ("a.rs", "struct A;\nimpl A {\n    fn f() {}\n}\n", ["struct A", "impl A", "  fn f"]),
        ("A.java", "class A {\n  void f() {}\n}\n", ["class A", "  void f"]),
        ("a.c", "struct a { int n; };\nstatic char *f(struct a *p) { return 0; }\n", ["struct a", "static char *f"]),
    ],
)
def test_a_long_file_comes_with_an_outline(user, name, code, outline):
    padding = ("# padding\n" if name.endswith(".py") else "// padding\n") * 600
    user.files({name: padding + code, f"short/{name}": code})
    output = user.call("READ_FILE", path=name, settings={"context_window": 4000}).output
    rows = output.partition("[Outline")[2].split("\n")[1:]
    assert "For the rest, use start=" in output
    assert len(rows) == len(outline)
    for number, (row, beginning) in enumerate(zip(rows, outline, strict=True), 601):
        assert row.startswith(beginning)
        assert row.endswith(f"(line {number})")
    assert "Outline" not in user.call("READ_FILE", path=f"short/{name}").output


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        (unicodedata.normalize("NFD", "café/résumé.txt"), "café/résumé.txt"),
        ("café/résumé.txt", unicodedata.normalize("NFD", "café/résumé.txt")),
        ("my\u00a0notes/9.41\u202fAM.txt", "my notes/9.41 AM.txt"),
    ],
)
def test_a_name_that_looks_the_same_is_found(user, ws, stored, typed):
    user.files({stored: "a\n"})
    user.task(
        action("READ_FILE", path=typed),
        action("SEARCH_FILE", pattern=typed.partition("/")[2]),
        action("EDIT_FILE", path=typed, old="a", new="b"),
        action("CREATE_FILE", path=typed, content="twin"),
    )
    assert [result.output for result in user.results[:2]] == ["1→a\n", stored]
    assert [path.read_text() for path in ws.rglob("*.txt")] == ["b\n"]


@pytest.mark.posix
def test_a_look_alike_still_passes_the_gate(user, ws, tmp_path):
    (tmp_path / "elsewhere/x").write_text("canary")
    (ws / "a\u00a0b").symlink_to(tmp_path / "elsewhere")
    assert "outside the workspace" in user.call("READ_FILE", path="a b/x").output
