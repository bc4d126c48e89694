"""The model's task list, for a long job."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...extension import Extension


def setup(app: "Extension") -> None:
    from ...agent.session import ON_REPLAY
    from .todo import show_again, todo

    app.tool(todo, kind="plan", advanced=True, changes=lambda arguments: False)
    app.provide(ON_REPLAY, show_again)
