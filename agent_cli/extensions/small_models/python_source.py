"""Putting Python functions into a module's text, by name. Nothing here touches the disk."""

import ast
import itertools
import warnings

from ...core.errors import ToolError
from ...core.text import split_lines

Function = ast.FunctionDef | ast.AsyncFunctionDef
Import = ast.Import | ast.ImportFrom


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def with_functions(source: str, code: str) -> str:
    """The source with the functions and the imports of `code`.

    Each function takes the place of the one of its name, or is added. One that comes without a
    docstring or decorators keeps those that it has. Both texts end their lines in LF.
    """
    code = code.strip("\n") + "\n"
    indented = code[0] in " \t"
    code = f"if 1:\n{code}" if indented else code
    try:
        statements = parse(code).body
    except SyntaxError as error:
        raise ToolError(
            "content has a syntax error: {reason}: {line}",
            reason=error.msg,
            line=(error.text or "").strip(),
        ) from None
    if indented and isinstance(statements[0], ast.If):
        statements[:1] = statements[0].body
    functions = [node for node in statements if isinstance(node, Function)]
    imports = [node for node in statements if isinstance(node, Import)]
    if not functions or len(functions) + len(imports) < len(statements):
        raise ToolError(
            "content must be whole functions, each from its def line. For other changes, "
            "use EDIT_FILE."
        )
    for function in functions:
        source = _with_function(source, function, split_lines(code))
    for statement in imports:
        source = _with_import(source, statement)
    return source


def _functions_named(module: ast.Module, name: str) -> list[Function]:
    return [node for node in ast.walk(module) if isinstance(node, Function) and node.name == name]


def _with_function(source: str, new: Function, code: list[str]) -> str:
    module = parse(source)
    lines = split_lines(source)
    old = _namesake(module, new)
    if old:
        text = _moved(
            code[_first(new) : new.end_lineno],
            _indent(code[new.lineno - 1]),
            _indent(lines[old.lineno - 1]),
        )
        if ast.get_docstring(old) is not None and ast.get_docstring(new) is None:
            _keep_docstring(old, lines, new, text)
        if not lines[(old.end_lineno or 0) - 1].endswith("\n"):
            text[-1] = text[-1].removesuffix("\n")
        start = _first(old) if new.decorator_list else old.lineno - 1
        lines[start : old.end_lineno] = text
    else:
        definitions = [node for node in module.body if isinstance(node, Function | ast.ClassDef)]
        end = (definitions[-1].end_lineno or 0) if definitions else len(lines)
        before = "".join(lines[:end]).rstrip("\n")
        text = _moved(code[_first(new) : new.end_lineno], _indent(code[new.lineno - 1]), "")
        lines[:end] = [f"{before}\n\n\n" if before else "", *text]
    result = "".join(lines)
    if not _holds(result, new):  # indenting has changed a string, or mixed tabs with spaces
        raise ToolError("Indent {name} exactly as it is in the file.", name=new.name)
    return result


def _namesake(module: ast.Module, new: Function) -> Function | None:
    """The function that `new` replaces, or None if it is a new one."""
    parameters = [argument.arg for argument in new.args.args]
    named = _functions_named(module, new.name)
    if not named and parameters[:1] not in (["self"], ["cls"]):
        return None
    alike = [old for old in named if [argument.arg for argument in old.args.args] == parameters]
    level = [old for old in named if old.col_offset == new.col_offset]
    fitting = [old for old in named if old in alike or old in level]
    if len(fitting) != 1:
        raise ToolError(
            "It is not clear where {name} belongs in the file. Use EDIT_FILE.", name=new.name
        )
    return fitting[0]


def _keep_docstring(old: Function, lines: list[str], new: Function, text: list[str]) -> None:
    docstring = old.body[0]
    start = new.body[0]
    kept = lines[docstring.lineno - 1 : docstring.end_lineno]
    at = _first(start) - _first(new)
    shares_a_line = len(old.body) > 1 and old.body[1].lineno == docstring.end_lineno
    if shares_a_line or len(_indent(kept[0])) != docstring.col_offset or start.lineno == new.lineno:
        raise ToolError("Send {name} with its docstring.", name=new.name)
    kept[0] = _indent(text[at]) + kept[0].lstrip(" \t")
    kept[-1] = kept[-1].removesuffix("\n") + "\n"
    while text[at - 1].lstrip().startswith("#") or not text[at - 1].strip():
        at -= 1
    text[at:at] = kept


def _with_import(source: str, statement: Import) -> str:
    module = parse(source)
    lines = split_lines(source)
    if any(ast.dump(node) == ast.dump(statement) for node in module.body):
        return source
    opening = module.body[:1] if ast.get_docstring(module) is not None else []
    opening += itertools.takewhile(
        lambda node: isinstance(node, Import), module.body[len(opening) :]
    )
    comments = len(list(itertools.takewhile(lambda line: line.startswith("#"), lines)))
    position = (opening[-1].end_lineno or 0) if opening else comments
    lines.insert(position, f"{ast.unparse(statement)}\n")
    return "".join(lines)


def _holds(source: str, function: Function) -> bool:
    try:
        return any(
            _steps(found) == _steps(function)
            for found in _functions_named(parse(source), function.name)
        )
    except SyntaxError:
        return False


def _steps(function: Function) -> list[str]:
    body = function.body if ast.get_docstring(function) is None else function.body[1:]
    return [ast.dump(node) for node in (function.args, *body)]


def _first(node: ast.stmt) -> int:
    """The index of a statement's first line, which may be a decorator's."""
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _moved(lines: list[str], indent: str, to: str) -> list[str]:
    return [
        to + line.removeprefix(indent) if line.strip() and line.startswith(indent) else line
        for line in lines
    ]
