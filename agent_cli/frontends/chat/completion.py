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

MAX_PATHS, MAX_OFFERED = 300_000, 30
FRESH_SECONDS = 15
_COMMAND = re.compile(r"/([\w:.-]*)")
_MENTION = re.compile(r'(?<![A-Za-z0-9_.+@/-])@("[^"\n]{0,200}|(?:\\ |[^\s"，。；、,]){0,200})\Z')


def best_matches(typed: str, candidates: Iterable[str]) -> list[str]:
    """Those that hold the typed letters in order. A match in the name, in one piece, ranks first."""
    typed = typed.lower()
    fits = re.compile(
        "".join(f"[^{re.escape(letter)}]*+{re.escape(letter)}" for letter in typed), re.IGNORECASE
    ).match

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

    return heapq.nsmallest(
        MAX_OFFERED, (candidate for candidate in candidates if fits(candidate)), key=rank
    )


class ChatCompleter(Completer):
    def __init__(
        self, open_workspace: Callable[[], "Workspace"], commands: Callable[[], dict[str, str]]
    ) -> None:
        """The workspace is opened at the first `@`, so that the prompt does not wait for its engine."""
        self._open_workspace = functools.cache(open_workspace)
        self._commands = commands
        self._paths: list[str] = []
        self._listed_at = -float(FRESH_SECONDS)
        self._listing: threading.Thread | None = None

    def _list(self) -> None:
        from ...workspace import Ignore

        ignore, folders = Ignore(self._open_workspace()), set[str]()
        found = [] if self._paths else self._paths  # the first listing is used while it grows
        for path in itertools.islice(ignore.walk(), MAX_PATHS):
            if (
                path.isprintable()
                and not ignore.ignores(path, False)
                and not self._open_workspace().is_secret(path)
            ):
                found.append(path)
                while (path := path.rpartition("/")[0]) and path not in folders:
                    folders.add(path)
                    found.append(path + "/")
        self._paths, self._listed_at, self._listing = found, time.monotonic(), None

    def expire(self) -> None:
        self._listed_at = -float(FRESH_SECONDS)

    def _known_paths(self) -> list[str]:
        if (
            listing := self._listing
        ) is None and time.monotonic() - self._listed_at > FRESH_SECONDS:
            listing = self._listing = threading.Thread(target=self._list, daemon=True)
            listing.start()
        if listing:
            listing.join(0.3)
        return self._paths[:]

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        before = document.text_before_cursor
        if command := _COMMAND.fullmatch(before):
            described = self._commands()
            for name in best_matches(command[1], described) if command[1] else described:
                yield Completion(f"/{name}", -len(before), display_meta=described[name])
        elif mention := _MENTION.search(before[-250:]):
            typed = (
                mention[1]
                .removeprefix('"')
                .replace("\\ ", " ")
                .replace("\\", "/")
                .removeprefix("./")
            )
            for path in best_matches(typed, self._known_paths()):
                written = path
                if re.search(r"""\s|^['“]""", path):
                    written = (
                        path.replace(" ", "\\ ") if path.endswith("/") else f'"{path}"'
                    )  # one can go on in a folder
                yield Completion(written, -len(mention[1]), display=path)
