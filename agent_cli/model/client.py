"""One request to the model, tried again for as long as that can help."""

import asyncio
import contextlib
import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..config.endpoint import Endpoint, is_loopback
from ..config.settings import Settings
from ..errors import AgentError, ConfigError, ModelError, Overflow
from ..events import Live, Notice, Sink
from ..i18n import _
from ..masking import Mask
from ..text import nearest
from ..threads import in_thread
from . import probe
from .failures import Failure, Meaning
from .reply import Reply
from .transport import Transport, load_sdk

if TYPE_CHECKING:
    from .local import Engine

MAX_REPLY_CHARACTERS = 4_000_000
MAX_WAIT = 120
DRAIN_SECONDS = 1.0  # how long to wait for the usage figures once the model has begun to invent
_OPTIONAL_FIELDS = ("stream_options", "prompt_cache_key", "tool_stream", "grammar", "structured_outputs")
_FAILED_FINISH = ("error", "network_error", "model_context_window_exceeded", "insufficient_system_resource")


class Listener(Protocol):
    inventing: bool
    had_unopened_reasoning: bool

    def feed(self, chunk: str) -> None: ...


L = TypeVar("L", bound=Listener)


@dataclass
class Request:
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = field(default_factory=list)
    grammar: str = ""
    cache_key: str = ""
    most_characters: int = MAX_REPLY_CHARACTERS
    fixed_messages: int = 0  # how many at the start are the same in every conversation


