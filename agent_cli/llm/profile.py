"""All that depends on the model. Nothing else looks at a model's name."""

import re
from dataclasses import dataclass, replace

from ..config.endpoint import Endpoint
from ..config.settings import Settings
from .budget import Budget
from .probe import Facts

ASSUMED_WINDOW = 128_000
_SMALL_MODEL = re.compile(r"smol|tiny|(?<![\d.a])(?:[0-8](?:\.\d+)?b|\d{3}m)(?![a-z\d])", re.IGNORECASE)


@dataclass(frozen=True)
class Profile:
    """An agent that learns more about its model takes a new profile in place of this one."""

    endpoint: Endpoint
    wire: str
    protocol: str
    small: bool
    examples: bool  # also turns on the other help for small models
    grammar: bool
    known_window: int | None
    output_cap: int | None
    temperature: float | None
    cache_markers: bool  # the provider caches only what a request marks
    needs_reasoning_back: bool
    engine: str = ""  # "llamacpp" or "vllm", which take a grammar
    token_scale: float = 1.0  # the endpoint's count divided by our estimate

    @classmethod
    def of(cls, endpoint: Endpoint, settings: Settings) -> "Profile":
        provider = endpoint.provider
        small = provider.name == "local" or bool(_SMALL_MODEL.search(endpoint.model))
        return cls(
            endpoint=endpoint,
            wire="chat",
            protocol=settings.protocol or "xml",
            small=small,
            examples=small if settings.examples is None else settings.examples,
            grammar=small if settings.grammar is None else settings.grammar,
            known_window=settings.context_window,
            output_cap=settings.max_tokens,
            temperature=settings.temperature,
            cache_markers=provider.cache_hint == "cache_control" and bool(re.search("claude|qwen", endpoint.model)),
            needs_reasoning_back=provider.name in ("deepseek", "moonshot"),
        )

    def knowing(self, facts: Facts) -> "Profile":
        """This profile with what the endpoint says of itself."""
        return replace(self, known_window=self.known_window or facts.window, engine=facts.engine)

    @property
    def identity(self) -> str:
        """Names the sender of a reply, whose reasoning goes back to nobody else."""
        return f"{self.endpoint.url} {self.endpoint.model}"

    @property
    def window(self) -> int:
        return self.known_window or ASSUMED_WINDOW

    @property
    def budget(self) -> Budget:
        return Budget.of(self.window, self.output_cap, self.token_scale)
