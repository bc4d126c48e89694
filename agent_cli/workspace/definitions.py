"""What a source file defines and uses, read with tree-sitter."""

import importlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CHARACTERS = 2 << 20
_GRAMMARS = {
    suffix: (f"tree_sitter_{package}", function)
    for package, function, suffixes in (
        ("python", "language", ".py .pyi .pyw"),
        ("javascript", "language", ".js .jsx .mjs .cjs"),
        ("typescript", "language_typescript", ".ts .mts .cts"),
        ("typescript", "language_tsx", ".tsx"),
        ("go", "language", ".go"),
        ("rust", "language", ".rs"),
        ("java", "language", ".java"),
        ("c", "language", ".c .h"),
    )
    for suffix in suffixes.split()
}
_FUNCTIONS = {
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "function_item",
    "method_definition",
    "method_declaration",
    "constructor_declaration",
    "macro_definition",
    "preproc_function_def",
}
_TYPES = {
    "class_definition",
    "class_declaration",
    "abstract_class_declaration",
    "interface_declaration",
    "enum_declaration",
    "record_declaration",
    "type_alias_declaration",
    "internal_module",
    "type_spec",
    "struct_item",
    "enum_item",
    "trait_item",
    "type_item",
    "mod_item",
    "impl_item",
    "type_definition",
}
# Without a body, these only name a type.
_C_TYPES = {"struct_specifier", "enum_specifier", "union_specifier"}
_VARIABLES = {"variable_declarator", "public_field_definition", "field_definition"}
_FUNCTION_VALUES = {"arrow_function", "function_expression"}
_IMPORTS = {"import_statement", "import_from_statement", "import_declaration", "use_declaration"}
_BINDINGS = {"assignment": "left", "variable_declarator": "name", "var_spec": "name"}


@dataclass(frozen=True)
class Definition:
    name: str
    line: int
    last_line: int
    depth: int  # how many classes or the like it stands in


def language_of(path: str) -> str:
    """The same word for files that can use each other's definitions. Empty if it is not known."""
    package = _GRAMMARS.get(os.path.splitext(path)[1].lower(), ("", ""))[0]
    return package.replace("typescript", "javascript")


class Source:
    """A parsed file. It has no definitions if it is too long, or in an unknown language."""

    def __init__(self, path: str, text: str) -> None:
        self._top: list[Node] = []
        self._bytes = text.encode(errors="replace")
        if language_of(path) and len(text) <= MAX_CHARACTERS:
            from tree_sitter import Language, Parser

            package, function = _GRAMMARS[os.path.splitext(path)[1].lower()]
            language = Language(getattr(importlib.import_module(package), function)())
            self._top = [Parser(language).parse(self._bytes).root_node]

    @property
    def root(self) -> "Node | None":
        return self._top[0] if self._top else None

    def definitions(self) -> list[Definition]:
        """Functions, types and methods in order, without what is local to a function."""
        found = []
        pending = [(node, 0) for node in self._top]
        while pending:
            node, depth = pending.pop()
            is_function = _is_function(node)
            name = _name(node) if is_function or _is_type(node) else None
            if name:
                line = name.start_point.row + 1
                last_line = node.end_point.row + 1
                found.append(Definition(self._text(name), line, last_line, depth))
                depth += 1
            if not is_function:
                pending += [(inner, depth) for inner in reversed(node.named_children)]
        return found

    def uses(self, names: set[str]) -> dict[str, int]:
        """The first line on which code, and not a comment or a string, has each name."""
        lines: dict[str, int] = {}
        for node in _below(self._top):
            if not node.type.endswith("identifier"):
                continue
            name = self._text(node)
            if name in names:
                lines.setdefault(name, node.start_point.row + 1)
        return lines

    def bound_names(self) -> set[str]:
        """The names that are imported or assigned."""
        places = []
        for node in _below(self._top):
            if node.type in _IMPORTS:
                places.append(node)
            elif node.type in _BINDINGS:
                target = node.child_by_field_name(_BINDINGS[node.type])
                if target:
                    places.append(target)
        return {self._text(node) for node in _below(places) if node.type.endswith("identifier")}

    def _text(self, node: "Node") -> str:
        return self._bytes[node.start_byte : node.end_byte].decode(errors="replace")


def _is_function(node: "Node") -> bool:
    if node.type in _VARIABLES:
        value = node.child_by_field_name("value")
        return value is not None and value.type in _FUNCTION_VALUES
    return node.type in _FUNCTIONS


def _is_type(node: "Node") -> bool:
    if node.type in _C_TYPES:
        return bool(node.child_by_field_name("body"))
    return node.type in _TYPES


def _below(nodes: list["Node"]) -> Iterator["Node"]:
    pending = nodes[::-1]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)


def _name(node: "Node") -> "Node | None":
    name = node.child_by_field_name("name") or node.child_by_field_name("property")
    if name:
        return name
    if node.type == "impl_item":
        return node.child_by_field_name("type")
    # C wraps a name in its pointers and parameters.
    while inner := node.child_by_field_name("declarator"):
        name = node = inner
    return name
