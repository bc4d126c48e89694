"""`@path` in the user's own words."""

import os
import re
from dataclasses import replace
from pathlib import Path

from ..core.events import Notice
from ..core.i18n import _
from ..dialects.formats import attached
from ..history.entries import User
from ..tools.scope import Scope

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


async def mentions(scope: Scope, request: User) -> str:
    """Reads what a request mentions. Pictures are added to the request itself."""
    if "@" not in request.text:
        return ""

    def warn(path: str, reason: str) -> None:
        scope.emit(Notice(_("@{path} is not attached: {reason}", path=path, reason=reason)))

    paths: dict[str, None] = {}
    for match in _MENTION.finditer(_CODE.sub("", request.text)):
        word = match[1] or match[2]
        is_decorator = re.match(r"\s*\n\s*(?:def |class |async |@)", match.string[match.end() : match.end() + 40])
        if not is_decorator and "\0" not in word and (path := _existing(scope.workspace.root, word)):
            paths[path] = None
        elif not is_decorator and (re.search(r"\w/\w.*\.\w", word) or word.startswith(("~/", "../"))):
            warn(word, _("{path} does not exist.", path=word))
    parts = []
    for path in list(paths)[:MAX_MENTIONS]:
        tool = scope.toolbox.find("LIST_DIR" if os.path.isdir(scope.workspace.root / path) else "READ_FILE")
        share = min(scope.room, 2 * scope.room // min(len(paths), MAX_MENTIONS))
        outcome = await replace(scope, room=share).run(tool, {"path": path}, announce=False)
        if outcome.ok:
            parts.append(attached(path, outcome.text))
            request.images += outcome.images
        else:
            warn(path, outcome.summary)
    if len(paths) > MAX_MENTIONS:
        scope.emit(Notice(_("Only the first {count} mentions are attached.", count=MAX_MENTIONS)))
    return "\n".join(parts)
