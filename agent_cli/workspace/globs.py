"""Globs as ripgrep reads them."""

import os
import re
from collections.abc import Callable

from ..core.errors import ToolError

MAX_LENGTH = 1000
_BACKSLASH_SEPARATES = os.sep == "\\"
# The braces in `*.{py}`, which ripgrep reads as `*.py` and a shell as it stands.
_LONE_CHOICE = re.compile(r"(?<!\\)\{([^{},]*)\}")


def glob_matcher(glob: str, start: str = "") -> Callable[[str], bool]:
    """A function that says whether a path fits.

    A glob with a slash begins at the root or at `start`. One without is a file's name.
    """
    import regex
    from wcmatch import glob as wcmatch

    body = glob.replace("\\", "/") if _BACKSLASH_SEPARATES else glob
    leaves_out = body.startswith("!")
    body = body.removeprefix("!")
    if "/" not in body.rstrip("/"):
        fronts = ["**/"]
    elif start and not body.startswith("/"):
        fronts = ["", wcmatch.escape(start, unix=True) + "/"]
    else:
        fronts = [""]
    if body.endswith("/"):
        backs = ["/**/*"]
    elif leaves_out:  # leaving out a folder leaves out all that is in it
        backs = ["", "/**/*"]
    else:
        backs = [""]
    body = _LONE_CHOICE.sub(r"\1", body.removeprefix("./").strip("/"))
    invalid = ToolError(
        "The glob {glob} is not valid. Check its brackets and braces.", glob=glob[:100]
    )
    has_open_brace = body.count("{") - body.count("\\{") > body.count("}")
    if len(glob) > MAX_LENGTH or has_open_brace:
        raise invalid
    flags = wcmatch.GLOBSTAR | wcmatch.BRACE | wcmatch.DOTGLOB | wcmatch.FORCEUNIX
    try:
        choices, _exclusions = wcmatch.translate(
            [front + body + back for front in fronts for back in backs], flags=flags
        )
        # Unlike `re`, this can give up on a glob that takes too long.
        pattern = regex.compile("|".join(choices))
    except Exception:  # wcmatch does not export its error for too many choices
        raise invalid from None
    return lambda path: bool(pattern.match(path, timeout=2)) != leaves_out
