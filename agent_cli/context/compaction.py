"""Making history fit. Each stage is used only if the one before was not enough."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ..core.text import clip, one_line, take, tokens
from ..dialects.render import digest_text
from ..history.entries import Assistant, Digest, Entry, Note, Observation, User

IMAGE_TOKENS = 1000
SHRUNK_TOKENS = 60
Summarise = Callable[[str], Awaitable[str]]


def cost(entries: list[Entry]) -> int:
    total = 0
    for entry in entries:
        match entry:
            case User():
                total += tokens(entry.text) + tokens(entry.context) + IMAGE_TOKENS * len(entry.images)
            case Observation():
                total += tokens(entry.output) + 6 + IMAGE_TOKENS * len(entry.images)
            case Assistant():
                total += tokens(entry.text or entry.answer or "") + entry.echo_tokens
                if entry.native:
                    total += tokens(json.dumps([[c.name, c.args] for c in entry.calls], ensure_ascii=False))
            case Note():
                total += tokens(entry.text)
            case Digest():
                total += tokens(digest_text(entry))
    return total + 4 * len(entries)


def _shrunk(entry: Entry, size: int = SHRUNK_TOKENS) -> Entry:
    if isinstance(entry, Observation):
        return replace(entry, output=clip(entry.output, size, " to save room"), images=[])
    if isinstance(entry, User):
        return replace(entry, context=clip(entry.context, size, " to save room"), images=[])
    return entry


def _last_steps(entries: list[Entry], room: int) -> int:
    """Where the latest steps that fit the room begin; there is always one."""
    starts = [
        index
        for index, entry in enumerate(entries)
        if isinstance(entry, Assistant) or (isinstance(entry, User) and entry.turn)
    ]
    first = starts.pop() if starts else 0
    used = cost(entries[first:])
    while starts and (used := used + cost(entries[starts[-1] : first])) <= room:
        first = starts.pop()
    return first


def _transcript(entries: list[Entry], room: int) -> str:
    lines = []
    for entry in entries:
        match entry:
            case User():
                lines.append(("User", entry.text))
            case Assistant():
                lines.append(("You", entry.text + "".join(f"{c.name} {c.args}" for c in entry.calls if entry.native)))
            case Observation():
                lines.append(("Result", entry.output))
            case Digest() if entry.summary:
                lines.append(("Earlier", entry.summary))
    share = max(30, room // max(1, len(lines)))
    return clip(
        "\n".join(f"{who}: {clip(text, room // 4 if who == 'Earlier' else share)}" for who, text in lines), room
    )


def _latest(items: list[str], room: int) -> list[str]:
    return take(reversed(items), room)[0][::-1]


async def compact(
    entries: list[Entry], room: int, kept: Digest, summarise: Summarise | None, fully: bool
) -> list[Entry]:
    """Shortens history to half the room, so that the next compaction is far off and caches work meanwhile."""
    cut = _last_steps(entries, 0 if fully else room // 5)
    current = max((i for i, entry in enumerate(entries) if isinstance(entry, User) and entry.turn), default=0)
    shrunk = [entry if index >= cut or index == current else _shrunk(entry) for index, entry in enumerate(entries)]
    if cost(shrunk) <= room // 2 and not fully:
        return shrunk

    old, earlier = entries[:cut], next((entry for entry in entries[:1] if isinstance(entry, Digest)), Digest())
    digest = Digest(
        requests=[*earlier.requests, *(entry.text for entry in old[:current] if isinstance(entry, User))],
        summary=earlier.summary,
        changed=_latest(kept.changed, room // 12),
        failed=_latest(kept.failed, room // 12),
        reflections=_latest(kept.reflections, room // 12),
    )
    if any(isinstance(entry, Assistant) for entry in old):
        summary = await summarise(_transcript(old, room * 2 // 3)) if summarise else ""
        calls = [
            one_line(f"{c.name} {' '.join(map(str, [*c.positional, *c.args.values()]))}", 60)
            for e in old
            if isinstance(e, Assistant)
            for c in e.calls
        ]
        plain_record = [earlier.summary, "Calls made: " + "; ".join(calls)]
        digest.summary = clip(summary or "\n".join(filter(None, plain_record)), max(room // 6, 50))
    result: list[Entry] = [digest, *(entry for entry in old[current:] if isinstance(entry, User)), *entries[cut:]]

    size = room // 2
    while cost(result) > room * 9 // 10 and size > SHRUNK_TOKENS:  # the latest step is itself too large
        result, size = [_shrunk(entry, size) for entry in result], size // 2
    if cost(result) > room:
        result = [entry for entry in result if isinstance(entry, Digest | User)]
    while cost(result) > room * 9 // 10 and digest.requests:  # last of all, the user's own earlier words
        longest = max(digest.requests, key=len)
        digest.requests.remove(longest if tokens(longest) > room // 3 else digest.requests[0])
    return result
