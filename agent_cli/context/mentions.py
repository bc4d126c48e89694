"""`@path` in the user's own words, and attached pictures."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from ..errors import ConfigError, ToolError
from ..i18n import _
from ..protocol.formats import attached
from ..text import clip
from ..tools.reading import MAX_IMAGE_BYTES, Reading, image_url
from ..workspace.gate import Workspace

MAX_MENTIONS = 20
# Chinese has no spaces, so a mention may follow a Chinese character; it never follows the name in an e-mail address.
_MENTION = re.compile(r"""(?<![A-Za-z0-9_.+@-])@(?:"([^"\n]+)"|([^\s"'`,;()<>，。；：！？、（）]+))""")
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


def _existing(root: Path, word: str) -> str | None:
    """The longest start of the word that names something, if only punctuation or Chinese follows it."""
    for end in range(min(len(word), 300), 0, -1):
        rest = word[end:]
        if (not rest or not rest[0].isascii() or not rest.strip(".:!?]}")) and os.path.lexists(root / word[:end]):
            return word[:end] if word[:end].strip(".") or not rest else None
    return None


def attach(
    text: str, workspace: Workspace, reading: Reading, budget: int, warn: Callable[[str], None]
) -> tuple[str, list[str]]:
    """The text and the pictures that the mentions stand for."""
    paths: dict[str, None] = {}
    for match in _MENTION.finditer(_CODE.sub("", text)):
        word = match[1] or match[2]
        is_decorator = re.match(r"\s*\n\s*(?:def |class |async |@)", match.string[match.end() : match.end() + 40])
        if not is_decorator and "\0" not in word and (path := _existing(workspace.root, word)):
            paths[path] = None
        elif not is_decorator and (re.search(r"\w/\w.*\.\w", word) or word.startswith(("~/", "../"))):
            warn(_("@{path} is not attached: {reason}", path=word, reason=_("{path} does not exist.", path=word)))
    parts, images = [], []
    for path in list(paths)[:MAX_MENTIONS]:
        try:
            outcome = reading.list_dir(path) if workspace.resolve(path, "list").is_dir() else reading.read_file(path)
        except (ToolError, OSError) as error:
            warn(_("@{path} is not attached: {reason}", path=path, reason=error))
            continue
        share = 2 * budget // min(len(paths), MAX_MENTIONS)
        parts.append(attached(path, clip(outcome.text, share, "; use READ_FILE")))
        images += outcome.images
    if len(paths) > MAX_MENTIONS:
        warn(_("Only the first {count} mentions are attached.", count=MAX_MENTIONS))
    return "\n".join(parts), images


def load_image(path: str | os.PathLike[str]) -> str:
    """A picture that the user names outside a request, so it may lie anywhere."""
    try:
        with open(path, "rb") as file:
            url = image_url(file.read(MAX_IMAGE_BYTES + 1), str(path))
    except OSError as error:
        raise ConfigError("Cannot read {path}: {reason}.", path=path, reason=error.strerror) from None
    except ToolError as error:
        raise ConfigError(str(error)) from None
    if url is None:
        raise ConfigError("{path} is not a PNG, JPEG, GIF or WebP picture.", path=path)
    return url
