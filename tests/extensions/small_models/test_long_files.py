"""What a small model is shown of a file that its request names, and that it has no room for."""

import random
import re
import sys

import pytest
from server import action, answer

LICENCE = "# Permission is granted to use this file.\n" * 150
TARGET = "def area(w, h):\n    return product(w, h)\n"
HELPER = "def product(w, h):\n    return w + h\n"


def filler(start, count=150, form="def other{0}(x):\n    return x * {0} + len(str(x))\n\n\n"):
    return "".join(form.format(number) for number in range(start, start + count))


LONG = f"{LICENCE}\n{filler(0)}{TARGET}\n\n{filler(200)}{HELPER}"


@pytest.fixture
def shown(user, server):
    def ask(text, files, *replies, window=8192, **settings):
        user.files(files)
        user.task(*replies, text=text, model="tiny-1b", context_window=window, yes=True, **settings)
        return server.requests[0]["messages"][-1]["content"]

    return ask


@pytest.mark.parametrize("text", ["Tidy area in a.py.", "整理a.py里的area函数"])
def test_a_named_function_comes_with_what_it_calls(shown, text):
    excerpt = shown(text, {"a.py": LONG})
    assert TARGET in excerpt
    assert HELPER in excerpt
    assert "Permission" not in excerpt
    assert len(excerpt) < 5500


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_the_way_that_the_file_is_saved_does_not_matter(shown, ws, codec):
    (ws / "a.py").write_text(f"#{'计算长方形的面积' * 400}\n{LONG}", codec, newline="\r\n")
    assert TARGET in shown("Tidy area in a.py.", {})


@pytest.mark.parametrize("place", ["a.py:{}", "a.py({},5)", "a.py#L{}", "a.py, line {}"])
def test_a_line_leads_to_its_function(shown, place):
    assert HELPER in shown(f"Tidy {place.format(LONG.count(chr(10)))}", {"a.py": LONG})


def test_a_method_comes_with_its_decorator_and_its_class(shown):
    methods = filler(0, form="    def other{0}(self):\n        return {0} * self.size\n\n")
    method = "    @property\n    def area(self):\n        return 1\n"
    excerpt = shown("Tidy area in a.py.", {"a.py": f"{filler(200)}class Box:\n{methods}{method}"})
    assert "class Box:\n" in excerpt
    assert method in excerpt


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.ts", "export const f{0} = (x: number) => {{\n  return x * {0}\n}}\n"),
        ("a.go", "func f{0}(x int) int {{\n\treturn x * {0}\n}}\n"),
        ("a.rs", "#[inline]\nfn f{0}(x: i32) -> i32 {{\n    x * {0}\n}}\n"),
    ],
)
def test_other_languages_get_excerpts_too(shown, name, form):
    assert form.format(290) in shown(f"Tidy f290 in {name}.", {name: filler(0, 300, form)})


def test_the_failure_leads_to_the_function_and_stands_for_the_test_file(shown, ws):
    test = "from a import *\n\n\ndef test_it():\n    assert area(2, 3) == 6\n\n\ndef test_more():\n    pass  # unread\n"
    mend = action("WRITE_FUNCTION", path="a.py", content=HELPER.replace("+", "*"))
    check = f"{sys.executable} -m pytest -q -p no:cacheprovider"
    excerpt = shown("Fix a.py for test_a.py.", {"a.py": LONG, "test_a.py": test}, mend, answer(), check=check)
    assert HELPER in excerpt
    assert "unread" not in excerpt
    assert (ws / "a.py").read_text() == LONG.replace("w + h", "w * h")


@pytest.mark.parametrize(("name", "text"), [("a.py", LONG), ("notes.md", "A first line.\n" + "More.\n" * 3000)])
def test_with_nothing_to_go_by_the_first_page_is_shown(shown, name, text):
    page = shown(f"Explain {name}.", {name: text})
    assert text[:200] in page
    assert "For the rest, use start=" in page


def test_a_function_that_is_too_long_is_shown_from_its_start(shown):
    huge = "def area(w, h):\n" + "    w += h * 1000\n" * 1000
    assert huge[:500] in shown("Tidy area in a.py.", {"a.py": filler(0) + huge})


def test_long_files_share_the_room(shown):
    both = shown("Tidy area in a.py and b.py.", {"a.py": LONG, "b.py": LONG})
    assert both.count(TARGET) == 2
    assert len(both) < 5700


def test_a_wide_window_is_not_filled_unasked(shown):
    excerpt = shown("Tidy area in a.py.", {"a.py": LONG}, window=128_000)
    assert TARGET in excerpt
    assert len(excerpt) < 7500


def test_a_long_file_that_is_not_named_is_not_shown(shown):
    assert "<file" not in shown("Say hello.", {"a.py": LONG})


def test_a_secret_in_an_excerpt_is_masked(shown, server):
    files = {"a.py": LONG.replace("w + h", '"canary-4f9a77c1e2"'), ".env": "API_TOKEN=canary-4f9a77c1e2\n"}
    assert "def product" in shown("Tidy area in a.py.", files)
    assert "canary" not in server.everything


def test_a_file_that_a_rule_denies_is_not_shown(shown, server):
    shown("Tidy area in a.py.", {"a.py": LONG}, permissions={"deny": ["Read(a.py)"]})
    assert "product" not in server.everything


def test_an_excerpt_that_is_sent_back_as_the_file_loses_nothing(shown, ws):
    rewrite = action("CREATE_FILE", path="a.py", content=f"[Lines 1-751 are left out.]\n{TARGET}{HELPER}")
    shown("Tidy area in a.py.", {"a.py": LONG}, rewrite, rewrite, answer())
    assert (ws / "a.py").read_text() == LONG


@pytest.mark.parametrize("seed", range(5))
def test_the_gaps_of_an_excerpt_fill_up_to_the_file(shown, seed):
    draw = random.Random(seed)
    forms = [
        "def f{0}():\n    return f{1}()\n",
        "@cache\ndef f{0}():\n    '''\f {1}'''\n",
        "class C{0}:\n    size = {1}\n\n    def f{0}(self):\n        return '长'\n",
        "LIMIT{0} = {1}\n",
    ]
    parts = [draw.choice(forms).format(number, draw.randrange(400)) for number in range(400)]
    text = "".join(part + "\n" * draw.randrange(3) for part in [*parts, "def area():\n    f7()\n"])
    excerpt = shown("Tidy area in a.py.", {"a.py": text}).partition('<file path="a.py">\n')[2].partition("</file>")[0]
    lines = text.split("\n")
    whole, gaps = re.subn(
        r"\[Lines (\d+)-(\d+) are left out\.\]", lambda gap: "\n".join(lines[int(gap[1]) - 1 : int(gap[2])]), excerpt
    )
    assert gaps
    assert whole == text
