"""How much of the context window each thing may take, in estimated tokens."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    request: int  # all but the room for the reply
    output: int  # one tool result, or what is attached to one request
    notes: int  # the AGENTS.md files together, or the list of skills
    memories: int

    @classmethod
    def of(
        cls, window: int, output_cap: int | None, scale: float, default_cap: int | None = None
    ) -> "Budget":
        usual_cap = min(window // 5, default_cap or 16_384)
        reply = min(output_cap or usual_cap, window // 2)
        return cls(
            request=int((window - reply) / scale),
            output=max(250, min(int(window / 6 / scale), 12_000)),
            notes=min(window // 10, 8_000),
            memories=min(window // 30, 600),
        )
