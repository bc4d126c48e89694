"""Globs as ripgrep reads them."""

import os
import re
from collections.abc import Callable

from ..core.errors import ToolError

MAX_LENGTH = 1000
_BACKSLASH_SEPARATES = os.sep == "\\"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"\\.|\[[!^]?\]?[^\]]*\]|(?<![^/{,])\*\*(?:/|(?=$|[,}]))|.", re.DOTALL)


def glob_matcher(glob: str, start: str = "") -> Callable[[str], bool]:
    """Says whether a path fits. A glob with a slash begins at the root or at `start`; one without is a file's name."""
    import regex

    body = glob.replace("\\", "/") if _BACKSLASH_SEPARATES else glob
    leaves_out, body = body.startswith("!"), body.removeprefix("!")
    if "/" not in body.rstrip("/"):
        front = "(?:.*/)?"
    else:
        front = f"(?:{re.escape(start)}/)?" if start and not body.startswith("/") else ""
    # Leaving out a folder leaves out all that is in it.
    back = "/.*" if body.endswith("/") else "(?:/.*)?" if leaves_out else ""
    try:
        if len(glob) > MAX_LENGTH:
            raise regex.error("it is too long")
        pattern = regex.compile(front + _translated(body.removeprefix("./").strip("/")) + back, regex.DOTALL)
    except (regex.error, RecursionError):
        raise ToolError("The glob {glob} is not valid. Check its brackets and braces.", glob=glob[:100]) from None
    return lambda path: bool(pattern.fullmatch(path, timeout=2)) != leaves_out


def _translated(glob: str) -> str:
    parts, depth = [], 0
    for token in _TOKEN.findall(glob):
        if token == "{" or (depth and token in ",}"):
            depth += (token == "{") - (token == "}")
            parts.append({"{": "(?:", ",": "|", "}": ")"}[token])
        elif token in _WILDCARDS:
            parts.append(_WILDCARDS[token])
        elif token.startswith("[") and len(token) > 2:
            negated = token[1] in "!^"
            members = re.sub(r"([\\\[\]^&|~])", r"\\\1", token[2:-1] if negated else token[1:-1])
            parts.append(f"[^/{members}]" if negated else f"[{members}]")
        else:
            parts.append(re.escape(token[-1]))
    return "".join(parts)
