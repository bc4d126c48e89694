"""The tests in a file of Python, JavaScript, TypeScript, Go or Rust."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ...workspace import Source

if TYPE_CHECKING:
    from tree_sitter import Node

Shape = tuple[str, ...]  # code without its comments and its layout

_GROUPS = ("class_definition", "mod_item")
_ASSIGNMENTS = {
    "assignment": "left",
    "variable_declarator": "name",
    "var_spec": "name",
    "const_item": "name",
}
_TEXTS = ("string", "template_string")
# The names with which a test can be written that touches nothing: `expect(true).toBe(true)`.
_OF_THE_RUNNERS = {
    *("self", "print", "assertTrue", "assertFalse", "assertEqual"),  # Python
    *("expect", "toBe", "toBeTruthy", "toEqual", "toStrictEqual"),  # JavaScript
    *("assert", "assert_eq", "assert_ne"),  # Rust
    *("t", "Log"),  # Go
}


class Case:
    """Two are equal if they differ only in comments and layout.

    Most tests in a changed file are as they were, so a shape is worked out only where texts differ.
    """

    def __init__(self, name: str, attributes: Shape, node: "Node", body: "Node") -> None:
        self.name = name  # without its class or its `describe`
        self._attributes = attributes
        self._node = node
        self._body = body

    @cached_property
    def shape(self) -> Shape:
        return (*self._attributes, *_tokens(self._node))

    @property
    def asserts_nothing(self) -> bool:
        """Whether it names nothing that could make it fail."""
        names = (_text(node) for node in _below(self._body) if node.type.endswith("identifier"))
        return _OF_THE_RUNNERS.issuperset(names)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Case):
            return False
        has_same_text = (self._attributes, self._node.text) == (other._attributes, other._node.text)
        return has_same_text or self.shape == other.shape

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass
class Cases:
    by_id: dict[str, Case] = field(default_factory=dict)
    rest: Shape = ()  # all else in the file
    tables: dict[str, Shape] = field(default_factory=dict)  # what is assigned outside the tests


def cases_in(path: str, text: str, only_tests: bool = False) -> Cases:
    """`only_tests` passes over Python's other functions, which are most of a source file."""
    found = Cases()
    rest: list[str] = []
    root = Source(path, text).root
    pending = [(root, "")] if root else []
    attributes: list[str] = []  # in Rust, they stand before what they belong to
    while pending:
        node, group = pending.pop()
        if node.type == "attribute_item":
            attributes += _tokens(node)
            continue
        if _is_a_remark(node):
            continue
        test = _test_at(node, attributes, is_go=path.endswith(".go"))
        if test:
            name, body = test
            case = Case(name, tuple(attributes), node, body)
            is_replacing = path.endswith(".py")  # elsewhere, two of one name both run
            while not is_replacing and group + name in found.by_id:
                group += "+"
            found.by_id[group + name] = case
        elif not (only_tests and node.type == "function_definition"):
            rest += [*attributes, _text(node) if _is_a_leaf(node) else node.type]
            if node.type in _ASSIGNMENTS:
                assigned = _text(node.child_by_field_name(_ASSIGNMENTS[node.type]))
                found.tables[assigned] = tuple(_tokens(node))
            inner = group + _group_at(node)
            pending += [(child, inner) for child in reversed(node.children)]
        attributes = []
    found.rest = tuple(rest) if root else (text,)
    return found


def _test_at(node: "Node", attributes: list[str], is_go: bool) -> "tuple[str, Node] | None":
    """Its name and its body."""
    if node.type == "call_expression":
        return _titled_call(node, ("it", "test"))
    function = node.child_by_field_name("definition") or node  # below its decorators
    name = _text(function.child_by_field_name("name"))
    siblings = function.parent.children if function.parent else []
    decorators = "".join(_text(child) for child in siblings if child.type == "decorator")
    body = function.child_by_field_name("body")
    is_a_test = {
        "function_definition": name.startswith("test") and "fixture" not in decorators,
        "function_declaration": is_go and name.startswith(("Test", "Example", "Fuzz")),
        "function_item": any(word.endswith("test") for word in attributes),
    }.get(function.type)
    return (name, body) if body and is_a_test and name != "TestMain" else None


def _titled_call(call: "Node", functions: tuple[str, ...]) -> "tuple[str, Node] | None":
    """Such as `it("adds", () => {})` or `test.each(rows)("adds %i", ...)`."""
    callee = _text(call.child_by_field_name("function"))
    arguments = call.child_by_field_name("arguments")
    given = arguments.named_children if arguments else []
    is_such_a_call = callee.replace("(", ".").partition(".")[0] in functions
    if not (is_such_a_call and len(given) > 1 and given[0].type in _TEXTS):
        return None
    bodies = (argument.child_by_field_name("body") for argument in given)
    return _text(given[0])[1:-1], next(filter(None, bodies), given[1])


def _group_at(node: "Node") -> str:
    if node.type in _GROUPS:
        return _text(node.child_by_field_name("name")) + "::"
    group = _titled_call(node, ("describe", "suite")) if node.type == "call_expression" else None
    return f"{group[0]} > " if group else ""


def _tokens(top: "Node") -> Iterator[str]:
    """With the number of each node's parts, as Python shows its blocks only by indenting."""
    for node in _below(top):
        parts = [child for child in node.children if not _is_a_remark(child)]
        yield _text(node) if _is_a_leaf(node) else f"{node.type}/{len(parts)}"


def _is_a_leaf(node: "Node") -> bool:
    return not node.children or node.type == "string_content"


def _below(top: "Node") -> Iterator["Node"]:
    pending = [top]
    while pending:
        node = pending.pop()
        if not _is_a_remark(node):
            yield node
            pending += reversed(node.children)


def _is_a_remark(node: "Node") -> bool:
    """In Go, a comment can say what an example prints, or that a file is not built."""
    if not node.type.endswith("comment"):
        return False
    return not ("Output:" in _text(node) or _text(node).startswith(("//go:", "// +build")))


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
