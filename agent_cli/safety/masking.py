"""Keeping secret values out of output. This prevents accidents, and no more."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..config.dotenv_file import read_dotenv
from ..config.settings import read_text
from ..core.errors import ConfigError
from ..core.text import split_lines
from ..workspace.diffs import common_start
from ..workspace.gate import Workspace

MASKED = "[secret]"
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|PWD|CREDENTIAL|AUTH|PRIVATE|SALT|DSN", re.IGNORECASE)
_ABOUT_A_SECRET = re.compile(
    r"AUTHORS?(?:_|$)|KEYWORD|KEYBOARD|(?:MAX|MIN)_\w*TOKENS|_(?:NAME|USER|USERNAME|HOST|DOMAIN|TYPE|METHOD|MODE|BACKEND"
    r"|PROVIDER|ALGORITHM|TTL|TIMEOUT|LIFETIME|EXPIR\w+|LENGTH|LIMIT|HEADER|PREFIX|FILE|PATH|DIR)$",
    re.IGNORECASE,
)
_NOT_SECRET = re.compile(r"\d{1,5}|https?://[^@?]*|\.{0,2}/[\w./-]*\.\w+", re.IGNORECASE)
_WORD = re.compile(r"(?!(?i:.*[^aeiouy]{5}))(?:[A-Za-z][a-z]{0,12}|[A-Z]{1,13})")  # short, and can be pronounced
# Not the whole tree, as they are looked for at each turn.
_DOTENV_FILES = (".env*", "*.env", "*/.env*", "apps/*/.env*", "packages/*/.env*", "services/*/.env*")
_ONE_LINE_VALUE = re.compile(r"""(?m)^[# \t]*(?:export )?(\w+) ?= ?["']?([^\s"'#]+)["']?(?:[ \t]+#.*)?[ \t\r]*$""")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^@\s]+)@")


class Mask:
    """Replaces values where they stand as whole tokens. Very short ones would hide ordinary words."""

    def __init__(self, values: Iterable[str], shortest: int = 6) -> None:
        kept = sorted({value for value in values if len(value) >= shortest}, key=len, reverse=True)
        self._pattern = re.compile(rf"(?:{'|'.join(map(re.escape, kept))})(?![A-Za-z0-9_])") if kept else None
        self.was_used = False

    def __bool__(self) -> bool:
        return self._pattern is not None

    def __call__(self, text: str) -> str:
        if not self._pattern:
            return text
        masked = self._pattern.sub(lambda match: match[0] if _is_inside_a_word(match) else MASKED, text)
        if masked != text:
            self.was_used = True
        return masked

    def undo(self, original: str, changed: str) -> str | None:
        """A changed copy of the masked text, with the original's values back. None if a mask's value is in doubt."""
        real, new = (split_lines(text.replace("\r\n", "\n")) for text in (original, changed))
        shown = list(map(self, real))
        sources: dict[str, set[str]] = {}
        for line, real_line in zip(shown, real, strict=True):
            sources.setdefault(line, set()).add(real_line)
        front = common_start(shown, new)
        back = common_start(shown[front:][::-1], new[front:][::-1])
        before, after = shown[front : len(shown) - back], new[front : len(new) - back]
        # Lines that look alike and hold different values can be told apart only by their place.
        only_replaced = len(before) == len(after) and MASKED not in "".join(after)
        if not only_replaced and any(len(sources.get(line, ())) > 1 for line in (*before, *after)):
            return None
        kept = set(after)
        gone = "".join(real[front + index] for index, line in enumerate(before) if line not in kept)
        values, unknown = self._values_in(gone), sum(line.count(MASKED) for line in after if line not in sources)
        if unknown and shown != real and (len(set(values)) != 1 or MASKED in values or unknown > len(values)):
            return None
        value = values[0] if values else MASKED
        middle = (min(sources[line]) if line in sources else line.replace(MASKED, value) for line in after)
        return "".join([*real[:front], *middle, *real[len(real) - back :]])

    def _values_in(self, text: str) -> list[str]:
        """What the masks in the masked text stand for. The mask's own text stands for itself."""
        matches = self._pattern.finditer(text) if self._pattern else ()
        return [match[0] for match in matches if not _is_inside_a_word(match)] + re.findall(re.escape(MASKED), text)


class Secrets:
    """The provider keys within reach, and the values of a workspace's `.env` files."""

    def __init__(self, workspace: Workspace) -> None:
        self.keys: set[str] = set()
        self.mask = self.mask_keys = Mask(())
        self._workspace, self._values = workspace, set[str]()
        self._masked_earlier = False

    @property
    def has_masked(self) -> bool:
        return self._masked_earlier or self.mask.was_used

    def add_keys(self, keys: set[str]) -> None:
        self.keys |= keys
        self.mask_keys = Mask(self.keys, shortest=8)

    def refresh(self) -> None:
        self._values = {key for key in self.keys if not _WORD.fullmatch(key)}  # local servers take any word as a key
        self.add_dotenv_values()

    def add_dotenv_values(self) -> None:
        """Within a turn, a value stays secret though its file has been moved or changed."""
        self._masked_earlier = self.has_masked
        self._values |= dotenv_secrets(self._workspace)
        self.mask = Mask(self._values)


def _is_inside_a_word(match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - 2) : match.start()]
    return bool(re.search(r"\w\Z", before, re.ASCII)) and before not in ("\\n", "\\t", "\\r")


def _assignments(path: Path) -> list[tuple[str, str]]:
    """The file's values, and those that its parser passes over: overridden, commented out, or after an open quote."""
    return [*read_dotenv(path).values.items(), *_ONE_LINE_VALUE.findall(read_text(path))]


def dotenv_secrets(workspace: Workspace) -> set[str]:
    found: set[str] = set()
    for path in {path for root in workspace.roots for pattern in _DOTENV_FILES for path in root.glob(pattern)}:
        try:
            values = _assignments(path) if path.is_file() and workspace.is_secret(workspace.relative(path)) else []
        except ConfigError:
            continue
        for name, value in values:
            found.update(_URL_PASSWORD.findall(value))
            if _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name) and not _NOT_SECRET.fullmatch(value):
                found.update(value.split("\n"))
    return {value for value in found if not _WORD.fullmatch(value)}
