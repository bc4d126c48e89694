"""How much of the context window each thing may take, in estimated tokens."""

from dataclasses import dataclass

ASSUMED_WINDOW = 128_000


@dataclass
class Budget:
    known_window: int | None = None
    reply_cap: int | None = None
    scale: float = 1.0  # the endpoint's count divided by our estimate
    used: int = 0  # by the latest request and its reply

    @property
    def window(self) -> int:
        return self.known_window or ASSUMED_WINDOW

    @property
    def request(self) -> int:
        """All but the room for the reply."""
        reply = min(self.reply_cap or min(self.window // 5, 16_384), self.window // 2)
        return int((self.window - reply) / self.scale)

    @property
    def output(self) -> int:
        """One tool result, or what is attached to one request."""
        return max(250, min(int(self.window / 6 / self.scale), 12_000))

    @property
    def notes(self) -> int:
        """The AGENTS.md files together, or the list of skills."""
        return min(self.window // 10, 8_000)

    @property
    def memories(self) -> int:
        return min(self.window // 30, 600)
