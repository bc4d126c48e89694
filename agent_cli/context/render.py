"""The one function that turns history into messages, always in an order that a strict provider accepts."""

import json
import re
from collections.abc import Iterable
from typing import Any

from ..messages import Assistant, Call, Digest, Entry, Note, Observation, User
from ..protocol.formats import Format

Message = dict[str, Any]
NO_RESULT = "Error: the call was interrupted. It may or may not have taken effect."


def digest_text(digest: Digest) -> str:
    sections = {
        "The user's earlier messages, word for word": "\n---\n".join(digest.requests),
        "The work so far": digest.summary,
        "Files changed": ", ".join(digest.changed),
        "Attempts that failed": "\n".join(digest.failed),
        "Your reflections": "\n".join(digest.reflections),
    }
    body = "".join(f"{title}:\n{text}\n\n" for title, text in sections.items() if text)
    return f"[Earlier steps were removed to save room.]\n{body}[The current request follows.]"


class _Messages:
    def __init__(self, format: Format, sender: str, reasoning_required: bool) -> None:
        self.all: list[Message] = []
        self._format, self._sender, self._reasoning_required = format, sender, reasoning_required
        self._open: dict[str, Call] = {}
        self._as_tool_calls = False
        self._images: list[str] = []

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Observation):
            if self._open.pop(entry.call_id, None):
                self._result(entry.call_id, entry.output, entry.images)
            return
        self.close_calls()
        if isinstance(entry, Assistant):
            self._assistant(entry)
        elif isinstance(entry, User):
            self._user("\n\n".join(filter(None, (entry.context, entry.text))), entry.images)
        else:
            self._user(entry.text if isinstance(entry, Note) else digest_text(entry))

    def close_calls(self) -> None:
        for call_id in self._open:
            self._result(call_id, NO_RESULT, [])
        self._open = {}
        if self._images:  # a tool message cannot carry a picture
            images, self._images = self._images, []
            self._user("The picture:", images)

    def _result(self, call_id: str, output: str, images: list[str]) -> None:
        if self._as_tool_calls:
            self.all.append({"role": "tool", "tool_call_id": call_id, "content": output or "(empty)"})
            self._images += images
        else:
            self._user(f"<observation>{output}</observation>", images)

    def _user(self, text: str, images: Iterable[str] = ()) -> None:
        pictures = [{"type": "image_url", "image_url": {"url": url}} for url in images]
        if self.all[-1]["role"] == "user":
            earlier = self.all.pop()["content"]
            if isinstance(earlier, list):
                earlier, pictures = earlier[0]["text"], earlier[1:] + pictures
            text = f"{earlier}\n\n{text}"
        self.all.append({"role": "user", "content": [{"type": "text", "text": text}, *pictures] if pictures else text})

    def _assistant(self, entry: Assistant) -> None:
        own = entry.sender == self._sender
        self._open = {call.id: call for call in entry.calls}
        self._as_tool_calls = self._format.native and entry.native and bool(entry.calls)
        message: Message = {"role": "assistant", "content": entry.text}
        if self._as_tool_calls:
            message["content"] = entry.text or None
            message["tool_calls"] = [_tool_call(call) | (call.echo if own else {}) for call in entry.calls]
        elif entry.native:
            message["content"] = "\n".join(filter(None, [entry.text, *map(self._format.call, entry.calls)]))
        elif not entry.text:
            message["content"] = self._format.answer(entry.answer) if entry.answer else "(empty reply)"
        if self._format.native:
            message |= {"reasoning_content": ""} if self._reasoning_required else {}
            message |= entry.echo if own else {}
        if self.all[-1]["role"] in ("assistant", "system"):
            self._user("Go on.")
        self.all.append(message)


def _tool_call(call: Call) -> Message:
    name, arguments = (
        re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unknown",
        json.dumps(call.args, ensure_ascii=False),
    )
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}


def to_messages(system: str, entries: list[Entry], format: Format, sender: str, provider: str) -> list[Message]:
    required = provider in ("deepseek", "moonshot") or any(
        isinstance(entry, Assistant) and entry.sender == sender and "reasoning_content" in entry.echo
        for entry in entries
    )
    messages = _Messages(format, sender, required)
    messages.all.append({"role": "system", "content": system})
    for entry in entries:
        messages.add(entry)
    messages.close_calls()
    return messages.all
