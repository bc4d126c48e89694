"""One reply, put together from a stream of deltas that providers shape in many ways."""

import json
from dataclasses import dataclass, field
from typing import Any

from ..events import Usage

REASONING_FIELDS = ("reasoning_content", "reasoning")
_ECHOED_TEXT = (*REASONING_FIELDS, "encrypted_content")


@dataclass
class NativeCall:
    id: str
    index: object
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    echo: dict[str, Any] = field(default_factory=dict)


@dataclass
class Reply:
    finish: str = ""
    calls: list[NativeCall] = field(default_factory=list)
    usage: Usage | None = None
    cost: float | None = None
    started: bool = False
    streamed: bool = False
    _texts: dict[str, list[str]] = field(default_factory=dict)
    _details: dict[tuple[object, object], dict[str, Any]] = field(default_factory=dict)

    def add(self, chunk: dict[str, Any]) -> tuple[str, str, str]:
        """Takes one chunk, and returns its new content, reasoning and call arguments."""
        choice = (chunk.get("choices") or [{}])[0]
        if usage := chunk.get("usage") or choice.get("usage"):
            self._set_usage(usage)
        self.finish = choice.get("finish_reason") or self.finish
        self.streamed = self.streamed or "delta" in choice
        delta = choice.get("delta") or choice.get("message") or {}
        for name in _ECHOED_TEXT:
            if isinstance(delta.get(name), str):
                self._texts.setdefault(name, []).append(delta[name])
        for fragment in delta.get("reasoning_details") or []:
            self._add_detail(fragment)
        arguments = "".join(map(self._add_call, delta.get("tool_calls") or []))
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part.get("text") or "" for part in content)
        reasoning = next((delta[name] for name in REASONING_FIELDS if isinstance(delta.get(name), str)), "")
        self.started = self.started or bool(content or reasoning or self.calls)
        return content, reasoning, arguments

    @property
    def echo(self) -> dict[str, Any]:
        """The reasoning, under the names that it came with."""
        texts: dict[str, Any] = {name: "".join(parts) for name, parts in self._texts.items()}
        return texts | ({"reasoning_details": list(self._details.values())} if self._details else {})

    def _set_usage(self, usage: dict[str, Any]) -> None:
        details = usage.get("prompt_tokens_details") or {}
        cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
        self.usage = Usage(
            int(usage.get("prompt_tokens") or 0), int(cached or 0), int(usage.get("completion_tokens") or 0)
        )
        self.cost = usage["cost"] if isinstance(usage.get("cost"), int | float) else None

    def _add_detail(self, fragment: dict[str, Any]) -> None:
        detail = self._details.setdefault((fragment.get("type"), fragment.get("index")), {})
        for key, value in fragment.items():
            if key in ("text", "summary"):
                detail[key] = detail.get(key, "") + (value or "")
            elif value or key not in detail:
                detail[key] = value

    def _add_call(self, delta: dict[str, Any]) -> str:
        function, call_id, index = delta.get("function") or {}, delta.get("id") or "", delta.get("index")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
        known = [c for c in self.calls if (c.id == call_id if call_id else index is None or c.index == index)]
        call = known[-1] if known else None
        # Without ids, or with one id for all, a whole call after a whole call is the only sign of a new one.
        if call and name and arguments[:1] == "{" and "".join(call.arguments[-1:]).rstrip().endswith("}"):
            call = None
        if call is None or (name and index is not None and call.index not in (None, index)):
            call = NativeCall(call_id, index)
            self.calls.append(call)
        call.name = call.name or name
        if arguments:
            call.arguments.append(arguments)
        if delta.get("extra_content"):
            call.echo["extra_content"] = delta["extra_content"]
        return arguments
