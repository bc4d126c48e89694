"""Bytes to text and back. What is not edited stays, and new text is never stored on a guess."""

import codecs
import string
from dataclasses import dataclass

from .errors import ToolError

BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Those in which source files and data are found. Offered its Mac and mainframe ones too, chardet
# reads fewer right.
BYTE_ENCODINGS = (
    *("utf-8", "gb18030", "big5", "cp932", "euc_jp", "cp949", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("iso8859-2", "iso8859-5", "iso8859-7", "koi8-r", "koi8-u", "cp850", "cp866"),
)
_CANDIDATES = (*BYTE_ENCODINGS, "ascii", "utf-16-le", "utf-16-be", "iso2022_jp")
# chardet names the widest encoding of a family. Other readers may know only the usual one.
_USUAL_SUBSETS = {"gb18030": "gbk", "big5hkscs": "cp950", "euc_jis_2004": "euc_jp"}
# Python's codecs of these names would put a byte order mark before each piece of new text.
_WITHOUT_A_MARK = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le"}
_PUNCTUATION = (string.punctuation + string.whitespace).encode()

_SURE = 0.2  # chardet's own threshold of confidence
_CLUELESS = 0.03  # what it gives for UTF-8 with a stray byte, which fits none of its encodings
_CLOSE_SECOND = 0.6  # of the best confidence


@dataclass(frozen=True)
class Decoded:
    raw: bytes
    bom: bytes
    codec: str
    text: str
    # Other encodings that the file may be in. New text must be the same bytes in all of them.
    alternatives: tuple[str, ...] = ()

    @property
    def binary(self) -> bool:
        return "\0" in self.text

    @property
    def is_guessed(self) -> bool:
        """Whether the text may be misread, so that only ASCII can be added to it."""
        return "ascii" in self.alternatives

    def encode(self, text: str) -> bytes:
        for character in dict.fromkeys(text) if self.alternatives else ():
            spellings = {
                character.encode(codec, "ignore") for codec in (self.codec, *self.alternatives)
            }
            if len(spellings) > 1 or (self.is_guessed and not character.isascii()):
                raise ToolError(
                    "The file's encoding is not certain, so {character!r} could be stored "
                    "wrongly. Write only ASCII, or name the encoding first with "
                    'READ_FILE(path, encoding="NAME") and check that the text reads '
                    "right. If you cannot tell which it is, ask the user.",
                    character=character,
                )
        try:
            return text.encode(self.codec)
        except UnicodeEncodeError as error:
            raise ToolError(
                "The file's encoding is {codec}, which cannot hold {character!r}. "
                "Write it another way.",
                codec=self.codec,
                character=text[error.start],
            ) from None

    def splice(self, edits: list[tuple[int, int, str]]) -> bytes:
        """Replaces spans of the text, in order. All other bytes are copied, not encoded again."""
        errors = _error_handler(self.codec)
        parts, position, offset = [self.bom], 0, len(self.bom)
        for start, end, new in edits:
            kept = len(self.text[position:start].encode(self.codec, errors))
            parts += self.raw[offset : offset + kept], self.encode(new)
            position = end
            offset += kept + len(self.text[start:end].encode(self.codec, errors))
        spliced = b"".join(parts) + self.raw[offset:]
        # Lengths mislead where an encoding has shift states, or two spellings of one character.
        if self.codec != "utf-8" and self.text_of(spliced) != _edited(self.text, edits):
            raise ToolError(
                "In {codec}, this edit would change the text around it too.", codec=self.codec
            )
        return spliced

    def text_of(self, raw: bytes) -> str:
        """Another version of the same file, read as this one was."""
        return decode(raw, self.codec).text


def _edited(text: str, edits: list[tuple[int, int, str]]) -> str:
    parts: list[str] = []
    position = 0
    for start, end, new in edits:
        parts += text[position:start], new
        position = end
    return "".join(parts) + text[position:]


def _error_handler(codec: str) -> str:
    """One that turns undecodable bytes into text of the same encoded length."""
    return "replace" if codec.startswith("utf-16") else "surrogateescape"


def codec_named(name: str) -> str:
    """Python's name for an encoding that the model or the user has named."""
    try:
        # Unlike the look-up, this refuses codecs that are not for text, such as base64.
        "".encode(name)
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        raise ToolError(
            "There is no encoding {name}. Name one such as utf-8, gbk or cp1250.", name=name
        ) from None
    return _WITHOUT_A_MARK.get(codec, codec)


def _evidence(raw: bytes) -> bytes:
    """The lines that tell encodings apart. Amid much code, chardet takes Chinese for Czech."""
    if raw.isascii() or b"\0" in raw:
        return raw
    lines = raw.splitlines()
    declarations = [
        line for line in lines[:2] if line.isascii() and (b"coding" in line or b"charset" in line)
    ]
    telling = [line.lstrip(_PUNCTUATION) for line in lines if not line.isascii()]
    return b"\n".join([*declarations, *telling, b""])


def guesses(raw: bytes) -> list[tuple[str, float]]:
    """The encodings that the bytes may be in, each with chardet's confidence, best first."""
    import chardet

    evidence = _evidence(raw)
    found = chardet.detect_all(
        evidence,
        ignore_threshold=True,
        max_bytes=len(evidence) + 1,
        include_encodings=_CANDIDATES,
        compat_names=False,
    )
    named = [(guess["encoding"], guess["confidence"]) for guess in found if guess["encoding"]]
    return named or [("utf-8", 0.0)]  # it names none for bytes that are not text


def _detect(raw: bytes) -> tuple[str, tuple[str, ...]]:
    """The codec to read with, and the alternatives to it."""
    (codec, confidence), *others = guesses(raw)
    if raw.isascii() and not codec.startswith("utf-16"):
        # Any encoding reads it. One that it declares may be meant, or be a string in a program.
        return "utf-8", () if codec in ("ascii", "utf-8") else ("ascii",)
    if confidence < _SURE:
        return "utf-8" if confidence < _CLUELESS else codec, ("ascii",)
    close_seconds = [other for other, score in others if score > confidence * _CLOSE_SECOND]
    subsets = [_USUAL_SUBSETS[codec]] if codec in _USUAL_SUBSETS else []
    return codec, (*close_seconds, *subsets)


def decode(raw: bytes, named: str = "") -> Decoded:
    """A byte order mark decides, then a codec that was named, then chardet."""
    bom = next((mark for mark in BOMS if raw.startswith(mark)), b"")
    known = BOMS.get(bom, named)
    codec, alternatives = (known, ()) if known else _detect(raw)
    try:
        text = raw[len(bom) :].decode(codec, _error_handler(codec))
    except UnicodeError:
        raise ToolError("The file is not in {codec}.", codec=codec) from None
    return Decoded(raw, bom, codec, text, alternatives)
