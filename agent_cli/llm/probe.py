"""Asking a server what it serves."""

import contextlib
from dataclasses import dataclass
from typing import Any

from ..config.endpoint import Endpoint
from .failures import Failure
from .wire.transport import Transport


@dataclass
class Facts:
    window: int | None = None
    engine: str = ""  # "llamacpp" or "vllm" where the server takes a grammar


async def list_models(transport: Transport, timeout: float = 5) -> list[dict[str, Any]]:
    listing = await transport.request("/models", timeout=timeout)
    models = listing.get("data") if isinstance(listing, dict) else listing
    if not isinstance(models, list):
        raise Failure(200, "The answer is not a list of models.")
    return [model for model in models if isinstance(model, dict) and isinstance(model.get("id"), str)]


def _dig(data: Any, *path: str | int) -> int | None:
    with contextlib.suppress(LookupError, TypeError):
        for step in path:
            data = data[step]
        if isinstance(data, int) and data > 0:
            return data
    return None


async def learn(transport: Transport, endpoint: Endpoint) -> Facts:
    """Asks for the window and the engine. Whatever stays unknown here is learned from an overflow error."""
    facts = Facts()
    root, name = endpoint.url.removesuffix("/v1"), endpoint.model
    with contextlib.suppress(Failure, LookupError, TypeError, AttributeError):
        models = await list_models(transport, timeout=3)
        model = next((m for m in models if m["id"] == name), models[0] if len(models) == 1 else {})
        owner = model.get("owned_by", "")
        facts.engine = owner if owner in ("llamacpp", "vllm") else ""
        places = [("context_length",), ("max_model_len",), ("context_window",), ("meta", "n_ctx")]
        places.append(("token_limits", "context_window"))
        facts.window = next(filter(None, (_dig(model, *place) for place in places)), None)
        if facts.window:
            return facts
        if owner == "llamacpp":
            from urllib.parse import quote

            properties = await transport.request(f"{root}/props?model={quote(name)}", timeout=3)
            facts.window = _dig(properties, "default_generation_settings", "n_ctx")
        elif endpoint.provider.name == "ollama" or owner == "library":
            loaded = (await transport.request(f"{root}/api/ps", timeout=3))["models"]
            facts.window = _dig([m for m in loaded if m["name"] in (name, f"{name}:latest")], 0, "context_length")
        elif endpoint.provider.name == "lmstudio" or owner == "organization_owner":
            listed = (await transport.request(f"{root}/api/v1/models", timeout=3))["models"]
            chosen = [m for m in listed if m["key"] == name]
            facts.window = _dig(chosen, 0, "loaded_instances", 0, "config", "context_length")
    return facts
