"""Finding where the secrets stand in a value, or in a settings file of any common format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from .looks import Name, is_plain, judge_name, looks_random, names_a_password


class Suspect(IntEnum):
    """What is taken for a secret. Each includes those before it."""

    NAMED = 1  # a value whose name says so, and a login in a URL
    RANDOM = 2
    ALL_BUT_PLAIN = 3


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    name: str  # what the value is called

    def shifted(self, offset: int) -> "Span":
        return Span(self.start + offset, self.end + offset, self.name)


SHORTEST_UNNAMED = 8
# A private key's block, a setting such as `name = "value"` or `name: value`, or any other word.
_PIECE = re.compile(
    r"""(?sx)
    (?P<block> -----BEGIN[A-Z ]*PRIVATE[ ]KEY[A-Z ]*----- .*? -----END[A-Z ]*----- )
    | ["']? (?P<name> [\w.@/:-]{0,200}?\w ) ["']?
      [ \t]* (?P<sign> =(?!=) | ＝ | :(?=[ \t"]) ) [ \t]*
      (?: (?=[\[{]["'\s{\[])  # a list or a table, whose items are pieces of their own
        | \"\"\" (?P<long> .*? ) \"\"\"
        | " (?P<double> (?:\\.|[^"\\])* ) " (?![^\s,;}\]\#])
        | ' (?P<single> [^']* ) ' (?![^\s,;}\]\#])
        | ` (?P<backtick> [^`]* ) `
        | (?P<bare> [^\n]*? ) (?= [ \t]+\#[ \t] | [ \t\r]*(?:\n|\Z) )
      )
    | (?P<word> [^\s"'`,\[\]{}()<>\#]+ )
    """
)
_VALUE_GROUPS = ("long", "double", "single", "backtick", "bare")
# A URL such as `postgres://user:abc@host/db`, in its scheme, its login and the rest.
_URL = re.compile(
    r"(?P<scheme>[a-z][\w+.:-]*://)(?:(?P<login>\S*)@(?=[\w.\[\]:${},-]+(?:[/?]|$)))?(?P<rest>\S*)",
    re.I,
)
# A parameter such as `token=abc`, or one label of the host or one part of the path.
_URL_PIECE = re.compile(r"(?:(?<=[?&;#])(?P<name>[\w.-]+)=(?P<value>[^&;#]*))|[^/?&;#.:,]+")
# One item of `Server=db;Password=abc`, with or without a name.
_PAIR = re.compile(r"(?P<name>[A-Za-z][\w.-]*)=(?P<value>[^;\s]+)|[^;\s]+")
# A value that only names another, such as `$TOKEN`, `${db.password}` or `$(cat key)`.
_REFERENCE = re.compile(r"\$\{?[A-Z_][A-Z0-9_]*\}?|\$\{[\w.]+\}|\$\(.*\)")
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|null|none")
# A small number with its unit, such as `30s`.
_AMOUNT = re.compile(r"\d{1,5}[a-z]{0,3}")
# A path such as `~/keys/a` or `server.pem`.
_FILE_PATH = re.compile(r"(?:~|\.{0,2})/[\w./-]*|[\w./-]+\.(?:pem|key|json|p12)")
# A name such as `SLACK_WEBHOOK`, whose URL has the secret in its path.
_LEADS_TO_A_SECRET = re.compile(r"(?i)hook|dsn|secret")
# A setting or a URL within a longer value, such as `r=d` in `Server=db` or `s://` in `https://`.
_INNER_SETTING = re.compile(r"\w=[^=]|\w://")
_SEPARATOR = re.compile(r"[;\s]")


def spans_in_file(text: str, suspect: Suspect) -> Iterator[Span]:
    """Comments count too: an old key is often left in one."""
    position = 0
    while piece := _PIECE.search(text, position):
        position = piece.end()
        if piece["block"]:
            yield Span(*piece.span(), "key")
        elif piece["word"]:
            inner = spans_in_value("", piece["word"], min(suspect, Suspect.RANDOM))
            yield from _shifted(inner, piece.start())
        else:
            group = next((group for group in _VALUE_GROUPS if piece[group] is not None), None)
            if group is None:
                continue
            if suspect > Suspect.NAMED and looks_random(piece["name"]):  # base64 may end in a =
                yield Span(*piece.span("name"), "")
            if _is_prose(text, piece):
                position = piece.start(group)
            else:
                inner = spans_in_value(piece["name"], piece[group], suspect)
                yield from _shifted(inner, piece.start(group))


def _is_prose(text: str, piece: re.Match[str]) -> bool:
    line_start = text[text.rfind("\n", 0, piece.start()) + 1 : piece.start()]
    return piece["sign"] == ":" and "#" in line_start and " " in (piece["bare"] or "")


def spans_in_value(name: str, value: str, suspect: Suspect) -> Iterator[Span]:
    if not value.strip() or _REFERENCE.fullmatch(value) or _SWITCH.fullmatch(value):
        return
    kind = judge_name(name)
    whole = Span(0, len(value), name)
    if kind is Name.SETTING:
        suspect = min(suspect, Suspect.RANDOM)
    url = _URL.fullmatch(value)
    if url:
        yield from _spans_in_url(name, url, suspect)
    elif value.lstrip().startswith(('{"', "{\n", '["')):
        yield from spans_in_file(value, suspect)
    elif kind is Name.SECRET:
        if not _is_about_a_secret(name, value):
            yield whole
    elif "\n" in value:
        yield from spans_in_file(value, suspect)
    elif _INNER_SETTING.search(value) and _SEPARATOR.search(value):
        # It is a connection string, or a list of options.
        for pair in _PAIR.finditer(value):
            group = "value" if pair["name"] else 0
            inner = spans_in_value(pair["name"] or "", pair[group], suspect)
            yield from _shifted(inner, pair.start(group))
    elif _is_suspect(value, suspect):
        yield whole


def _is_about_a_secret(name: str, value: str) -> bool:
    """A lifetime or a key file's path, under a name that speaks of a secret."""
    if names_a_password(name) and name not in ("PWD", "OLDPWD"):
        return False
    if _AMOUNT.fullmatch(value):
        return True
    return bool(_FILE_PATH.fullmatch(value)) and not looks_random(value) and is_plain(value)


def _is_suspect(text: str, suspect: Suspect) -> bool:
    if suspect is Suspect.ALL_BUT_PLAIN and len(text) >= SHORTEST_UNNAMED and not is_plain(text):
        return True
    return suspect >= Suspect.RANDOM and looks_random(text)


def _spans_in_url(name: str, url: re.Match[str], suspect: Suspect) -> list[Span]:
    """The scheme and the host's plain parts stay, so that a stand-in is still a URL."""
    spans = []
    user, colon, password = (url["login"] or "").partition(":")
    # Without a password, the user's name may itself be the token.
    for_the_user = Suspect.RANDOM if password else Suspect.ALL_BUT_PLAIN
    if user and not _REFERENCE.fullmatch(user) and _is_suspect(user, for_the_user):
        spans.append(Span(url.start("login"), url.start("login") + len(user), name))
    if password and not _REFERENCE.fullmatch(password):
        spans.append(Span(url.start("login") + len(user + colon), url.end("login"), name))
    host_end = len(url["rest"].partition("/")[0])
    for_the_host = min(suspect, Suspect.RANDOM)
    for piece in _URL_PIECE.finditer(url["rest"]):
        if piece["name"]:
            inner = spans_in_value(piece["name"], piece["value"], suspect)
            spans += _shifted(inner, url.start("rest") + piece.start("value"))
        elif _is_suspect(piece[0], for_the_host if piece.start() < host_end else suspect):
            spans.append(Span(*piece.span(), name).shifted(url.start("rest")))
    has_path = len(url["rest"]) > host_end + 1
    is_local = url["rest"].startswith(("localhost", "127."))
    if not spans and has_path and not is_local and _LEADS_TO_A_SECRET.search(name):
        spans.append(Span(url.start("rest") + host_end + 1, url.end(), name))
    return spans


def _shifted(spans: Iterator[Span], offset: int) -> list[Span]:
    return [span.shifted(offset) for span in spans]
