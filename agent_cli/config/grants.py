"""What the user has allowed or trusted for good in one workspace."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..core.errors import ConfigError
from .folders import Folders, save_private

VERSION = 1


class Grants:
    def __init__(self, folders: Folders, root: Path) -> None:
        self._root = root
        self._path = folders.of_workspace("grants", root).with_suffix(".json")

    def _read(self) -> dict[str, Any]:
        empty = {"version": VERSION, "workspace": str(self._root), "allow": [], "hosts": [], "trusted": {}}
        try:
            stored = empty | json.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError, TypeError):  # a damaged file only means being asked again
            return empty
        if stored["version"] != VERSION:
            raise ConfigError("{path} was written by a newer agent-cli. Upgrade to read it.", path=self._path)
        return dict(stored)

    def allowed(self) -> set[str]:
        return set(self._read()["allow"])

    def allow(self, names: set[str]) -> None:
        stored = self._read()
        save_private(self._path, json.dumps(stored | {"allow": sorted({*stored["allow"], *names})}))

    def hosts(self) -> set[str]:
        return set(self._read()["hosts"])

    def allow_host(self, name: str) -> None:
        stored = self._read()
        save_private(self._path, json.dumps(stored | {"hosts": sorted({*stored["hosts"], name})}))

    def trusts(self, file: str, content: str) -> bool:
        """Whether this content of a file is trusted. Trust lapses when the file changes."""
        return bool(self._read()["trusted"].get(file) == _fingerprint(content))

    def trust(self, file: str, content: str) -> None:
        stored = self._read()
        stored["trusted"][file] = _fingerprint(content)
        save_private(self._path, json.dumps(stored))


def _fingerprint(content: str) -> str:
    return hashlib.sha256(content.encode(errors="replace")).hexdigest()
