"""Reading and changing the small files that users write."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.errors import ConfigError
from .folders import save_private

MAX_SETTINGS_BYTES = 1 << 20
CONFIG_VERSION = 1


def read_text(path: Path) -> str:
    """A small file of the user's, however their editor saved it."""
    from ..core.encoding import decode

    try:
        with path.open("rb") as file:
            raw = file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        raise ConfigError(
            "Cannot read {path}: {reason}.", path=path, reason=error.strerror
        ) from None
    if len(raw) > MAX_SETTINGS_BYTES:
        raise ConfigError("{path} is larger than 1 MB.", path=path)
    return decode(raw).text.replace("\r\n", "\n").replace("\r", "\n")


def read_config(path: Path) -> dict[str, Any]:
    """The values of `config.toml`, not checked yet."""
    if not path.exists():
        return {}
    import tomllib

    # Web pages and Chinese input methods put these in place of a space.
    text = read_text(path).replace("\u00a0", " ").replace("\u3000", " ")
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            "{path} is not valid TOML: {reason}. "
            "Text needs straight quotes, and a Windows path 'single' ones.",
            path=path,
            reason=error,
        ) from None
    version = values.get("version")
    if isinstance(version, int) and version > CONFIG_VERSION:
        raise ConfigError("{path} was written by a newer agent-cli. Upgrade to read it.", path=path)
    return values


def update_config(path: Path, values: Mapping[str, str]) -> None:
    """Sets keys, or removes those whose value is empty. The user's comments stay."""
    import tomlkit

    text = read_text(path) if path.exists() else f"version = {CONFIG_VERSION}\n"
    document = tomlkit.parse(text)
    for key, value in values.items():
        if value:
            document[key] = value
        else:
            document.pop(key, None)
    save_private(path, tomlkit.dumps(document))
