"""WRITE_FUNCTION, which small models have."""

import random

import pytest
from server import action, answer

from agent_cli.core.errors import ToolError
from agent_cli.extensions.small_models.python_source import with_functions

AREA = 'def area(w, h):\n    """Of a\n    rectangle."""\n    return w + h\n'
BOX = "class Box:\n    @property\n    def size(self):\n        'In cm.'\n        return 1\n"


@pytest.fixture
def write(user, ws):
    def run(before, *contents, path="a.py", text="Change a.py."):
        user.files({path: before})
        calls = [action("WRITE_FUNCTION", path=path, content=content) for content in contents]
        user.task(*calls, answer(), text=text, model="tiny-1b")
        return (ws / path).read_bytes()

    return run


@pytest.mark.parametrize(
    ("before", "code", "after"),
    [
        (AREA, "def area(w, h):\n    return w * h", AREA.replace("+", "*")),
        (AREA[:-1], "def area(w, h):\n    return w * h\n", AREA.replace("+", "*")[:-1]),
        (AREA, "def area(w):\n    'New.'\n    return w\n", "def area(w):\n    'New.'\n    return w\n"),
        (AREA, "def area(w, h):\n    # why\n    return 0\n", AREA.replace("return w + h", "# why\n    return 0")),
        (BOX, "def size(self):\n    return 2\n", BOX.replace("1", "2")),
        (BOX, "    def size(self):\n        return 2\n", BOX.replace("1", "2")),
        (BOX, "@cache\ndef size(self):\n    return 1\n", BOX.replace("property", "cache")),
        (AREA + "\nmain()\n", "def one():\n    return 1\n", AREA + "\n\ndef one():\n    return 1\n\nmain()\n"),
        ("", "def one():\n    return 1\n", "def one():\n    return 1\n"),
        (
            "'Doc.'\nimport os\n\ndef f(): pass\n",
            "import os\nimport re\ndef f():\n    return re\n",
            "'Doc.'\nimport os\nimport re\n\ndef f():\n    return re\n",
        ),
    ],
)
def test_a_function_takes_the_place_of_its_namesake(before, code, after):
    assert with_functions(before, code) == after


@pytest.mark.parametrize(
    ("before", "code", "reason"),
    [
        (AREA, "return w * h\n", "whole functions"),
        (AREA, "", "whole functions"),
        (AREA, "def area(w, h):\n    return 1\nprint(area(1, 2))\n", "whole functions"),
        (AREA, "def area(w, h)\n    return 1\n", "syntax error"),
        (BOX + BOX.replace("Box", "Bag"), "def size(self):\n    return 2\n", "not clear"),
        (BOX, "def size(thing):\n    return 2\n", "not clear"),
        (BOX, "def weight(self):\n    return 2\n", "not clear"),
        (BOX, 'def size(self):\n    return """a\nb"""\n', "Indent size"),
        ("def f(): 'Doc.'\n", "def f():\n    return 1\n", "with its docstring"),
    ],
)
def test_what_is_in_doubt_is_refused(before, code, reason):
    with pytest.raises(ToolError, match=reason):
        with_functions(before, code)


def test_nothing_but_the_function_changes():
    chance = random.Random(1)
    fillers = ["", "\n", "# note\n", "X = '''\ndef f1(x):\n'''\n", "\f\n", "名 = 1  \n", BOX]
    for _ in range(200):
        parts = [f"{chance.choice(fillers)}def f{n}(x):\n    'Doc {n}.'\n    return {n}00\n" for n in range(3)]
        source, n = "".join(parts), chance.randrange(3)
        assert with_functions(source, f"def f{n}(x):\n    return x\n") == source.replace(f"{n}00", "x")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_the_file_keeps_its_encoding_and_line_ends(write, encoding):
    text = f"# 这个函数计算长方形的面积\n{AREA}".replace("\n", "\r\n")
    sent = ["def area(w, h):\n    return w * h\n"] * 2  # a UTF-16 file is not shown beforehand
    assert write(text.encode(encoding), *sent) == text.replace("+", "*").encode(encoding)


def test_the_same_code_is_refused(write, user):
    assert write(AREA, "def area(w,h):\n    return (w+h)  # fixed\n") == AREA.encode()
    assert "same code" in user.results[-1].output


def test_lines_that_were_never_read_are_shown_before_they_are_dropped(write, user):
    code, request = "def area(w, h):\n    return 0\n", "Change b.py."
    assert write(AREA, code, text=request) == AREA.encode()
    assert "return w + h" in user.results[-1].output
    assert b"return 0" in write(AREA, code, code, text=request)


@pytest.mark.parametrize(("path", "before"), [("a.js", "x = 1\n"), ("a.py", "def broken(:\n")])
def test_only_python_is_edited(write, user, path, before):
    assert write(before, "def one():\n    return 1\n", path=path) == before.encode()
    assert "cannot be read as Python" in user.results[-1].output


def test_a_strong_model_is_not_offered_it(user, server):
    user.task()
    assert "WRITE_FUNCTION" not in server.everything
