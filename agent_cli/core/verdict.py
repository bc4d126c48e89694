"""The one way to say yes, no or "ask the user": of a call, of an access and of an answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from .errors import ToolError
from .events import Status

_STRICTNESS = ("allow", "ask", "deny")


@dataclass(frozen=True)
class Verdict:
    """Whoever has no opinion returns None in its place."""

    kind: Literal["allow", "ask", "deny"]
    reason: str = ""
    shown: str = ""  # the reason as the user reads it, where the model reads another
    ends_as: Status | None = None  # for a refused answer: the model gets no further try

    @classmethod
    def allow(cls) -> "Verdict":
        """Spares the user the question that the mode would put."""
        return cls("allow")

    @classmethod
    def ask(cls, reason: str) -> "Verdict":
        """Has the user asked, in every mode and in spite of `--yes`."""
        return cls("ask", reason)

    @classmethod
    def deny(cls, reason: str, shown: str = "", ends_as: Status | None = None) -> "Verdict":
        """Refuses, and tells the model why."""
        return cls("deny", reason, shown, ends_as)

    @classmethod
    def deny_with(cls, error: ToolError) -> "Verdict":
        """Refuses with a message that the user reads in their own language."""
        return cls.deny(error.english, shown=str(error))

    @property
    def denies(self) -> bool:
        return self.kind == "deny"

    def enforce(self) -> None:
        """Makes the call in hand fail, if this denies it."""
        if self.denies:
            error = ToolError(self.shown or self.reason)
            error.english = self.reason
            raise error


def strictest(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    given = [verdict for verdict in verdicts if verdict]
    return max(given, key=lambda verdict: _STRICTNESS.index(verdict.kind), default=None)
