"""Finding files and lines.

ripgrep, or a plain byte search, only names the files that may match. The same code then
decides for both, so their results cannot differ.
"""

import itertools
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.encoding import BOMS, decode
from ..core.programs import find_program
from ..core.threads import stop_if_abandoned
from .gate import Workspace
from .ignore import Ignore, repository_root
from .places import status_of
from .prefilter import required_bytes

SECONDS = 20
BLOCK_BYTES = 4 << 20
MAX_SHOWN = 240
_UTF16_BOMS = tuple(mark for mark, codec in BOMS.items() if codec != "utf-8")
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
# Syntax that ripgrep may read in another way, such as `\h`, `[a&&b]`, `[[:alpha:]]` or `a*+`.
_UNPORTABLE_SYNTAX = re.compile(
    r"\\[^wWsSdDb.()\[\]{}*+?|^$\\/t-]|&&|--|~~|\[[^\]]*\[|\{(?!\d)|[*+?}]\+"
)


@dataclass(frozen=True)
class Hit:
    path: str
    number: int = 0  # of the line that matches; 0 where only the file is asked for
    text: str = ""
    around: tuple[tuple[int, str], ...] = ()  # the neighbouring lines, with their numbers


class Finder:
    """Searches below one place, which may be in an added folder.

    Filters get paths that begin at that folder.
    """

    SECONDS_PER_MATCH = 2

    def __init__(self, workspace: Workspace, start: Path, seconds: float = SECONDS) -> None:
        self._workspace = workspace
        self._part = workspace.part(start)
        self.start = "" if start == self._part.root else self._part.relative(start)
        self.deadline = time.monotonic() + seconds
        self._ignore = Ignore(self._part)
        self._root = os.path.join(self._part.root, "")
        self._prefix = "" if self._part is workspace else workspace.relative(self._part.root) + "/"
        self._is_folder = start.is_dir()
        self._met_unreadable = False

    @property
    def met_unreadable(self) -> bool:
        return self._met_unreadable or self._ignore.met_unreadable

    def names(self, fits: Callable[[str], Any], parts: list[str]) -> Iterator[Hit]:
        """The paths that fit. If there are `parts`, every name that fits holds one of them."""
        narrowing = [f"--type-add=wanted:*{part}*" for part in parts]
        listed = self._ripgrep(["--files", *narrowing, "--type=wanted"] if parts else ["--files"])
        if listed is None:
            fitting: Iterable[str] = (path for path in self._walk() if self._in_time(fits(path)))
        else:
            fitting = _in_order([path for path in listed if self._in_time(fits(path))])
        for path in fitting:
            if self._is_reached(path):
                yield Hit(self._prefix + path)

    def lines(
        self,
        pattern: Any,
        wanted: Callable[[str], Any] | None,
        context: int = 0,
        first_only: bool = False,
    ) -> Iterator[Hit]:
        """The lines that match, or the first of each file."""
        required, folded = required_bytes(pattern.pattern)
        if required:
            flags = "(?i-u)" if folded else "(?-u)"
            options = ["-e", flags + "|".join(map(_escaped, required))]
        else:
            # ripgrep reads neither legacy encodings nor every regex as we do, so all that is not
            # ASCII is looked at.
            options = ["--crlf", "-e", pattern.pattern, "-e", r"(?-u:[\x80-\xff])"]
        listed = None
        if required or _portable(pattern.pattern):
            listed = self._ripgrep(["--files-with-matches", *options])
        for path in self._walk() if listed is None else _in_order(listed):
            if wanted and not wanted(path):
                continue
            hits = (
                hit
                for text, number in self._blocks(path, required, folded)
                for hit in self._matches(self._prefix + path, text, number, pattern, context)
            )
            try:
                yield from itertools.islice(hits, 1 if first_only else None)
            except TimeoutError:  # which is an OSError too
                raise
            except OSError:
                self._met_unreadable = True

    def _in_time(self, value: Any) -> Any:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        return value

    def _walk(self) -> Iterator[str]:
        if self._is_folder:
            return self._ignore.walk(self.start)
        return iter([self.start] if os.path.isfile(self._root + self.start) else [])

    def _is_reached(self, path: str) -> bool:
        if path == self.start:
            return not self._part.withheld(path)
        return self._ignore.reaches(path, self.start)

    def _ripgrep(self, options: list[str]) -> list[str] | None:
        """The paths that ripgrep lists. None where it is not there, or cannot do this search."""
        root = self._part.root
        if not self._is_folder:
            return None
        program = find_program("rg", self._workspace.root)
        if not program:
            return None
        command = [
            program,
            "--no-config",
            "--null",
            "--hidden",
            "--no-ignore-dot",
            "--no-messages",
            "--glob=!.git",
        ]
        if repository_root(root) is None:
            command += "--no-require-git", "--no-ignore-parent", "--no-ignore-global"
        try:
            command += *options, "--", "./" + self.start
            seconds = self.deadline - time.monotonic()
            done = subprocess.run(
                command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        except (OSError, ValueError):
            return None
        if done.returncode not in (0, 1) and not done.stdout:
            return None
        self._met_unreadable |= done.returncode == 2
        listing = os.fsdecode(b"\0" + done.stdout).replace(os.sep, "/")
        return listing.replace("\0./", "\0").split("\0")[1:-1]

    def _blocks(self, path: str, required: list[bytes], folded: bool) -> Iterator[tuple[str, int]]:
        """The stretches of a file's text that may match, each with the number of its first line."""
        handle = os.open(self._root + path, _READ)
        try:
            block = os.read(handle, 1 << 16)
            number = 1
            bom = b""
            if block.startswith(_UTF16_BOMS):
                bom = block[:2]
            elif b"\0" in block:
                return
            while block:
                if len(block) >= 1 << 16:
                    stop_if_abandoned()
                    block += os.read(handle, BLOCK_BYTES)
                rest = b""
                if len(block) > BLOCK_BYTES and not bom:
                    cut = block.rfind(b"\n") + 1
                    if cut:
                        block, rest = block[:cut], block[cut:]
                haystack = block.lower() if folded else block
                may_match = bom or not required or any(part in haystack for part in required)
                if self._in_time(may_match):
                    if self._workspace.is_secret(self._prefix + path) or not self._is_reached(path):
                        return
                    # It was opened by name, which is quicker, and a link may have taken that name
                    # since the walk.
                    if not os.path.samestat(os.fstat(handle), status_of(self._root + path)):
                        return
                    file = decode(block if block.startswith(bom) else bom + block)
                    if file.binary:
                        return
                    yield file.text, number
                if len(block) + len(rest) <= BLOCK_BYTES:
                    return
                number += block.count(b"\n")
                block = rest + os.read(handle, 1 << 16)
        finally:
            os.close(handle)

    def _matches(
        self, path: str, text: str, number: int, pattern: Any, context: int
    ) -> Iterator[Hit]:
        text = text.replace("\r\n", "\n")
        position = 0
        while position < len(text):
            match = pattern.search(text, position, timeout=self.SECONDS_PER_MATCH, concurrent=True)
            if not match:
                return
            begin = text.rfind("\n", 0, match.start()) + 1
            end = _end_of_line(text, match.start())
            number += text.count("\n", position, begin)
            # A match that runs on into the next line does not count; the line may hold another.
            if begin < len(text) and (
                match.end() <= end
                or pattern.search(text[begin:end], timeout=self.SECONDS_PER_MATCH)
            ):
                line = _excerpt(text, begin, end, match.start())
                around = _around(text, begin, end, number, context)
                yield self._in_time(Hit(path, number, line, around))
            position = end + 1
            number += 1


def _end_of_line(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _excerpt(text: str, begin: int, end: int, centre: int) -> str:
    """The line from `begin` to `end`, or if it is too long, its part around `centre`."""
    first = max(begin, min(centre - MAX_SHOWN // 2, end - MAX_SHOWN))
    before = "…" if first > begin else ""
    after = "…" if first + MAX_SHOWN < end else ""
    return before + text[first : min(end, first + MAX_SHOWN)] + after


def _around(
    text: str, begin: int, end: int, number: int, context: int
) -> tuple[tuple[int, str], ...]:
    """The lines before and after the one from `begin` to `end`, each with its number."""
    lines = []
    for distance in range(1, context + 1):
        if begin > 0:
            last = begin - 1
            begin = text.rfind("\n", 0, last) + 1
            lines.append((number - distance, _excerpt(text, begin, last, centre=begin)))
        if end + 1 < len(text):
            first = end + 1
            end = _end_of_line(text, first)
            lines.append((number + distance, _excerpt(text, first, end, centre=first)))
    return tuple(lines)


def _in_order(paths: list[str]) -> list[str]:
    return sorted(paths, key=lambda path: path.replace("/", "\0"))


def _escaped(part: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in part)


def _portable(pattern: str) -> bool:
    """Whether both regex engines read the pattern alike."""
    return pattern.isascii() and not _UNPORTABLE_SYNTAX.search(pattern)
