"""OpenAI's chat completions, which nearly every endpoint speaks."""

import json
import re
from collections.abc import AsyncGenerator
from typing import Any

from ...config.endpoint import Endpoint
from ...core.events import Usage
from ...history.entries import Call
from ..failures import Failure
from ..request import Message, NativeCall, Piece, Reply, Request
from .transport import Transport

Json = dict[str, Any]
_OPTIONAL_FIELDS = ("stream_options", "prompt_cache_key", "tool_stream", "grammar", "structured_outputs")
_FAILED = ("error", "network_error", "model_context_window_exceeded", "insufficient_system_resource")
_REASONING_FIELDS = ("reasoning_content", "reasoning")


class ChatWire:
    path = "/chat/completions"

    def __init__(self, endpoint: Endpoint) -> None:
        self._provider = provider = endpoint.provider
        self.transport = Transport(endpoint.url, endpoint.key, provider.name == "openai")
        self._cap_field, self._default_cap = provider.cap_field, provider.output_cap
        self._refused: set[str] = set()

    def body(self, request: Request) -> Json:
        profile = request.profile
        body: Json = {"model": profile.endpoint.model, "messages": _messages(request), "stream": True}
        body["stream_options"] = {"include_usage": True}
        if profile.temperature is not None:
            body["temperature"] = profile.temperature
        if cap := profile.output_cap or self._default_cap:
            body[self._cap_field] = cap
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
            if self._provider.name == "zhipu":
                body["tool_stream"] = True
        if request.grammar and profile.engine == "llamacpp":
            body["grammar"] = request.grammar
        elif request.grammar and profile.engine == "vllm":
            body["structured_outputs"] = {"grammar": request.grammar}
        if self._provider.cache_hint == "prompt_cache_key" and request.cache_key:
            body["prompt_cache_key"] = request.cache_key
        return {name: value for name, value in body.items() if name not in self._refused}

    def adapt(self, failure: Failure, request: Request) -> bool:
        text, body = failure.text, self.body(request)
        if "max_completion_tokens" in text and "max_tokens" in body:
            self._cap_field = "max_completion_tokens"
            return True
        # Some providers count the cap against the window.
        about_the_cap = failure.is_overflow or re.search("max.?tokens", text, re.IGNORECASE)
        if about_the_cap and self._default_cap and not request.profile.output_cap:
            self._default_cap = None
            return True
        refused = {name for name in _OPTIONAL_FIELDS if name in body and name in text}
        self._refused |= refused
        return bool(refused)

    async def read(self, chunks: AsyncGenerator[Json, None], reply: Reply) -> AsyncGenerator[Piece, None]:
        deltas, started = _Deltas(reply), False
        async for chunk in chunks:
            try:
                pieces = [piece for piece in deltas.add(chunk) if piece.text]
            except (AttributeError, TypeError, ValueError, KeyError):
                raise Failure(None, "The stream held a chunk of an unknown shape.") from None
            for piece in pieces:
                started = True
                yield piece
        if not (reply.finish or started) and self._provider.name == "lmstudio":
            raise Failure(None, "The stream was empty, as when the context size has been exceeded.")


def _messages(request: Request) -> list[Json]:
    profile = request.profile
    wants_field = profile.needs_reasoning_back or any("reasoning_content" in m.echo for m in request.messages)
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    for message in request.messages:
        messages.append(_message(message))
        if message.role == "assistant" and profile.protocol == "native" and wants_field:
            messages[-1].setdefault("reasoning_content", "")
    if profile.cache_markers:
        for index in {0, len(messages) - 1}:
            content = messages[index]["content"]
            parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
            messages[index]["content"] = [*parts[:-1], parts[-1] | {"cache_control": {"type": "ephemeral"}}]
    return messages


def _message(message: Message) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text or "(empty)"}
    result: Json = {"role": message.role, "content": message.text}
    if message.images:
        pictures = [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
        result["content"] = [{"type": "text", "text": message.text}, *pictures]
    if message.calls:
        result |= {"content": message.text or None, "tool_calls": list(map(_tool_call, message.calls))}
    return result | message.echo


def _tool_call(call: Call) -> Json:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unknown"
    function = {"name": name, "arguments": json.dumps(call.args, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function} | call.echo


class _Deltas:
    """Puts a reply together from deltas, which providers shape in many ways."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._calls: list[tuple[object, NativeCall]] = []  # each with its index
        self._details: dict[tuple[object, object], Json] = {}

    def add(self, chunk: Json) -> list[Piece]:
        reply, choice = self._reply, (chunk.get("choices") or [{}])[0]
        if usage := chunk.get("usage") or choice.get("usage"):
            self._set_usage(usage)
        if (finish := choice.get("finish_reason")) in _FAILED:
            raise Failure(None, f"The reply ended with {finish}.")
        if finish in ("content_filter", "sensitive"):
            reply.finish = "filtered"
        elif finish:
            reply.finish = "length" if finish == "length" else "stop"
        reply.streamed |= "delta" in choice
        delta = choice.get("delta") or choice.get("message") or {}
        for name in (*_REASONING_FIELDS, "encrypted_content"):
            if isinstance(delta.get(name), str):
                reply.echo[name] = reply.echo.get(name, "") + delta[name]
        for fragment in delta.get("reasoning_details") or []:
            self._add_detail(fragment)
            reply.echo["reasoning_details"] = list(self._details.values())
        arguments = "".join(map(self._add_call, delta.get("tool_calls") or []))
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part.get("text") or "" for part in content)
        reasoning = next((delta[name] for name in _REASONING_FIELDS if isinstance(delta.get(name), str)), "")
        return [Piece("reasoning", reasoning), Piece("action", arguments), Piece("text", content)]

    def _set_usage(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details") or {}
        cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
        self._reply.usage = Usage(
            int(usage.get("prompt_tokens") or 0), int(cached or 0), int(usage.get("completion_tokens") or 0)
        )
        self._reply.cost = usage["cost"] if isinstance(usage.get("cost"), int | float) else None

    def _add_detail(self, fragment: Json) -> None:
        detail = self._details.setdefault((fragment.get("type"), fragment.get("index")), {})
        for key, value in fragment.items():
            if key in ("text", "summary"):
                detail[key] = detail.get(key, "") + (value or "")
            elif value or key not in detail:
                detail[key] = value

    def _add_call(self, delta: Json) -> str:
        function, call_id, index = delta.get("function") or {}, delta.get("id") or "", delta.get("index")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
        known = [(i, c) for i, c in self._calls if (c.id == call_id if call_id else index in (None, i))]
        its_index, call = known[-1] if known else (None, None)
        # Without ids, or with one id for all, a whole call after a whole call is the only sign of a new one.
        if call and name and arguments[:1] == "{" and "".join(call.arguments[-1:]).rstrip().endswith("}"):
            call = None
        if call is None or (name and index is not None and its_index not in (None, index)):
            call = NativeCall(call_id)
            self._calls.append((index, call))
            self._reply.calls.append(call)
        call.name = call.name or name
        if arguments:
            call.arguments.append(arguments)
        if delta.get("extra_content"):
            call.echo["extra_content"] = delta["extra_content"]
        return arguments
