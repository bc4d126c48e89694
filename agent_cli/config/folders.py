"""Where the program keeps its own files."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..core.home import own_folders


@dataclass(frozen=True)
class Folders:
    config: Path
    data: Path
    cache: Path

    @classmethod
    def find(cls) -> "Folders":
        return cls(*(Path(folder).resolve() for folder in own_folders()))

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def all(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys((self.config, self.data, self.cache)))

    def of_workspace(self, kind: str, root: Path) -> Path:
        import hashlib

        return (
            self.data / kind / hashlib.sha256(os.fsencode(os.path.normcase(root))).hexdigest()[:16]
        )


def make_private(folder: Path) -> Path:
    """Creates the folder, and any missing parent, for its owner only."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def save_private(path: Path, text: str) -> None:
    """Replaces a file in one step; only its owner can read the new one."""
    make_private(path.parent)
    path = path.resolve()  # dotfile managers link it
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        with open(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8"
        ) as file:
            file.write(text)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
