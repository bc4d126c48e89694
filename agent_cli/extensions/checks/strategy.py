"""How closely work is checked. Another extension can provide a strategy that suits a model."""

from collections.abc import Callable

from ...agent.registry import Point
from ...agent.scope import Scope
from ...conversation.entries import User


class Strategy:
    attempts = 1  # where there is a check, unless the user says otherwise

    def default_check(self, scope: Scope, request: User) -> str:
        """For when the user has set none."""
        return ""

    def temperature(self, attempt: int) -> float:
        """Of an attempt after the first, which should differ from it."""
        return 0.8

    def shorten(self, report: str) -> str:
        return report


STRATEGIES = Point[Callable[[Scope], Strategy | None]]()


def strategy_for(scope: Scope) -> Strategy:
    offers = (offer(scope) for offer in scope.registry[STRATEGIES])
    return next(filter(None, offers), Strategy())
