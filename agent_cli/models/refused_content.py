"""The pictures and the reasoning that an endpoint has refused, which are left out from then on."""

from dataclasses import dataclass, field, replace

from .failures import Failure
from .request import Message, Request
from .seals import fingerprint, without_broken_reasoning


@dataclass
class RefusedContent:
    all_pictures: bool = False
    _pictures: set[int] = field(default_factory=set)
    _accepted_pictures: set[int] = field(default_factory=set)
    _reasoning: set[str] = field(default_factory=set)

    def left_out_of(self, request: Request) -> Request:
        messages = [self._cleared(message) for message in request.messages]
        return without_broken_reasoning(replace(request, messages=messages))

    def _cleared(self, message: Message) -> Message:
        if self._reasoning and message.echo and fingerprint(message.echo) in self._reasoning:
            message = replace(message, echo={}, seal="")
        kept = [
            url
            for url in message.images
            if not self.all_pictures and hash(url) not in self._pictures
        ]
        if kept == message.images:
            return message
        reason = "this model takes none" if self.all_pictures else "the endpoint refused it"
        return replace(
            message, text=f"{message.text}\n[An image is left out: {reason}.]", images=kept
        )

    def note_accepted(self, request: Request) -> None:
        self._accepted_pictures |= _pictures_in(request)

    def note_pictures(self, failure: Failure, request: Request) -> bool:
        """Returns whether the failure is about the request's pictures, and blames the new ones."""
        sent = _pictures_in(request)
        if not (sent and failure.about_pictures):
            return False
        self.all_pictures |= failure.about_pictures == "all" and not self._accepted_pictures
        self._pictures |= (sent - self._accepted_pictures) or sent
        return True

    def note_reasoning(self, failure: Failure, request: Request) -> bool:
        """Returns whether the failure is about the request's reasoning."""
        sent = {
            fingerprint(message.echo)
            for message in request.messages
            if message.echo and failure.about_signature
        }
        self._reasoning |= sent
        return bool(sent)


def _pictures_in(request: Request) -> set[int]:
    return {hash(url) for message in request.messages for url in message.images}
