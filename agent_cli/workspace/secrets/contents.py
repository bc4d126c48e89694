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

_SETTINGS_NAME = re.compile(r"(?i)\.env|\.dev\.vars|\.npmrc$|\.tfvars$|\.(?:json|toml|ya?ml)$")
_PUBLIC_BLOCK = re.compile(
    r"-----BEGIN (?:CERTIFICATE|[A-Z ]*PUBLIC KEY|[A-Z0-9 ]*(?:PARAMETERS|CRL))"
)
_NETRC_PASSWORD = re.compile(r"(password\s+)(\S+)")
_PGPASS_PASSWORD = re.compile(r"(?m)^((?:[^:\s]+:){4})(\S+)$")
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
        if (
            self.is_secret_as_a_whole
            and len(self.text) <= MAX_WHOLLY_MASKED
            and "\0" not in self.text
        ):
            values |= {
                word for word in self.text.split() if not is_plain(word) and "://" not in word
            }
        lines = {line.strip() for value in values for line in re.split(r"\n|\\n", value)}
        return {line for line in lines if line and not line.startswith("-----")}

    def labelled(self) -> set[tuple[str, str]]:
        """Each value with what stands before it, by which even a plain word is known for a secret."""
        pairs = set()
        for span in self.spans:
            value = self.text[span.start : span.end]
            line_start = self.text.rfind("\n", 0, span.start) + 1
            name_at = self.text.rfind(span.name, line_start, span.start)
            pairs.add((self.text[max(name_at, line_start) : span.start], value))
            pairs.add((f"{span.name}=", value))
        return {(label, value) for label, value in pairs if len(label) > 1 and "\n" not in value}


def stamp_of(path: Path) -> tuple[int, ...] | None:
    """None for anything but a regular file."""
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return (
        (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        if stat.S_ISREG(info.st_mode)
        else None
    )


def read_secret_file(path: Path) -> Content:
    try:
        text = read_text(path)
    except ConfigError:  # too large to look into
        return Content(is_secret_as_a_whole=True)
    if _SETTINGS_NAME.search(path.name) or _is_like_dotenv(text):
        return Content(
            text, _without_known_words(text, list(spans_in_file(text, Suspect.ALL_BUT_PLAIN)))
        )
    if not text.strip() or (_PUBLIC_BLOCK.search(text) and "PRIVATE KEY" not in text):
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
    return bool(lines) and all(
        re.match(r"(?:export )?[A-Z][A-Z0-9_]*=[^=]", line) for line in lines
    )


def _without_known_words(text: str, spans: list[Span]) -> list[Span]:
    """A password that only repeats the user's or the database's name, as in postgres:postgres, hides nothing."""
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(text)]
    shown = " ".join(text[start:end] for start, end in zip(starts, ends, strict=True))
    settings = set(re.findall(r"(?:=[ \"']*|://)(\w+)\b", shown))
    values = ((span, text[span.start : span.end]) for span in spans)
    return [span for span, value in values if not (is_word(value) and value in settings)]
