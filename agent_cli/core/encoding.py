"""Bytes to text and back, so that what is not edited stays as it was."""

import codecs
from dataclasses import dataclass

from .errors import ToolError

SOURCE_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "gb18030",
    "big5",
    "cp932",
    "cp1252",
)
# A file in the wider GB18030 is almost always meant as GBK; four-byte sequences would break its other readers.
_CODECS = {None: "utf-8", "ascii": "utf-8", "utf-8-sig": "utf-8", "utf-16": "utf-16-le", "gb18030": "gbk"}
BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(frozen=True)
class Decoded:
    raw: bytes
    bom: bytes
    codec: str
    text: str

    @property
    def binary(self) -> bool:
        return "\0" in self.text

    def encode(self, text: str) -> bytes:
        try:
            return text.encode(self.codec)
        except UnicodeEncodeError as error:
            raise ToolError(
                "The file's encoding is {codec}, which cannot hold {character!r}. Write it another way.",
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
            position, offset = end, offset + kept + len(self.text[start:end].encode(self.codec, errors))
        return b"".join(parts) + self.raw[offset:]


def _error_handler(codec: str) -> str:
    """One that turns undecodable bytes into text of the same encoded length."""
    return "replace" if codec.startswith("utf-16") else "surrogateescape"


def decode(raw: bytes) -> Decoded:
    import chardet

    guess = chardet.detect(raw, include_encodings=SOURCE_ENCODINGS, max_bytes=len(raw) + 1, compat_names=False)[
        "encoding"
    ]
    bom = next((mark for mark in BOMS if raw.startswith(mark)), b"")
    codec = BOMS.get(bom) or _CODECS.get(guess) or str(guess)
    return Decoded(raw, bom, codec, raw[len(bom) :].decode(codec, _error_handler(codec)))
