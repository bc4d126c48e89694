"""Searching by name and by content."""

import fnmatch
import glob
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..core.errors import ToolError
from ..core.i18n import _
from ..core.outcome import Outcome
from ..core.text import take
from ..workspace.finder import Finder
from ..workspace.prefilter import required_bytes
from .reading import missing
from .scope import Scope

MAX_RESULTS = 200
MAX_PATTERN = 1000
NO_LINE = "No line matches."


def _compile(pattern: str) -> Any:
    import regex

    if len(pattern) > MAX_PATTERN or re.search(r"\{\d*,?\d{5}|(\{\d+,?\d*\}\)+){2}\{", pattern):
        raise ValueError("it is too large")  # the engine unrolls counted repeats before any time limit applies
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise ValueError(error) from None


def _glob(pattern: str, start: str) -> Callable[[str], Any]:
    """A matcher for a glob. Without a slash it is matched against the name; `{a,b}` is either."""
    options = [pattern.removeprefix("./")]
    if braces := re.search(r"\{([^{}]*,[^{}]*)\}", options[0]):
        options = [options[0].replace(braces[0], choice) for choice in braces[1].split(",")]
    options += [option.replace("**/", "") for option in options if "**/" in option]
    options += [f"{glob.escape(start)}/{option}" for option in options if start and "/" in pattern]
    match = re.compile("|".join(map(fnmatch.translate, options))).match
    return match if "/" in pattern else lambda path: match(path.rpartition("/")[2])


def _name_parts(pattern: str, is_regex: bool) -> list[str]:
    """Plain text that a fitting name must hold: one for the glob, and the regex's own. Empty if that is not known."""
    as_glob = max(re.findall(r"[\w.-]+", pattern), key=len, default="") if not re.search(r"[/\[{]", pattern) else ""
    required, folded = required_bytes(pattern) if is_regex else ([], False)
    parts = [as_glob, *(part.decode("latin-1") for part in required)]
    known = not folded and (required or not is_regex) and all(re.fullmatch(r"[\w.-]+", p, re.ASCII) for p in parts)
    return parts if known else []


def search_file(scope: Scope, pattern: str, path: str = ".", *, start: int = 1) -> Outcome:
    """Find files by name: a glob or a regex."""
    finder = _finder(scope, path, "list")
    fits_glob = _glob(pattern, finder.start)
    try:
        search = _compile(pattern).search
    except ValueError:
        search = None

    def fits(relative: str) -> bool:
        if fits_glob(relative):
            return True
        subject = relative if "/" in pattern else relative.rpartition("/")[2]
        return bool(search and search(subject, timeout=finder.SECONDS_PER_MATCH))

    return _report(scope, finder.names(fits, _name_parts(pattern, search is not None)), start, "No file name fits.")


def search_text(scope: Scope, pattern: str, path: str = ".", glob: str | None = None, *, start: int = 1) -> Outcome:
    """Find lines that match a regex."""
    try:
        compiled = _compile(pattern)
    except ValueError as error:
        if pattern.startswith("*"):
            raise ToolError('To find files by name, use SEARCH_FILE(pattern="{glob}").', glob=pattern) from None
        raise ToolError(
            "The regex is not valid: {reason}. Put \\ before ( [ * + ? to find them as text.", reason=error
        ) from None
    finder = _finder(scope, path, "read")
    lines = finder.lines(compiled, _glob(glob, finder.start) if glob else None)
    return _report(scope, lines, start, NO_LINE)


def _finder(scope: Scope, path: str, use: Any) -> Finder:
    real = scope.workspace.resolve(path or ".", use)
    if not real.exists():
        raise missing(scope.workspace, real)
    return Finder(scope.workspace, real)


def _report(scope: Scope, results: Iterator[str], start: int, nothing: str) -> Outcome:
    found: list[str] = []
    start, late = max(start, 1), False
    try:
        for result in itertools.islice(results, start - 1, start + MAX_RESULTS):
            found.append(result)
    except TimeoutError:
        late = True
    if late and not found:
        raise ToolError("The search took too long. Simplify the pattern, or narrow the path.")
    shown, more = take(found[:MAX_RESULTS], scope.room * 4 // 5)
    count = len(shown)
    if more or len(found) > MAX_RESULTS:
        shown.append(f"[There are more. Narrow the search, or use start={start + count}.]")
    elif late:
        shown.append("[The search took too long and is not complete. Narrow it.]")
    return Outcome("\n".join(shown) or nothing, summary=_("found: {count}", count=count))
