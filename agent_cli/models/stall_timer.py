"""How long a stream is waited for."""

from .request import Reply

DRAIN_SECONDS = 1.0  # for the usage figures, once the model has begun to invent
USAGE_SECONDS = 3.0  # for them, once the reply is complete
CLOSE_SECONDS = 0.25  # for the stream's end, which lets the connection be used again
HIDDEN_REASONING = 6  # times the usual wait, as long as keep-alives arrive


class StallTimer:
    """Only content renews the wait, so that empty chunks cannot keep a request alive for ever."""

    def __init__(self, stall: float, now: float) -> None:
        self.ending: float | None = None  # set once nothing that matters is still to come
        self._stall = stall
        self._latest_content = now

    def deadline(self, now: float, reply: Reply, had_content: bool, dispensable: bool) -> float:
        """When to give up, as of a chunk that has just arrived."""
        if had_content:
            self._latest_content = now
        if reply.finish or dispensable:
            if reply.finish and reply.usage:
                grace = CLOSE_SECONDS
            elif dispensable:
                grace = DRAIN_SECONDS
            else:
                grace = USAGE_SECONDS
            self.ending = min(self.ending or now + self._stall, now + grace)
            return self.ending
        self.ending = None
        longest = self._stall * (HIDDEN_REASONING if reply.began_reasoning else 1)
        return min(now + self._stall, self._latest_content + longest)