class Model:
    def __init__(self, endpoint: Endpoint, settings: Settings, emit: Sink) -> None:
        self.endpoint = endpoint
        self.facts = probe.Facts()
        self.cost: float | None = None
        self._settings, self._emit = settings, emit
        self._transport: Transport | None = None
        self._engine: Engine | None = None
        self._cap_field, self._default_cap = endpoint.provider.cap_field, endpoint.provider.output_cap
        self._refused: set[str] = set()
        self._probed = False
        # Some models close a <think> that they never opened. Until this one is known not to, no reply is ended early.
        self._may_end_early: bool | None = None

    @property
    def identity(self) -> str:
        return f"{self.endpoint.url} {self.endpoint.model}"

    async def connect(self) -> Transport:
        endpoint = self.endpoint
        if self._transport is None:
            if endpoint.provider.name == "local":
                from .local import start_engine

                self._engine = await start_engine(endpoint, self._settings, self._emit)
            await in_thread(load_sdk)
            self._transport = Transport(endpoint.url, endpoint.key, endpoint.provider.name == "openai")
        if not endpoint.model:
            try:
                names = [m["id"] for m in await probe.list_models(self._transport) if "embed" not in m["id"]]
            except Failure as failure:
                raise await self.explain(failure) from None
            if not names or (len(names) > 1 and not is_loopback(endpoint.url)):
                raise ConfigError("Choose a model with -m. {listing}", listing=await self.listing())
            endpoint.model = names[0]
            self._emit(Notice(_("Using {model}, which the endpoint lists first.", model=names[0])))
        return self._transport

    def drop_default_cap(self) -> bool:
        """Some providers count the cap against the window. Returns whether there was one."""
        had, self._default_cap = self._default_cap, None
        return had is not None

    async def learn(self, again: bool = False) -> None:
        if again or not self._probed:
            self.facts = await probe.learn(await self.connect(), self.endpoint)
            self._probed = True

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()
        self._transport = self._engine = None

    async def complete(self, request: Request, listen: Callable[[], L]) -> tuple[Reply, L]:
        """A broken stream starts over with a new listener; the one that heard the reply is returned."""
        transport, attempt = await self.connect(), 0
        if self._engine and request.fixed_messages:
            await self._engine.prime(
                transport, {"messages": request.messages[: request.fixed_messages], "tools": request.tools}
            )
        while True:
            body, listener = self._body(request), listen()
            try:
                return await self._receive(transport, body, listener, request.most_characters), listener
            except Failure as failure:
                self._emit(Live("restart"))
                meaning = failure.meaning(self.endpoint.provider.name, _has_images(body["messages"]))
                if self._adapt(failure, meaning, body):
                    continue
                # A server on this machine that is not running will not start by itself.
                limit = 0 if self._is_down(failure) and is_loopback(self.endpoint.url) else self._settings.retries
                wait = failure.wait if failure.wait is not None else 0.5 * 2**attempt * random.uniform(1, 1.25)
                if meaning != "transient" or attempt >= limit or (failure.wait or 0) > MAX_WAIT:
                    raise await self.explain(failure) from None
                attempt, wait = attempt + 1, min(wait, MAX_WAIT)
                notice = _(
                    "Retry {n} of {limit} in {wait:.1f} s: {reason}",
                    n=attempt,
                    limit=limit,
                    wait=wait,
                    reason=self._said(failure),
                )
                self._emit(Notice(notice))
                await asyncio.sleep(wait)

    def _body(self, request: Request) -> dict[str, Any]:
        settings, provider, messages = self._settings, self.endpoint.provider, request.messages
        if "images" in self._refused:
            messages = list(map(_without_images, messages))
        if provider.cache_hint == "cache_control" and re.search("claude|qwen", self.endpoint.model):
            messages = [_cached(messages[0]), *messages[1:-1], _cached(messages[-1])]
        body: dict[str, Any] = {"model": self.endpoint.model, "messages": messages, "stream": True}
        body["stream_options"] = {"include_usage": True}
        if settings.temperature is not None:
            body["temperature"] = settings.temperature
        if cap := settings.max_tokens or self._default_cap:
            body[self._cap_field] = cap
        if request.tools:
            body["tools"] = request.tools
            if provider.name == "zhipu":
                body["tool_stream"] = True
        if request.grammar and self.facts.engine == "llamacpp":
            body["grammar"] = request.grammar
        elif request.grammar and self.facts.engine == "vllm":
            body["structured_outputs"] = {"grammar": request.grammar}
        if provider.cache_hint == "prompt_cache_key" and request.cache_key:
            body["prompt_cache_key"] = request.cache_key
        return {name: value for name, value in body.items() if name not in self._refused} | settings.extra_body

    async def _receive(self, transport: Transport, body: dict[str, Any], listener: Listener, most: int) -> Reply:
        reply, size, deadline = Reply(), 0, None
        if self._settings.verbose:
            self._emit(Live("wire", f"> {json.dumps(body, ensure_ascii=False, default=str)}"))
        encoded = json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=str).encode(errors="replace")
        clock = asyncio.get_running_loop().time
        async with contextlib.aclosing(transport.stream(encoded, self._settings.stall_timeout)) as chunks:
            async for chunk in chunks:
                if self._settings.verbose:
                    self._emit(Live("wire", f"< {json.dumps(chunk.get('choices') or chunk, ensure_ascii=False)}"))
                try:
                    content, reasoning, arguments = reply.add(chunk)
                except (AttributeError, TypeError, ValueError, KeyError):
                    raise Failure(None, "The stream held a chunk of an unknown shape.") from None
                if reasoning:
                    self._emit(Live("reasoning", reasoning))
                if arguments:
                    self._emit(Live("action", arguments))
                if content:
                    listener.feed(content)
                size += len(content) + len(reasoning) + len(arguments)
                dispensable = listener.inventing and self._may_end_early
                deadline = (deadline or clock() + DRAIN_SECONDS) if dispensable else None
                if size > most or (deadline and clock() > deadline):
                    reply.finish = "stop" if dispensable else "length"
                    break
        if reply.finish in _FAILED_FINISH:
            raise Failure(None, f"The reply ended with {reply.finish}.")
        if not reply.finish:
            if not reply.started and self.endpoint.provider.name == "lmstudio":
                raise Failure(None, "The stream was empty, as when the context size has been exceeded.")
            raise Failure(None, "The stream ended before the reply was complete.")
        if reply.finish in ("content_filter", "sensitive"):
            raise ModelError("The provider's content filter stopped the reply. Reword the request.")
        if reply.finish != "length" and self._may_end_early is not False:
            self._may_end_early = not listener.had_unopened_reasoning
        if reply.cost is not None:
            self.cost = (self.cost or 0) + reply.cost
        return reply

    def _adapt(self, failure: Failure, meaning: Meaning, body: dict[str, Any]) -> bool:
        """Leaves out what the endpoint refused, where the user did not ask for it."""
        text = failure.text
        if meaning == "images":
            self._refused.add("images")
            self._emit(
                Notice(_("This model takes no images, so they are left out: {reason}", reason=self._said(failure)))
            )
            return True
        if failure.status not in (400, 422):
            return False
        if "max_completion_tokens" in text and self._cap_field == "max_tokens" and "max_tokens" in body:
            self._cap_field = "max_completion_tokens"
            return True
        if not self._settings.max_tokens and re.search("max.?tokens", text, re.IGNORECASE) and self.drop_default_cap():
            return True
        refused = {name for name in _OPTIONAL_FIELDS if name in body and name in text} - self._refused
        self._refused |= refused
        return bool(refused)

    @staticmethod
    def _is_down(failure: Failure) -> bool:
        return failure.status is None and "connection attempts failed" in failure.text

    def _said(self, failure: Failure) -> str:
        status = f"HTTP {failure.status}: " if failure.status not in (None, 200) else ""
        return status + Mask([self.endpoint.key], shortest=4)(failure.message)

    async def listing(self) -> str:
        try:
            names = [model["id"] for model in await probe.list_models(self._transport or await self.connect())]
        except Failure:
            names = []
        if not names:
            return _("The endpoint lists no models.")
        close = nearest(self.endpoint.model, names)
        shown = sorted(names, key=lambda name: name != close)[:30]
        return _("The endpoint lists: {names}", names=", ".join(shown) + (", …" if len(names) > 30 else ""))

    async def explain(self, failure: Failure) -> AgentError:
        """The cause, and the cure."""
        endpoint, said = self.endpoint, self._said(failure)
        match failure.meaning(endpoint.provider.name, sent_images=False):
            case "overflow":
                overflow = Overflow(
                    "The request does not fit the model's context window ({said}). "
                    "Start a new conversation, lower --max-tokens, or give the model a larger window.",
                    said=said,
                )
                overflow.window = failure.window
                return overflow
            case "quota":
                return ModelError(
                    "The account has no quota left ({said}). Top it up, or choose another provider with -m.", said=said
                )
            case "key" if not endpoint.key:
                name = next(iter(endpoint.provider.keys), "OPENAI_API_KEY")
                return ModelError("{url} wants a key ({said}). Set {name}.", url=endpoint.url, said=said, name=name)
            case "key":
                source = endpoint.sources.get("key")
                return ModelError(
                    "{url} refused the key ({said}). Check {source}.", url=endpoint.url, said=said, source=source
                )
            case "model":
                listing = await self.listing()
                return ModelError(
                    "The model {model} was refused ({said}). Choose one with -m. {listing}",
                    model=endpoint.model,
                    said=said,
                    listing=listing,
                )
            case "address":
                return ModelError(
                    "There is no chat endpoint at {url}/chat/completions ({said}). "
                    "Check the base URL: most end in /v1.",
                    url=endpoint.url,
                    said=said,
                )
            case "transient":
                return ModelError(
                    "{url} did not answer properly ({said}). Check that it is running and reachable, then try again.",
                    url=endpoint.url,
                    said=said,
                )
        hint = ""
        if "temperature" in failure.text:
            hint = _("Leave the temperature unset for this model.")
        elif self._settings.protocol == "native" and "tool" in failure.text:
            hint = _("Try --protocol xml, which needs no tool support.")
        return ModelError("The endpoint refused the request ({said}). {hint}", said=said, hint=hint)


def _has_images(messages: list[dict[str, Any]]) -> bool:
    return any(isinstance(m["content"], list) and m["content"][-1]["type"] == "image_url" for m in messages)


def _without_images(message: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(message["content"], list):
        return message
    return message | {"content": message["content"][0]["text"] + "\n[An image is left out: this model takes none.]"}


def _cached(message: dict[str, Any]) -> dict[str, Any]:
    content = message["content"]
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return message | {"content": [*parts[:-1], parts[-1] | {"cache_control": {"type": "ephemeral"}}]}
