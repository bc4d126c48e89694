"""Tests inside a source file. They cannot be run apart from the code that they stand beside."""

import re

from .cases import cases_in
from .change import ChangedFile

# A doctest of Python with its output, or a block of code in Rust's `///` comments.
_EXAMPLE = re.compile(
    r"""(?m)^ *>>> .*(?:\n *(?!>>>|"{3}|'{3})\S.*)*"""
    r"""|^ *//[/!] ```.*\n(?: *//[/!](?! ```).*\n)* *//[/!] ```"""
)


class TestsInside:
    def __init__(self, source: list[ChangedFile]) -> None:
        self.are_new = False
        self.are_edited = False
        for file in source:
            old = _tests_in(file.path, file.old_text)
            new = _tests_in(file.path, file.new_text)
            self.are_new |= bool(new - old)
            self.are_edited |= bool(old - new)


def _tests_in(path: str, text: str) -> set[object]:
    """With the examples in its documentation."""
    cases = cases_in(path, text, only_tests=True)
    examples = _EXAMPLE.findall(text) if path.endswith((".py", ".rs")) else []
    return {*cases.by_id.values(), *(" ".join(example.split()) for example in examples)}
