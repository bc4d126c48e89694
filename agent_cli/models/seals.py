"""Signed reasoning goes back only behind the very messages that it was written after.

A provider refuses it otherwise. So a reply is stored with a seal, a fingerprint of its request,
and whatever changes an earlier message, the tools or the system message breaks the seal, with no
need to know of it.
"""

import hashlib
import json
from dataclasses import replace

from .request import Message, Request


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=vars).encode()).hexdigest()[:20]


def _start(request: Request) -> str:
    return fingerprint([request.system, request.tools])


def _after(seal: str, message: Message) -> str:
    return fingerprint([seal, message])


def seal_of(request: Request) -> str:
    seal = _start(request)
    for message in request.messages:
        seal = _after(seal, message)
    return seal


def without_broken_reasoning(request: Request) -> Request:
    has_seals = any(message.seal for message in request.messages)
    if request.profile.needs_reasoning_back or not has_seals:
        return request
    seal = _start(request)
    messages = []
    for message in request.messages:
        is_broken = message.seal not in ("", seal)
        sent = replace(message, echo={}, seal="") if is_broken else message
        messages.append(sent)
        seal = _after(seal, sent)
    return replace(request, messages=messages)
