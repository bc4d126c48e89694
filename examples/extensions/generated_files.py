"""A guard and some context: keeps the model's file tools away from generated files."""

from typing import Any

from agent_cli import Extension, Scope, Tool, ToolError, Verdict

MARKS = ("DO NOT EDIT", "@generated")


async def refuse_edits(scope: Scope, tool: Tool, arguments: dict[str, Any]) -> Verdict | None:
    if tool.kind != "edit":
        return None
    try:
        text = await scope.read_text(arguments["path"])
    except ToolError:  # such as a file that does not exist yet
        return None
    if any(mark in text[:500] for mark in MARKS):
        return Verdict.deny("This file is generated. Change its source, and run the generator.")
    return None


def setup(app: Extension) -> None:
    app.on_system(lambda scope: "Never edit a generated file by hand.")
    app.guard(refuse_edits)
