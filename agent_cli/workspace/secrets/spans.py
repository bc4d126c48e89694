"""Finding where the secrets stand in a value, or in the text of a settings file of any common format."""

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

    def moved(self, offset: int) -> "Span":
        return Span(self.start + offset, self.end + offset, self.name)


SHORTEST_UNNAMED = 8
_PIECE = re.compile(
    r"""(?sx)
    (?P<block> -----BEGIN[A-Z ]*PRIVATE[ ]KEY[A-Z ]*----- .*? -----END[A-Z ]*----- )
    | ["']? (?P<name> [\w.@/:-]{0,200}?\w ) ["']? [ \t]* (?P<sign> =(?!=) | ＝ | :(?=[ \t"]) ) [ \t]*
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
_URL = re.compile(
    r"(?P<scheme>[a-z][\w+.:-]*://)(?:(?P<login>\S*)@(?=[\w.\[\]:${},-]+(?:[/?]|$)))?(?P<rest>\S*)",
    re.I,
)
_URL_PIECE = re.compile(r"(?:(?<=[?&;#])(?P<name>[\w.-]+)=(?P<value>[^&;#]*))|[^/?&;#.:,]+")
_PAIR = re.compile(r"(?P<name>[A-Za-z][\w.-]*)=(?P<value>[^;\s]+)|[^;\s]+")
_REFERENCE = re.compile(r"\$\{?[A-Z_][A-Z0-9_]*\}?|\$\{[\w.]+\}|\$\(.*\)")
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|null|none")
_AMOUNT = re.compile(r"\d{1,5}[a-z]{0,3}")
_FILE_PATH = re.compile(r"(?:~|\.{0,2})/[\w./-]*|[\w./-]+\.(?:pem|key|json|p12)")
_LEADS_TO_A_SECRET = re.compile(r"(?i)hook|dsn|secret")


def spans_in_file(text: str, suspect: Suspect) -> Iterator[Span]:
    """Comments count too: an old key is often left in one."""
    position = 0
    while piece := _PIECE.search(text, position):
        position = piece.end()
        if piece["block"]:
            yield Span(*piece.span(), "key")
        elif piece["word"]:
            yield from _moved(
                spans_in_value("", piece["word"], min(suspect, Suspect.RANDOM)), piece.start()
            )
        elif group := next((group for group in _VALUE_GROUPS if piece[group] is not None), None):
            if suspect > Suspect.NAMED and looks_random(piece["name"]):  # base64 may end in a =
                yield Span(*piece.span("name"), "")
            if _is_prose(text, piece):
                position = piece.start(group)
            else:
                yield from _moved(
                    spans_in_value(piece["name"], piece[group], suspect), piece.start(group)
                )


def _is_prose(text: str, piece: re.Match[str]) -> bool:
    line_start = text[text.rfind("\n", 0, piece.start()) + 1 : piece.start()]
    return piece["sign"] == ":" and "#" in line_start and " " in (piece["bare"] or "")


def spans_in_value(name: str, value: str, suspect: Suspect) -> Iterator[Span]:
    if not value.strip() or _REFERENCE.fullmatch(value) or _SWITCH.fullmatch(value):
        return
    kind, whole = judge_name(name), Span(0, len(value), name)
    if kind is Name.SETTING:
        suspect = min(suspect, Suspect.RANDOM)
    if url := _URL.fullmatch(value):
        yield from _spans_in_url(name, url, suspect)
    elif value.lstrip().startswith(('{"', "{\n", '["')):
        yield from spans_in_file(value, suspect)
    elif kind is Name.SECRET:
        if not _is_about_a_secret(name, value):
            yield whole
    elif "\n" in value:
        yield from spans_in_file(value, suspect)
    elif re.search(r"\w=[^=]|\w://", value) and re.search(
        r"[;\s]", value
    ):  # a connection string, or options
        for pair in _PAIR.finditer(value):
            group = "value" if pair["name"] else 0
            yield from _moved(
                spans_in_value(pair["name"] or "", pair[group], suspect), pair.start(group)
            )
    elif _is_suspect(value, suspect):
        yield whole


def _is_about_a_secret(name: str, value: str) -> bool:
    """A lifetime or a key file's path, under a name that speaks of a secret."""
    if names_a_password(name) and name not in ("PWD", "OLDPWD"):
        return False
    return bool(
        _AMOUNT.fullmatch(value)
        or (_FILE_PATH.fullmatch(value) and not looks_random(value) and is_plain(value))
    )


def _is_suspect(text: str, suspect: Suspect) -> bool:
    if suspect is Suspect.ALL_BUT_PLAIN and len(text) >= SHORTEST_UNNAMED and not is_plain(text):
        return True
    return suspect >= Suspect.RANDOM and looks_random(text)


def _spans_in_url(name: str, url: re.Match[str], suspect: Suspect) -> list[Span]:
    """The scheme and the host's plain parts stay, so that a stand-in is still a URL."""
    spans = []
    user, colon, password = (url["login"] or "").partition(":")
    if (
        user
        and not _REFERENCE.fullmatch(user)
        and _is_suspect(user, Suspect.RANDOM if password else Suspect.ALL_BUT_PLAIN)
    ):
        spans.append(Span(url.start("login"), url.start("login") + len(user), name))
    if password and not _REFERENCE.fullmatch(password):
        spans.append(Span(url.start("login") + len(user + colon), url.end("login"), name))
    host_end = len(url["rest"].partition("/")[0])
    for piece in _URL_PIECE.finditer(url["rest"]):
        if piece["name"]:
            inner = spans_in_value(piece["name"], piece["value"], suspect)
            spans += _moved(inner, url.start("rest") + piece.start("value"))
        elif _is_suspect(
            piece[0], min(suspect, Suspect.RANDOM) if piece.start() < host_end else suspect
        ):
            spans.append(Span(*piece.span(), name).moved(url.start("rest")))
    has_path = len(url["rest"]) > host_end + 1
    is_local = url["rest"].startswith(("localhost", "127."))
    if not spans and has_path and not is_local and _LEADS_TO_A_SECRET.search(name):
        spans.append(Span(url.start("rest") + host_end + 1, url.end(), name))
    return spans


def _moved(spans: Iterator[Span], offset: int) -> list[Span]:
    return [span.moved(offset) for span in spans]
