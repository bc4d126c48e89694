"""Keeping secret values out of output. This prevents accidents, and no more."""

import re
from collections.abc import Iterable

from ..config.dotenv_file import read_dotenv
from ..core.errors import ConfigError
from ..workspace.gate import Workspace

MASKED = "[secret]"
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|PWD|CREDENTIAL|AUTH|PRIVATE|SALT|DSN", re.IGNORECASE)
_NOT_SECRET = re.compile(r"true|false|none|null|\d{1,5}|https?://[^@?]*|\.{0,2}/[\w./-]*\.\w+", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^@\s]+)@")


class Mask:
    """Replaces values where they stand as whole tokens. Very short ones would hide ordinary words."""

    def __init__(self, values: Iterable[str], shortest: int = 6) -> None:
        kept = sorted({value for value in values if len(value) >= shortest}, key=len, reverse=True)
        self._pattern = re.compile(rf"(?:{'|'.join(map(re.escape, kept))})(?![A-Za-z0-9_])") if kept else None

    def __call__(self, text: str) -> str:
        return self._pattern.sub(_replace, text) if self._pattern else text


class Secrets:
    """The provider keys within reach, and the values of a workspace's `.env` files."""

    def __init__(self, workspace: Workspace) -> None:
        self.keys: set[str] = set()
        self.mask = self.mask_keys = Mask(())
        self._workspace = workspace

    def add_keys(self, keys: set[str]) -> None:
        self.keys |= keys
        self.mask_keys = Mask(self.keys, shortest=8)

    def refresh(self) -> None:
        self.mask = Mask(self.keys | dotenv_secrets(self._workspace))


def _replace(match: re.Match[str]) -> str:
    before = match.string[max(0, match.start() - 2) : match.start()]
    inside_a_word = re.search(r"\w\Z", before, re.ASCII) and before not in ("\\n", "\\t", "\\r")
    return match[0] if inside_a_word else MASKED


def dotenv_secrets(workspace: Workspace) -> set[str]:
    found: set[str] = set()
    for path in workspace.root.glob(".env*"):
        try:
            values = read_dotenv(path).values if workspace.is_secret(path.name) else {}
        except ConfigError:
            continue
        for name, value in values.items():
            found.update(_URL_PASSWORD.findall(value))
            if _SECRET_NAME.search(name) and not _NOT_SECRET.fullmatch(value):
                found.update(value.split("\n"))
    return found
