"""Nested agents that only read: one explores for the model, and one reviews for the user."""

from typing import TYPE_CHECKING

from ...agent.command import FOR_A_TASK, Invocation
from ...core.i18n import later
from ...declarations import Declarations

if TYPE_CHECKING:
    from ...extension import Extension


def declare(app: Declarations) -> None:
    app.command(
        "review",
        _ask_for_review,
        later("have a fresh agent review the change"),
        "[FOCUS]",
        options=FOR_A_TASK,
    )


async def _ask_for_review(invocation: Invocation) -> str:
    """A review is a turn, so that its steps are shown and its cost is counted."""
    return f"/review {invocation.text}".strip()


def setup(app: "Extension") -> None:
    from .explore import explore
    from .review import review_if_asked

    app.tool(explore, kind="search", read_only=True, advanced=True)
    app.around_turn(review_if_asked)
