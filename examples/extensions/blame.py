"""A tool: lets the model ask who last changed some lines, and in which commit."""

import shlex

from agent_cli import Extension, Scope, ToolError


async def blame(scope: Scope, path: str, first: int, last: int) -> str:
    """Show the commit that last changed each of these lines."""
    result = await scope.run_command(f"git blame -L {first},{last} -- {shlex.quote(path)}")
    if result.exit_code != 0:
        raise ToolError(result.output)
    return result.output


def setup(app: Extension) -> None:
    app.tool(blame, read_only=True)
