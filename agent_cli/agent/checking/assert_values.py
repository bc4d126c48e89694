"""Runs a Python script, and prints the values in the `assert` that stops it.

This file runs under the project's own Python, so it imports nothing from the package.
"""

import ast
import os
import sys
from typing import Any

MARK = "agent-cli values:"
_seen: list[str] = []


def _note(source: str, value: Any) -> Any:
    _seen.append(f"{source[:200]} gave {repr(value)[:300]}")
    return value


class _Recorder(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        if isinstance(node.test, ast.Compare):
            node.test.left = self._recorded(node.test.left)
            node.test.comparators = list(map(self._recorded, node.test.comparators))
        elif isinstance(node.test, ast.UnaryOp):
            node.test.operand = self._recorded(node.test.operand)
        else:
            node.test = self._recorded(node.test)
        # Values are forgotten after an assert that holds.
        return [node, ast.copy_location(ast.parse("__seen__.clear()").body[0], node)]

    def _recorded(self, node: ast.expr) -> ast.expr:
        if not any(isinstance(part, ast.Name) for part in ast.walk(node)):  # a literal speaks for itself
            return node
        return ast.Call(ast.Name("__note__", ast.Load()), [ast.Constant(ast.unparse(node)), node], [])


def main() -> None:
    del sys.argv[0]
    script = os.path.abspath(sys.argv[0])
    sys.path[0] = os.path.dirname(script)
    with open(script, "rb") as file:
        tree = ast.fix_missing_locations(_Recorder().visit(ast.parse(file.read())))
    names = {"__name__": "__main__", "__file__": script, "__note__": _note, "__seen__": _seen}
    try:
        exec(compile(tree, script, "exec"), names)
    except AssertionError:
        sys.stdout.write("\n".join(["", MARK, *_seen]))


if __name__ == "__main__":
    main()
