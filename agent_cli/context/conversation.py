"""The live history, kept equal to what replaying its log gives."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict, fields

from ..messages import Assistant, Call, Digest, Entry, Note, Observation, User
from .log import Log, Record, read_records

_TYPES: dict[str, type[Entry]] = {kind.__name__.lower(): kind for kind in (User, Assistant, Observation, Note, Digest)}


def _to_record(entry: Entry) -> Record:
    return {"type": type(entry).__name__.lower(), **asdict(entry)}


def _to_entry(record: Record) -> Entry:
    kind = _TYPES[record["type"]]
    entry = kind(**{item.name: record[item.name] for item in fields(kind) if item.name in record})
    if isinstance(entry, Assistant):
        entry.calls = [Call(**call) for call in record.get("calls", [])]
    return entry


class Conversation:
    def __init__(self, log: Log) -> None:
        self.log = log
        self._clear()

    def _clear(self) -> None:
        self.entries: list[Entry] = []
        self.opening = ""  # where the model is; it stays in front of everything
        self.seen: dict[str, str] = {}  # by path, what the model last saw
        self.requests: list[User] = []
        self.turns: list[str] = []  # the journal's names for the requests and the user's own commands
        self.kept = Digest()  # what compaction must not lose

    def open(self, log: Log, resume: bool = False) -> None:
        if resume:
            log.claim()
            next(read_records(log.path), None)  # a newer format is refused before anything is let go
        self.log.close()
        self.log = log
        self._clear()
        for record in read_records(log.path) if resume else ():
            with contextlib.suppress(KeyError, TypeError):
                self._apply(record)

    def _apply(self, record: Record) -> None:
        match record["type"]:
            case "opening":
                self.opening = record["text"]
            case "command":
                self.turns.append(record["id"])
            case "seen":
                self.seen[record["path"]] = record["mark"]
            case "keep" if record["list"] in ("changed", "failed", "reflections"):
                items = getattr(self.kept, record["list"])
                items[:] = [*(item for item in items if item not in record["items"]), *record["items"]][-200:]
            case "compaction" | "rewind":
                self.entries = list(map(_to_entry, record["entries"]))
                if record["type"] == "rewind":
                    del self.requests[record["requests"] :]
                    self.kept, self.seen = Digest(**record["kept"]), record["seen"]
            case name if name in _TYPES:
                self._take(_to_entry(record))

    def _take(self, entry: Entry) -> None:
        self.entries.append(entry)
        if isinstance(entry, User) and entry.turn:
            self.requests.append(User(entry.text, turn=entry.turn))
            self.turns.append(entry.turn)

    def _record(self, record: Record) -> None:
        self.log.append(record)
        self._apply(record)

    def add(self, entry: Entry) -> None:
        self.log.append(_to_record(entry))
        self._take(entry)

    def begin(self, opening: str) -> None:
        self._record({"type": "opening", "text": opening})

    def user_command(self, turn: str) -> None:
        self._record({"type": "command", "id": turn})

    def saw(self, path: str, mark: str) -> None:
        if self.seen.get(path) != mark:
            self._record({"type": "seen", "path": path, "mark": mark})

    def keep(self, name: str, items: list[str]) -> None:
        if items:
            self._record({"type": "keep", "list": name, "items": items})

    def compacted(self, entries: list[Entry]) -> None:
        self._record({"type": "compaction", "entries": list(map(_to_record, entries))})

    def rewind(self, turn: str) -> None:
        """Back to just before a request."""
        earlier = Conversation(self.log)
        for record in read_records(self.log.path):
            if record.get("type") == "user" and record.get("turn") == turn:
                break
            with contextlib.suppress(KeyError, TypeError):
                earlier._apply(record)
        state = {"requests": len(earlier.requests), "kept": asdict(earlier.kept), "seen": earlier.seen}
        self._record({"type": "rewind", "entries": list(map(_to_record, earlier.entries)), **state})

    def whole(self) -> Iterator[Entry]:
        """All that was said, including what compaction removed, but not what was rewound."""
        live, showing = {request.turn for request in self.requests}, True
        for record in read_records(self.log.path) if self.log.path.exists() else ():
            showing = record["turn"] in live if record.get("turn") else showing
            if showing and record.get("type") in _TYPES:
                yield _to_entry(record)
