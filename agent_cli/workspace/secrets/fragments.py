"""Recognising a secret that was cut short or written another way."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

from .looks import SHORTEST_RANDOM, is_plain

SHORTEST = 8  # characters in a row; fewer would turn up by chance
SHORTEST_ENCODED = 12
# From this length on, a value is known by longer pieces and fewer, as there may be thousands.
_LINE_OF_A_KEY = 60
# Enough characters without a space to hold a piece, such as `token=abc123`.
_RUN = re.compile(rf"\S{{{SHORTEST},}}")


class Fragments:
    def __init__(self, values: Iterable[str]) -> None:
        self._pieces: dict[int, set[str]] = {SHORTEST: set(), SHORTEST_ENCODED: set()}
        values = [value for value in values if len(value) >= SHORTEST]
        are_many = sum(len(value) >= _LINE_OF_A_KEY for value in values) > 200
        for value in values:
            if are_many and len(value) >= _LINE_OF_A_KEY:
                self._add(value, SHORTEST_ENCODED, step=4)
                continue
            for spelling in spellings(value) | {value[::-1], value.upper(), value.lower()}:
                self._add(spelling, SHORTEST)
            for encoded in _encodings(value.encode(errors="replace")):
                self._add(encoded, SHORTEST_ENCODED)

    def _add(self, text: str, size: int, step: int = 1) -> None:
        starts = [*range(0, len(text) - size + 1, step), max(0, len(text) - size)]
        self._pieces[size].update(text[start : start + size] for start in starts)

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        """Where the text holds pieces of the values.

        A short piece that reads as words, such as the "secret-key" of a placeholder, is left alone.
        """
        if not any(self._pieces.values()):
            return
        known: dict[str, list[tuple[int, int]]] = {}
        for run in _RUN.finditer(text):
            if run[0] not in known:
                known[run[0]] = self._stretches(run[0])
            for start, end in known[run[0]]:
                yield run.start() + start, run.start() + end

    def _stretches(self, run: str) -> list[tuple[int, int]]:
        hits = []
        for size, pieces in self._pieces.items():
            starts = range(len(run) - size + 1)
            hits += [(at, at + size) for at in starts if run[at : at + size] in pieces]
        return [(start, end) for start, end in joined(hits) if _says_something(run[start:end])]


def _says_something(piece: str) -> bool:
    return len(set(piece)) > 3 and (len(piece) >= SHORTEST_RANDOM or not is_plain(piece))


def joined(stretches: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """In order, with those that overlap made one."""
    result: list[tuple[int, int]] = []
    for start, end in sorted(stretches):
        if result and start < result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def spellings(value: str) -> set[str]:
    """A value as it stands in a URL or a quoted string, and as a program reads it from one."""
    plain = {value, unquote(value)}
    quoted = {quote(one, safe, errors="replace") for one in plain for safe in ("", "/", "!*'()")}
    quoted |= {quote_plus(one, errors="replace") for one in plain}
    escaped = {json.dumps(one)[1:-1] for one in plain}
    without_backslashes = re.sub(r"\\(.)", r"\1", value)
    escaped.add(without_backslashes)
    return plain | quoted | escaped


def _encodings(raw: bytes) -> Iterator[str]:
    yield from (raw.hex(), raw.hex().upper())
    # Base64 takes three bytes at a time, and the value may start at any of them.
    for skipped in range(3):
        rest = raw[skipped:]
        whole_groups = rest[: len(rest) - len(rest) % 3]
        yield base64.b64encode(whole_groups).decode()
        yield base64.urlsafe_b64encode(whole_groups).decode()
