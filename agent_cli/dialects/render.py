"""The one function that turns history into messages, in an order that strict providers accept."""

from collections.abc import Iterable
from dataclasses import replace

from ..conversation.entries import Assistant, Call, Digest, Entry, Note, Observation, User
from ..models import Message, Profile
from .formats import Format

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
    def __init__(self, profile: Profile) -> None:
        self.all: list[Message] = []
        self._format = Format(profile.protocol)
        self._sender = profile.identity
        self._keeps_reasoning = profile.keeps_reasoning
        self._open: dict[str, Call] = {}
        self._as_tool_calls = False
        self._images: list[str] = []

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Observation):
            if self._open.pop(entry.call_id, None):
                self._result(entry.call_id, entry.output, entry.images, entry.ok)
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
            self._result(call_id, NO_RESULT, [], ok=False)
        self._open = {}
        if self._images:  # a tool message cannot carry a picture
            images = self._images
            self._images = []
            self._user("The picture:", images)

    def _result(self, call_id: str, output: str, images: list[str], ok: bool) -> None:
        if self._as_tool_calls:
            self.all.append(Message("tool", output, call_id=call_id, ok=ok))
            self._images += images
        else:
            self._user(f"<observation>{output}</observation>", images)

    def _user(self, text: str, images: Iterable[str] = ()) -> None:
        if self.all and self.all[-1].role == "user":
            self.all[-1].text += f"\n\n{text}"
            self.all[-1].images += images
        else:
            self.all.append(Message("user", text, list(images)))

    def _assistant(self, entry: Assistant) -> None:
        own = entry.sender == self._sender
        self._open = {call.id: call for call in entry.calls}
        self._as_tool_calls = self._format.native and entry.native and bool(entry.calls)
        message = Message("assistant", entry.text)
        if own and self._keeps_reasoning:
            message.echo = entry.echo
            message.seal = entry.seal
        if self._as_tool_calls:
            message.calls = [call if own else replace(call, echo={}) for call in entry.calls]
        elif entry.native:
            parts = [entry.text, *map(self._format.call, entry.calls)]
            message.text = "\n".join(filter(None, parts))
        elif not entry.text:
            message.text = self._format.answer(entry.answer) if entry.answer else "(empty reply)"
        if not self.all or self.all[-1].role == "assistant":
            self._user("Go on.")
        self.all.append(message)


def to_messages(entries: list[Entry], profile: Profile) -> list[Message]:
    messages = _Messages(profile)
    for entry in entries:
        messages.add(entry)
    messages.close_calls()
    return messages.all
