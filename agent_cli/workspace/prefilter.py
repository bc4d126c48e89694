"""Bytes that a file must hold for a regex to match, whatever its encoding."""

import contextlib
import re

from ..core.encoding import BYTE_ENCODINGS

# One element of a regex, such as `\.`, `[a-z]`, `{2,3}` or `a`. A code (`\x41`) takes the rest.
_TOKEN = re.compile(
    r"\\[xuUpPNgLk0-9].*|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\{[^}]*\}|.", re.DOTALL
)
# Flags, codes and fuzzy matching, such as `(?x)`, `\x41` and `{e<=1}`.
_BEYOND_LITERALS = re.compile(r"\(\?[^:=!<P]|\\[xuUpPNgLk0-9]|\{[^\d,]")
_SHORTEST = 2


def required_bytes(pattern: str) -> tuple[list[bytes], bool]:
    """Strings of which every match holds one, and whether case is ignored.

    There are no strings if that cannot be said.
    """
    folded = pattern.startswith("(?i)")
    pattern = pattern.removeprefix("(?i)")
    if _BEYOND_LITERALS.search(pattern):
        return [], False
    found: list[bytes] = []
    for runs in _literal_runs(pattern, folded):
        longest = max(runs, key=lambda run: len(run.encode(errors="replace")))
        if len(longest.encode(errors="replace")) < _SHORTEST:
            return [], False
        for codec in BYTE_ENCODINGS:
            with contextlib.suppress(UnicodeEncodeError):
                found.append(longest.encode(codec).lower() if folded else longest.encode(codec))
    return list(dict.fromkeys(found)), folded


def _literal_runs(pattern: str, folded: bool) -> list[list[str]]:
    """For each alternative at the top level, the stretches of plain text outside any group."""
    branches = [[""]]
    depth = 0
    for token in _TOKEN.findall(pattern):
        runs = branches[-1]
        depth += (token == "(") - (token == ")")
        escaped_sign = token[0] == "\\" and not token[-1].isalnum()
        is_plain = escaped_sign or (len(token) == 1 and token not in ".^$*+?()[]{}|\\\n")
        # `bytes.lower` knows only the cases of ASCII.
        cannot_be_folded = folded and not token.isascii() and token.lower() != token.upper()
        if depth == 0 and token == "|":
            branches.append([""])
        elif depth == 0 and is_plain and not cannot_be_folded:
            runs[-1] += token[-1]
        else:
            if token[0] in "*?{":
                runs[-1] = runs[-1][:-1]
            runs.append("")
    return branches
