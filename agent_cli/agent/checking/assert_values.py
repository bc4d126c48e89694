"""Runs a Python script, and prints the values in the `assert` that stops it.

This file runs under the project's own Python, so it imports nothing from the package.
"""

import ast
import os
import sys
from typing import Any

MARK = "agent-cli values:"
SHOULD = ", but should give "
_seen: list[str] = []


def _note(source: str, value: Any, wanted: str) -> Any:
    _seen.append(f"{source[:200]} gave {repr(value)[:300]}" + (SHOULD + wanted[:300] if wanted else ""))
    return value


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


class _Recorder(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        if isinstance(node.test, ast.Compare):
            [relation, *more], right = node.test.ops, node.test.comparators[0]
            is_plain = isinstance(relation, (ast.Eq, ast.Is)) and not more and _is_literal(right)
            node.test.left = self._recorded(node.test.left, ast.unparse(right) if is_plain else "")
            node.test.comparators = list(map(self._recorded, node.test.comparators))
        elif isinstance(node.test, ast.UnaryOp):
            node.test.operand = self._recorded(node.test.operand, "False" if isinstance(node.test.op, ast.Not) else "")
        else:
            node.test = self._recorded(node.test, "True" if isinstance(node.test, ast.Call) else "")
        # Values are forgotten after an assert that holds.
        return [node, ast.copy_location(ast.parse("__seen__.clear()").body[0], node)]

    def _recorded(self, node: ast.expr, wanted: str = "") -> ast.expr:
        if _is_literal(node):  # it speaks for itself
            return node
        return ast.Call(
            ast.Name("__note__", ast.Load()), [ast.Constant(ast.unparse(node)), node, ast.Constant(wanted)], []
        )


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
