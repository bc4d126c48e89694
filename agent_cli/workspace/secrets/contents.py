"""What a secret file holds."""

import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path

from ...config.files import read_text
from ...core.errors import ConfigError
from .looks import is_plain, is_word
from .spans import Span, Suspect, spans_in_file

# A file's name such as `.env.local`, `.npmrc` or `secrets.toml`.
_SETTINGS_NAME = re.compile(r"(?i)\.env|\.dev\.vars|\.npmrc$|\.tfvars$|\.(?:json|toml|ya?ml)$")
# A first line such as `-----BEGIN CERTIFICATE-----`.
_PUBLIC_BLOCK = re.compile(
    r"-----BEGIN (?:CERTIFICATE|[A-Z ]*PUBLIC KEY|[A-Z0-9 ]*(?:PARAMETERS|CRL))"
)
# The `password abc` of a .netrc file.
_NETRC_PASSWORD = re.compile(r"(password\s+)(\S+)")
# A line such as `host:5432:database:user:abc`.
_PGPASS_PASSWORD = re.compile(r"(?m)^((?:[^:\s]+:){4})(\S+)$")
# The start of a line such as `export API_URL=x`.
_DOTENV_LINE = re.compile(r"(?:export )?[A-Z][A-Z0-9_]*=[^=]")
# The word that begins a value or follows a scheme: `app` in `USER=app` and in `mysql://app`.
_FIRST_WORD_OF_A_VALUE = re.compile(r"(?:=[ \"']*|://)(\w+)\b")
MAX_WHOLLY_MASKED = 20_000  # characters: room for the longest private key


@dataclass
class Content:
    text: str = ""
    spans: list[Span] = field(default_factory=list)
    is_secret_as_a_whole: bool = False  # as a key is, where a settings file has only secret values

    @property
    def holds_secrets(self) -> bool:
        return self.is_secret_as_a_whole or bool(self.spans)

    def values(self) -> set[str]:
        values = {self.text[span.start : span.end] for span in self.spans}
        is_short_text = len(self.text) <= MAX_WHOLLY_MASKED and "\0" not in self.text
        if self.is_secret_as_a_whole and is_short_text:
            values |= {
                word for word in self.text.split() if not is_plain(word) and "://" not in word
            }
        lines = {line.strip() for value in values for line in re.split(r"\n|\\n", value)}
        return {line for line in lines if line and not line.startswith("-----")}

    def labelled(self) -> set[tuple[str, str]]:
        """Each value with what stands before it, by which even a plain word is known as secret."""
        pairs = set()
        for span in self.spans:
            value = self.text[span.start : span.end]
            line_start = self.text.rfind("\n", 0, span.start) + 1
            name_at = self.text.rfind(span.name, line_start, span.start)
            pairs.add((self.text[max(name_at, line_start) : span.start], value))
            pairs.add((f"{span.name}=", value))
        return {(label, value) for label, value in pairs if len(label) > 1 and "\n" not in value}


def stamp_of(path: Path) -> tuple[int, ...] | None:
    """What changes when a file does. None for anything but a regular file."""
    try:
        info = os.lstat(path)
    except OSError:
        return None
    if not stat.S_ISREG(info.st_mode):
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def read_secret_file(path: Path) -> Content:
    try:
        text = read_text(path)
    except ConfigError:  # too large to look into
        return Content(is_secret_as_a_whole=True)
    if _SETTINGS_NAME.search(path.name) or _is_like_dotenv(text):
        suspected = list(spans_in_file(text, Suspect.ALL_BUT_PLAIN))
        return Content(text, _without_known_words(text, suspected))
    is_public = _PUBLIC_BLOCK.search(text) and "PRIVATE KEY" not in text
    if is_public or not text.strip():
        return Content()
    spans = list(spans_in_file(text, Suspect.NAMED))
    for pattern in (_NETRC_PASSWORD, _PGPASS_PASSWORD):
        spans += [Span(*match.span(2), match[1]) for match in pattern.finditer(text)]
    return Content(text, spans, is_secret_as_a_whole=True)


def read_git_settings(path: Path) -> Content:
    try:
        text = read_text(path)
    except ConfigError:
        return Content()
    return Content(text, list(spans_in_file(text, Suspect.NAMED)))


def _is_like_dotenv(text: str) -> bool:
    """The target of a link called `.env` may have any name."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return bool(lines) and all(map(_DOTENV_LINE.match, lines))


def _without_known_words(text: str, spans: list[Span]) -> list[Span]:
    """The spans without the passwords that only repeat the user's or the database's name.

    Such a password, as in postgres:postgres, hides nothing.
    """
    starts = [0, *(span.end for span in spans)]
    ends = [*(span.start for span in spans), len(text)]
    shown = " ".join(text[start:end] for start, end in zip(starts, ends, strict=True))
    settings = set(_FIRST_WORD_OF_A_VALUE.findall(shown))
    values = ((span, text[span.start : span.end]) for span in spans)
    return [span for span, value in values if not (is_word(value) and value in settings)]
