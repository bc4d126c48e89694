"""The text that the model has before it now, without what was clipped or compacted away."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from .entries import Assistant, Digest, Entry, Note, Observation, User

NUMBER_SIGN = "→"  # a tab or a bar after a number is common in real data; this is not
LINE_NUMBER = re.compile(rf"^ *(\d{{1,9}}){NUMBER_SIGN}")


def shown_texts(entries: Iterable[Entry]) -> Iterator[str]:
    """What the program has shown to the model."""
    for entry in entries:
        match entry:
            case User():
                yield entry.context
            case Observation():
                yield entry.output
            case Note():
                yield entry.text
            case Digest():
                yield entry.summary


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def lines_in_view(entries: list[Entry]) -> set[str]:
    """Every line of a result, a request or a call, without its number and outer space."""
    texts = list(shown_texts(entries))
    for entry in entries:
        if isinstance(entry, User):
            texts.append(entry.text)
        elif isinstance(entry, Assistant):
            texts += _strings([[call.args, call.positional] for call in entry.calls])
    lines = {line.strip() for text in texts for line in text.split("\n")}
    return lines | {LINE_NUMBER.sub("", line).strip() for line in lines}
