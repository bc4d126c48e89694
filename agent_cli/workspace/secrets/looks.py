"""Telling a plain setting by its looks, and a secret value by its name."""

import re
from enum import Enum, auto

# Letters and digits in a row, such as `east` in `us-east-1`.
_RUN = re.compile(r"[^\W_]+")
# Each of `API`, `Key` and `Name` in `APIKeyName`.
_CAMEL_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# A word that is short and can be pronounced, such as `admin`, but not `xkcdq`.
_WORD = re.compile(r"(?!(?i:.*[^aeiouy]{5}))(?:[A-Za-z][a-z]{0,12}|[A-Z]{1,13})")
# Letters with a small number before or after them, such as `2fa` or `utf8`.
_NUMBER_AND_WORD = re.compile(r"(\d{0,4})([A-Za-z]+)(\d{0,3})")
_PASSWORD_SYMBOLS = frozenset("!#^&?")
MAX_DIGITS = 10
MAX_PLAIN_WORDS = 5  # more may be a recovery phrase
SHORTEST_RANDOM = 16
# A stretch that is long enough to be a token, such as `a1B2c3D4-e5F6g7H8`.
_TOKEN_SIZED = re.compile(rf"[A-Za-z0-9_+-]{{{SHORTEST_RANDOM},}}")
# Five letters in a row without a vowel, such as `xkcdq`.
_UNPRONOUNCEABLE = re.compile("[^aeiouy]{5}")

_SECRET_ENDINGS = (
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "PASS",
    "PWD",
    "CREDENTIAL",
    "SALT",
)
_SECRET_WORDS = {
    "PW",
    "PAT",
    "PIN",
    "PSK",
    "PRIVATE",
    "MNEMONIC",
    "PEPPER",
    "EXTRAHEADER",
    "AUTHORIZATION",
    "AUTHIDENT",
}
_SECRET_LAST_WORDS = {"AUTH", "COOKIE", "SEED", "SIGNATURE", "SIG"}
_PASSWORD_ENDINGS = ("PASSWORD", "PASSWD", "PASS", "PWD", "PW", "PIN")
# Being on this list only spares a value that does not look random.
_SETTING_WORDS = frozenset(
    """NAME USER USERNAME HOST HOSTNAME DOMAIN SERVER PORT TYPE METHOD MODE BACKEND PROVIDER DRIVER
    ENGINE ALGORITHM TTL TIMEOUT LIFETIME EXPIRY EXPIRES EXPIRATION LENGTH LIMIT SIZE HEADER PREFIX
    FILE PATH DIR HOME ROOT SOCK DATABASE DB SCHEMA BUCKET REGION MODEL ENV LEVEL VERSION TOOLCHAIN
    TARGET CHARSET LANG LANGUAGE LOCALE ALL CTYPE TZ TITLE FORMAT EMAIL ENABLED FLAGS OPTS OPTIONS
    TERM PROFILE DESCRIPTION SIGNINGKEY""".split()  # noqa: SIM905
)


class Name(Enum):
    SECRET = auto()
    SETTING = auto()
    UNKNOWN = auto()


def judge_name(name: str) -> Name:
    words = _words_of(name)
    if not words:
        return Name.UNKNOWN
    is_a_limit = "MAX" in words or "MIN" in words
    if words[-1] in _SETTING_WORDS or is_a_limit or words[:2] == ["GIT", "CONFIG"]:
        return Name.SETTING
    if words[-1] in _SECRET_LAST_WORDS:
        return Name.SECRET
    is_secret = any(
        word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) or word[:-1] in _SECRET_ENDINGS
        for word in words
    )
    return Name.SECRET if is_secret else Name.UNKNOWN


def names_a_password(name: str) -> bool:
    return name.upper().endswith(_PASSWORD_ENDINGS)


def _words_of(name: str) -> list[str]:
    return [word.upper() for word in _CAMEL_WORDS.findall(name)]


def is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text))


def is_plain(text: str) -> bool:
    """Whether it holds only words and small numbers, as `us-east-1` and `./data/app.db` do."""
    words = text.split()
    is_like_a_password = len(words) == 1 and not _PASSWORD_SYMBOLS.isdisjoint(text)
    if is_like_a_password or len(words) > MAX_PLAIN_WORDS:
        return False
    odd = [run for run in _RUN.findall(text) if not _is_readable(run)]
    return len(odd) <= 2 and all(len(run) <= 3 for run in odd)  # as in x86 or k8s


def looks_random(text: str) -> bool:
    """Whether it holds what can only be a token, a hash or an id."""
    for run in _TOKEN_SIZED.findall(text):
        odd = [
            part for part in _RUN.findall(run) if not _is_readable(part) and not _is_long_word(part)
        ]
        if sum(map(len, odd)) >= SHORTEST_RANDOM - 4:
            return True
    return False


def _is_long_word(run: str) -> bool:
    return run.isalpha() and run.islower() and not _UNPRONOUNCEABLE.search(run)


def _is_readable(run: str) -> bool:
    if run.isdecimal():
        return len(run) <= MAX_DIGITS
    if not run.isascii():
        return run.isalpha()
    match = _NUMBER_AND_WORD.fullmatch(run)
    if not match:
        return False
    before, letters, after = match.groups()
    if before and after:
        return False
    is_an_abbreviation = letters.isupper() and len(letters) <= 3  # as in HS256
    if len(after) > 1 and not is_an_abbreviation:
        return False
    words = _CAMEL_WORDS.findall(letters)
    if len(words) == 1:
        return is_word(letters) or (len(letters) <= 5 and not before and not after)  # as https is
    return all(is_word(word) and len(word) >= 3 for word in words[1:]) and is_word(words[0])
