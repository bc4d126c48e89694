"""The one gate that every path from a model or a mention goes through."""

import fnmatch
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from ..core.errors import ToolError

Use = Literal["list", "read", "create", "change", "remove"]
_SECRET = re.compile(
    r"(?:^|/)(?:\.env(?:[._-][^/]*|rc)?|[^/]+\.env|id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)?"
    r"|[^/]+\.(?:pem|key|p12|pfx|ppk|jks|keystore)|[._]netrc|\.pgpass|\.pypirc|\.git-credentials"
    r"|\.(?:ssh|gnupg)/.+|\.aws/credentials|\.kube/config|\.docker/config\.json)$",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"(?:[./_-]|^)(?:example|sample|template|dist|pub)(?:\.env)?$", re.IGNORECASE)
_WINDOWS_TRAP = re.compile(r":|[. ]$|^(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def looks_secret(relative: str) -> bool:
    return bool(_SECRET.search(relative)) and not _TEMPLATE.search(relative)


class Workspace:
    def __init__(self, root: Path, own_data: Iterable[Path] = (), allow_secrets: Iterable[str] = ()) -> None:
        self.root = root
        self.own_data = tuple(own_data)
        self._allowed_secrets = tuple(allow_secrets)
        # The program's own folders that lie inside the root, as relative paths.
        self.hidden = {self.relative(folder) for folder in self.own_data if folder.is_relative_to(root)}

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def is_secret(self, relative: str) -> bool:
        names = (relative, relative.rpartition("/")[2])
        allowed = any(fnmatch.fnmatch(name, pattern) for pattern in self._allowed_secrets for name in names)
        return not allowed and looks_secret(f"{self.root.name}/{relative}")

    def resolve(self, given: str, use: Use) -> Path:
        """The real path. For `remove`, a link stands for itself; otherwise for its target."""
        if len(given) > 4096 or re.search("[\x00-\x1f\ud800-\udbff]", given):
            raise ToolError("{path!r} is not a valid path. Separate folders with /.", path=given[:200])
        if not given.strip() and use != "list":
            raise ToolError("The path is empty. Give one relative to the workspace, such as src/app.py.")
        if sys.platform != "win32" and "\\" in given and not os.path.lexists(self.root / given):
            given = given.replace("\\", "/")
        foreign_drive = sys.platform != "win32" and re.match(r"[A-Za-z]:/", given)
        share = given.replace("\\", "/").startswith("//") and not Path(given).is_relative_to(self.root)
        if re.match(r"~(?:[/\\]|$)|~[a-z]\w*/", given) or foreign_drive or share:
            raise ToolError("{path} is outside the workspace. Use a path relative to it.", path=given)
        named = self.root / given
        if use == "remove" and named.name != "..":
            real = Path(os.path.realpath(named.parent), named.name)
        else:
            real = Path(os.path.realpath(named))
        if not real.is_relative_to(self.root):
            shown = given if str(real) == given else f"{given} ({real})"
            raise ToolError("{path} is outside the workspace. Use a path relative to it.", path=shown)
        self._check(given, real, use)
        return real

    def _check(self, given: str, real: Path, use: Use) -> None:
        relative = self.relative(real)
        parts, folded = Path(relative).parts, Path(str(real).casefold())  # many file systems ignore case
        own = [Path(str(folder).casefold()) for folder in self.own_data]
        if (
            any(folded.is_relative_to(folder) or (use == "remove" and folder.is_relative_to(folded)) for folder in own)
            and parts
        ):
            raise ToolError("{path} holds agent-cli's own data, which no tool can reach.", path=given)
        if sys.platform == "win32" and any(map(_WINDOWS_TRAP.search, parts)):
            raise ToolError("{path!r} is not a valid path. Separate folders with /.", path=given)
        if use in ("create", "change", "remove"):
            if not parts:
                raise ToolError("That is the workspace itself. Name a file or folder inside it.")
            if ".git" in map(str.casefold, parts):
                raise ToolError("Tools cannot change .git.")
        if use in ("read", "change") and self.is_secret(relative):
            raise ToolError(
                "{path} is a secret file. Only the user can allow it, with allow_secrets in config.toml.", path=given
            )
