"""What commands read in place of a secret file: its settings, with similar made-up values."""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import IO

from ...config.files import MAX_SETTINGS_BYTES
from ...config.folders import save_private
from ...workspace import SHORTEST_RANDOM, Content, is_word

SHORTEST_NUMBER = 12  # long enough to be told from any other, and still a 64-bit integer
LONGEST = 256
# The prefix that tells a long token's kind, such as `ghp_`, `sk-proj-` or `0x`.
_KIND_OF_TOKEN = re.compile(
    r"(?:(?:[a-z]{2,6}|base64|github)[_:-]){1,2}(?=.{16})|0x(?=[0-9a-fA-F]{16})"
)
# An id such as `123e4567-e89b-42d3-a456-426614174000`.
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


class StandIns:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.real_of: dict[str, str] = {}  # by made-up value
        # Each by the made-up value in the text that stands for it.
        self._whole_files: dict[str, Path] = {}
        self._made_up: dict[str, str] = {}

    @property
    def values(self) -> list[str]:
        return [*self.real_of, *self._whole_files]

    def file_for(self, path: Path, content: Content) -> Path:
        """Writes the stand-in if it is not there yet."""
        if content.is_secret_as_a_whole:
            mark = _digest(str(path))[:32]
            self._whole_files[mark] = path
            text = _text_for_a_whole_file(mark)
        else:
            text = self._with_made_up_values(path, content)
        # A running job may have the old one mounted, so another text gets another name.
        file = self._folder / _digest(f"{path}\0{text}")[:24]
        if not file.exists():
            save_private(file, text)
        return file

    def _with_made_up_values(self, path: Path, content: Content) -> str:
        pieces: list[str] = []
        position = 0
        for span in content.spans:
            real = content.text[span.start : span.end]
            if real not in self._made_up:
                self._make_up(real, seed=f"{path}\0{span.name}")
            pieces += content.text[position : span.start], self._made_up[real]
            position = span.end
        text = "".join(pieces) + content.text[position:]
        # A secret may also stand under a name that does not give it away.
        for real, made_up in self._made_up.items():
            if len(real) >= 6 and not is_word(real) and real not in self.real_of:
                as_a_whole_word = rf"(?<![^\W_]){re.escape(real)}(?![^\W_])"
                text = re.sub(as_a_whole_word, made_up, text)
        return text

    def _make_up(self, real: str, seed: str) -> None:
        """Makes up a value to stand for a real one.

        It comes from its place alone, so it tells nothing of the real one, and is the same next
        time.
        """
        made_up = _shaped_like(real, _digest(seed))
        while made_up in self.real_of:
            seed += "+"
            made_up = _shaped_like(real, _digest(seed))
        self._made_up[real] = made_up
        self.real_of[made_up] = real

    def put_back(self, path: Path) -> None:
        """Puts the real values into a secret file that a command wrote, as by `cp .env a.env`."""
        with contextlib.suppress(OSError), _opened_in_place(path) as file:
            written = file.read(MAX_SETTINGS_BYTES + 1)
            meant = self._with_real_values(written)
            if meant != written and len(written) <= MAX_SETTINGS_BYTES:
                file.seek(0)
                file.write(meant)
                file.truncate()

    def _with_real_values(self, data: bytes) -> bytes:
        for mark, source in self._whole_files.items():
            stand_in = _text_for_a_whole_file(mark).encode()
            if stand_in in data:
                with _opened_in_place(source, "rb") as file:
                    data = data.replace(stand_in, file.read())
        for made_up, real in self.real_of.items():
            data = data.replace(made_up.encode(), real.encode(errors="surrogateescape"))
        return data


def _opened_in_place(path: Path, mode: str = "r+b") -> IO[bytes]:
    """The file at this real path, and not one that a link swapped in since would lead to."""
    file = open(  # noqa: SIM115
        path, mode, opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))
    )
    if os.path.realpath(f"/proc/self/fd/{file.fileno()}") != str(path):
        file.close()
        raise FileNotFoundError(path)
    return file


def _text_for_a_whole_file(mark: str) -> str:
    return f'This stands in for a secret file, which takes needs=["secrets"]. {mark}\n'


def _digest(text: str) -> str:
    return hashlib.shake_128(text.encode(errors="surrogatepass")).hexdigest(LONGEST)


def _shaped_like(real: str, digits: str) -> str:
    """A value with a real key's length and prefix, as programs check these and its alphabet.

    Hexadecimal digits fit nearly every alphabet.
    """
    if real.isdecimal():
        return str(int(f"1{digits}", 16))[: max(len(real), SHORTEST_NUMBER)]
    if _UUID.fullmatch(real):
        return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:32]}"
    kind = _KIND_OF_TOKEN.match(real)
    is_only_words = real.replace("-", "").replace("_", "").isalpha()
    prefix = kind[0] if kind and not is_only_words else ""
    padding = real[len(real.rstrip("=")) :][:2]
    length = min(max(len(real) - len(prefix) - len(padding), SHORTEST_RANDOM), LONGEST)
    return prefix + digits[:length] + padding
