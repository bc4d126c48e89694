"""A connection to one model: a request is tried again for as long as that can help."""

import asyncio
import contextlib
import json
import random
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..config.endpoint import Endpoint, is_loopback
from ..config.settings import Settings
from ..core.errors import AgentError, ConfigError, ModelError, Overflow
from ..core.events import Live, Notice, Sink
from ..core.i18n import _
from ..core.text import nearest
from ..core.threads import in_thread
from ..safety.masking import Mask
from . import probe
from .failures import Failure
from .profile import Profile
from .request import Message, Reply, Request
from .wire.base import Wire
from .wire.chat import ChatWire
from .wire.transport import load_sdk

if TYPE_CHECKING:
    from .local.engine import Engine

WIRES: dict[str, Callable[[Endpoint], Wire]] = {"chat": ChatWire}
MAX_WAIT = 120
DRAIN_SECONDS = 1.0  # how long to wait for the usage figures once the model has begun to invent


class Listener(Protocol):
    inventing: bool
    had_unopened_reasoning: bool

    def feed(self, chunk: str) -> None: ...


L = TypeVar("L", bound=Listener)


class Model:
    def __init__(self, profile: Profile, settings: Settings, emit: Sink) -> None:
        self.endpoint = profile.endpoint
        self.cost: float | None = None  # as the endpoint reports it
        self._open_wire, self._settings, self._emit = WIRES[profile.wire], settings, emit
        self._wire: Wire | None = None
        self._engine: Engine | None = None
        self._facts: probe.Facts | None = None
        self._takes_images = True
        # Some models close a <think> that they never opened. Until this one is known not to, no reply is ended early.
        self._may_end_early: bool | None = None

    async def connect(self) -> Wire:
        endpoint = self.endpoint
        if self._wire is None:
            if endpoint.provider.name == "local":
                from .local.engine import start_engine

                self._engine = await start_engine(endpoint, self._settings, self._emit)
            await in_thread(load_sdk)
            self._wire = self._open_wire(endpoint)
        if not endpoint.model:
            try:
                names = [m["id"] for m in await probe.list_models(self._wire.transport) if "embed" not in m["id"]]
            except Failure as failure:
                raise await self.explain(failure) from None
            if not names or (len(names) > 1 and not is_loopback(endpoint.url)):
                raise ConfigError("Choose a model with -m. {listing}", listing=await self.listing())
            endpoint.model = names[0]
            self._emit(Notice(_("Using {model}, which the endpoint lists first.", model=names[0])))
        return self._wire

    async def facts(self, again: bool = False) -> probe.Facts:
        """What the endpoint says of itself."""
        if again or self._facts is None:
            self._facts = await probe.learn((await self.connect()).transport, self.endpoint)
        return self._facts

    async def close(self) -> None:
        if self._wire:
            await self._wire.transport.close()
        self._wire = self._engine = None

    async def complete(self, request: Request, listen: Callable[[], L]) -> tuple[Reply, L]:
        """Returns the reply and the listener that heard its text. A broken stream starts over with a new listener."""
        wire, attempt = await self.connect(), 0
        if self._engine and request.fixed_messages is not None:
            await self._engine.prime(wire, request)
        while True:
            if not self._takes_images:
                request = replace(request, messages=list(map(_without_images, request.messages)))
            listener = listen()
            try:
                return await self._receive(wire, request, listener), listener
            except Failure as failure:
                self._emit(Live("restart"))
                meaning = failure.meaning(self.endpoint.provider.name, any(m.images for m in request.messages))
                if meaning == "images":
                    self._takes_images, reason = False, self._said(failure)
                    self._emit(Notice(_("This model takes no images, so they are left out: {reason}", reason=reason)))
                elif not (failure.status in (400, 422) and wire.adapt(failure, request)):
                    attempt += 1
                    await self._wait_to_retry(failure, attempt, meaning == "transient")

    async def _wait_to_retry(self, failure: Failure, attempt: int, transient: bool) -> None:
        """Raises if no further try is due."""
        # A server on this machine that is not running will not start by itself.
        limit = 0 if self._is_down(failure) and is_loopback(self.endpoint.url) else self._settings.retries
        if not transient or attempt > limit or (failure.wait or 0) > MAX_WAIT:
            raise await self.explain(failure) from None
        wait = failure.wait if failure.wait is not None else min(0.25 * 2**attempt * random.uniform(1, 1.25), MAX_WAIT)
        reason = self._said(failure)
        self._emit(
            Notice(
                _("Retry {n} of {limit} in {wait:.1f} s: {reason}", n=attempt, limit=limit, wait=wait, reason=reason)
            )
        )
        await asyncio.sleep(wait)

    async def _chunks(self, wire: Wire, request: Request) -> AsyncGenerator[dict[str, Any], None]:
        body = wire.body(request) | self._settings.extra_body
        if self._settings.verbose:
            self._emit(Live("wire", f"> {json.dumps(body, ensure_ascii=False, default=str)}"))
        encoded = json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=str).encode(errors="replace")
        async with contextlib.aclosing(
            wire.transport.stream(wire.path, encoded, self._settings.stall_timeout)
        ) as chunks:
            async for chunk in chunks:
                if self._settings.verbose:
                    self._emit(Live("wire", f"< {json.dumps(chunk, ensure_ascii=False)}"))
                yield chunk

    async def _receive(self, wire: Wire, request: Request, listener: Listener) -> Reply:
        reply, size, deadline = Reply(), 0, None
        clock = asyncio.get_running_loop().time
        async with (
            contextlib.aclosing(self._chunks(wire, request)) as chunks,
            contextlib.aclosing(wire.read(chunks, reply)) as pieces,
        ):
            async for piece in pieces:
                if piece.kind == "text":
                    listener.feed(piece.text)
                else:
                    self._emit(Live(piece.kind, piece.text))
                size += len(piece.text)
                dispensable = listener.inventing and self._may_end_early
                deadline = (deadline or clock() + DRAIN_SECONDS) if dispensable else None
                if size > request.most_characters or (deadline and clock() > deadline):
                    reply.finish = "stop" if dispensable else "length"
                    break
        if not reply.finish:
            raise Failure(None, "The stream ended before the reply was complete.")
        if reply.finish == "filtered":
            raise ModelError("The provider's content filter stopped the reply. Reword the request.")
        if reply.finish != "length" and self._may_end_early is not False:
            self._may_end_early = not listener.had_unopened_reasoning
        if reply.cost is not None:
            self.cost = (self.cost or 0) + reply.cost
        return reply

    @staticmethod
    def _is_down(failure: Failure) -> bool:
        return failure.status is None and "connection attempts failed" in failure.text

    def _said(self, failure: Failure) -> str:
        status = f"HTTP {failure.status}: " if failure.status not in (None, 200) else ""
        return status + Mask([self.endpoint.key], shortest=4)(failure.message)

    async def listing(self) -> str:
        try:
            names = [model["id"] for model in await probe.list_models((self._wire or await self.connect()).transport)]
        except Failure:
            names = []
        if not names:
            return _("The endpoint lists no models.")
        close = nearest(self.endpoint.model, names)
        shown = sorted(names, key=lambda name: name != close)[:30]
        return _("The endpoint lists: {names}", names=", ".join(shown) + (", …" if len(names) > 30 else ""))

    async def explain(self, failure: Failure) -> AgentError:
        """An error that says what went wrong and what to do about it."""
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


def _without_images(message: Message) -> Message:
    if not message.images:
        return message
    return replace(message, text=message.text + "\n[An image is left out: this model takes none.]", images=[])
