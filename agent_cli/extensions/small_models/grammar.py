"""A GBNF grammar of the taught protocol, for servers that can hold a model to one."""

import json

from ...agent.tool import Tool

_COMMON = r"""
string ::= "\"" rest
rest ::= ([^"\\] | "\\" [^\n])* "\""
path ::= "\"" [^"\\~/\n] [^"\\\n]* "\""
inner ::= "\"" "./"? "."? [^"\\~/\n.] [^"\\\n]* "\""
number ::= "-"? [0-9]+ ("." [0-9]+)?
boolean ::= "true" | "false" | "True" | "False"
value ::= string | number | boolean | "null" | "[" (value ("," " "? value)*)? "]" | object
object ::= "{" (string ":" " "? value ("," " "? string ":" " "? value)*)? "}"
text ::= ([^<] | "<" [^/] | "</" [^f] | "</f" [^i])*
"""
_ROOTS = {
    "xml": r"""root ::= ("<thought>" [^<]+ "</thought>" "\n"?)? """
    r"""("<action>" call "</action>" | "<final_answer>" first text "</final_answer>")""",
    "react": r"""root ::= ("Thought: " [^\n]+ "\n")? """
    r"""("Action: " call | "Final Answer: " first [^\x00]*)""",
    "json": r"""root ::= "{\"action\": \"" (call | """
    r""" "final_answer\", \"params\": {\"result\": \"" first rest "}") "}" """,
}
_BLOCK_ARGUMENTS = ("content", "old", "new")
_VALUES = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean"}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _arguments(tool: Tool, names: list[str], as_json: bool) -> str:
    parts = []
    for index, name in enumerate(names):
        schema = tool.parameters[name]
        required = name in tool.schema.get("required", ())
        label = (", " if index else "") + (f'"{name}": ' if as_json else f"{name}=")
        rule = _VALUES.get(str(schema.get("type")) if isinstance(schema, dict) else "", "value")
        if tool.built_in and name in ("path", "source", "destination"):  # always relative
            if tool.name == "READ_FILE":
                rule = "readable"
            elif required and name == "path":
                rule = "inner"
            else:
                rule = "path"
        pair = f"{_quoted(label)} {rule}"
        parts.append(pair if required or name in _BLOCK_ARGUMENTS else f"({pair})?")
    if names and parts[0].startswith("(") and len(parts) > 1:  # no comma without a first argument
        return f"({parts[0][1:-2]} {' '.join(parts[1:])})?"
    return " ".join(parts)


def _until(closing: str) -> str:
    """Any text up to a closing tag. Text may hold other tags, as HTML does."""
    others = (f'"</{closing[:size]}" [^{closing[size]}]' for size in range(3))
    return f'([^<] | "<" [^/] | {" | ".join(others)})*'


def grammar(protocol: str, tools: list[Tool], readable: list[str] | None, request: str) -> str:
    """The grammar. It is empty for `native`, where the server has its own.

    `readable` limits READ_FILE to these paths.
    """
    if protocol not in _ROOTS:
        return ""
    calls = []
    # The examples are in two languages, and a small model would answer in either.
    first = r'[^"\\\u4e00-\u9fff]' if request.isascii() else r'[^"\\]'
    paths = [_quoted(_quoted(path)) for path in readable or () if path.isprintable()]
    choices = " | ".join(paths) or "path"
    for tool in tools:
        if tool.name == "READ_FILE" and readable == []:
            continue
        required = tool.schema.get("required", ())
        names = sorted(tool.parameters, key=lambda name: name not in required)
        if protocol == "json":
            calls.append(
                f"""{_quoted(tool.name + '", "params": {')} {_arguments(tool, names, True)} "}}" """
            )
            continue
        calls.append(f'{_quoted(tool.name + "(")} {_arguments(tool, names, False)} ")"')
        blocks = [name for name in names if name in _BLOCK_ARGUMENTS]
        if protocol == "xml" and blocks:
            inline = _arguments(tool, [name for name in names if name not in blocks], False)
            raw = " ".join(f'"\\n<{name}>" {_until(name)} "</{name}>"' for name in blocks)
            calls.append(f'{_quoted(tool.name + "(")} {inline} ")" {raw} "\\n"?')
    root = _ROOTS[protocol]
    return (
        f"{root}\ncall ::= {' | '.join(calls)}\nreadable ::= {choices}\nfirst ::= {first}{_COMMON}"
    )
