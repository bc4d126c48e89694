"""A patch gives the text that it was made from, or is refused."""

import difflib
import random

import pytest

from agent_cli.core.errors import ToolError
from agent_cli.extensions.foreign_tools.patches import parse, patched

LINES = ["def a():\n", "def b():\n", "    return 1\n", "    x = 1\n", "    x = 16\n", "\n", "x = 1\n", "    pass\n"]


def apply(text, *lines):
    (part,) = parse("\n".join(["*** Begin Patch", "*** Update File: a", *lines, "*** End Patch"]))
    return patched(text, part.hunks)


def check_patch(rng):
    """Whether a patch between two random texts with many like lines was applied."""
    before = [rng.choice([*LINES, f"n{number}\n"]) for number in range(rng.randint(4, 25))]
    after = list(before)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(after))
        after[start : start + rng.randrange(2)] = rng.choices(LINES, k=rng.randrange(3))
    diff = list(difflib.unified_diff(before, after, n=rng.randint(1, 3)))[2:]
    try:
        result = apply("".join(before), *("@@" if line[0] == "@" else line[:-1] for line in diff))
    except ToolError:
        return False
    assert result == "".join(after), (before, diff)
    return True


def test_a_patch_makes_the_meant_change_or_none():
    rng = random.Random(1)
    assert sum(check_patch(rng) for _ in range(1000)) > 700


def test_an_anchor_settles_the_place_only_if_it_is_the_only_one():
    text = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n  def g():\n    x\n"
    assert apply(text, "@@ class B:", "@@   def f():", "-    x", "+    y") == text.replace("x\n  def g", "y\n  def g")
    with pytest.raises(ToolError, match="3 places"):
        apply(text, "@@ def f():", "-    x", "+    y")
