"""Fuzzy completion of /commands and @paths. It runs in a thread, so typing never waits for it."""

import functools
import heapq
import itertools
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

if TYPE_CHECKING:
    from ...workspace import Workspace

MAX_PATHS = 300_000
MAX_OFFERED = 30
FRESH_SECONDS = 15
# A command as far as it has been typed: `/mod`.
_COMMAND = re.compile(r"/([\w:.-]*)")
# A mention that ends at the cursor: `@src/ap` or `@"my fi`.
_MENTION = re.compile(r'(?<![A-Za-z0-9_.+@/-])@("[^"\n]{0,200}|(?:\\ |[^\s"，。；、,]){0,200})\Z')
# What a mention cannot hold as it stands: a space, or a quote at its start.
_NEEDS_QUOTING = re.compile(r"""\s|^['“]""")


def best_matches(typed: str, candidates: Iterable[str]) -> list[str]:
    """The candidates that hold the typed letters in order.

    A match in the name, in one piece, ranks first.
    """
    typed = typed.lower()
    in_order = "".join(f"[^{re.escape(letter)}]*+{re.escape(letter)}" for letter in typed)
    fits = re.compile(in_order, re.IGNORECASE).match

    def rank(candidate: str) -> tuple[bool, bool, bool, int, int]:
        path = candidate.lower().rstrip("/")
        name = path.rpartition("/")[2]
        return (
            not (name.startswith(typed) or path.startswith(typed)),
            typed not in name,
            typed not in path,
            path.count("/"),
            len(path),
        )

    return heapq.nsmallest(MAX_OFFERED, filter(fits, candidates), key=rank)


def _as_typed(path: str) -> str:
    """A path as it is written in a mention. A folder gets no quotes, so that typing can go on."""
    if not _NEEDS_QUOTING.search(path):
        return path
    return path.replace(" ", "\\ ") if path.endswith("/") else f'"{path}"'


class ChatCompleter(Completer):
    def __init__(
        self, open_workspace: Callable[[], "Workspace"], commands: Callable[[], dict[str, str]]
    ) -> None:
        """The workspace is opened at the first `@`, so the prompt does not wait for its engine."""
        self._open_workspace = functools.cache(open_workspace)
        self._commands = commands
        self._paths: list[str] = []
        self._listed_at = -float(FRESH_SECONDS)
        self._listing: threading.Thread | None = None

    def _list(self) -> None:
        from ...workspace import Ignore

        ignore = Ignore(self._open_workspace())
        folders = set[str]()
        found = [] if self._paths else self._paths  # the first listing is used while it grows
        for path in itertools.islice(ignore.walk(), MAX_PATHS):
            if not path.isprintable() or ignore.ignores(path, False):
                continue
            if self._open_workspace().is_secret(path):
                continue
            found.append(path)
            folder = path.rpartition("/")[0]
            while folder and folder not in folders:
                folders.add(folder)
                found.append(folder + "/")
                folder = folder.rpartition("/")[0]
        self._paths = found
        self._listed_at = time.monotonic()
        self._listing = None

    def expire(self) -> None:
        self._listed_at = -float(FRESH_SECONDS)

    def _known_paths(self) -> list[str]:
        listing = self._listing
        if listing is None and time.monotonic() - self._listed_at > FRESH_SECONDS:
            listing = self._listing = threading.Thread(target=self._list, daemon=True)
            listing.start()
        if listing:
            listing.join(0.3)
        return self._paths[:]

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        before = document.text_before_cursor
        command = _COMMAND.fullmatch(before)
        mention = _MENTION.search(before[-250:])
        if command:
            described = self._commands()
            for name in best_matches(command[1], described) if command[1] else described:
                yield Completion(f"/{name}", -len(before), display_meta=described[name])
        elif mention:
            typed = mention[1].removeprefix('"').replace("\\ ", " ")
            typed = typed.replace("\\", "/").removeprefix("./")
            for path in best_matches(typed, self._known_paths()):
                yield Completion(_as_typed(path), -len(mention[1]), display=path)
