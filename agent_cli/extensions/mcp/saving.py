"""Adding a server to `config.toml` or `.mcp.json`, or with None removing it.

Nothing else in the file changes.
"""

import json
import re
import stat
from pathlib import Path

from ...config.files import CONFIG_VERSION, read_text
from ...config.folders import make_private
from ...core.encoding import decode
from ...core.errors import ConfigError
from ...workspace import changed_ranges, rewrite, write_atomically
from .config import Config, project_document


def _write(path: Path, text: str, mode: int) -> None:
    """Keeps the file's encoding and line ends, and a dotfile manager's link to it."""
    old = decode(path.read_bytes() if path.exists() else b"")
    write_atomically(path.resolve(), rewrite(old, text), mode)


def save_in_config(path: Path, name: str, server: Config | None) -> None:
    import tomlkit
    from tomlkit.items import InlineTable

    before = read_text(path) if path.exists() else f"version = {CONFIG_VERSION}\n"
    try:
        document = tomlkit.parse(before)
        wanted = {**document.unwrap().get("mcp", {}), name: server}
        servers = document.get("mcp")
        if server is None:
            del document["mcp"][name], wanted[name]
            after = _with_comments_back(before, tomlkit.dumps(document))
        elif isinstance(servers, InlineTable):
            servers[name] = server
            after = tomlkit.dumps(document)
        else:
            after = before.rstrip("\n") + "\n\n" + tomlkit.dumps({"mcp": {name: server}})
        if tomlkit.parse(after).unwrap().get("mcp", {}) != wanted:
            raise ValueError(f"mcp.{name}")
    except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
        raise ConfigError(
            "{path} cannot be changed safely ({reason}). Edit it by hand.", path=path, reason=error
        ) from None
    make_private(path.parent)
    _write(path, after, 0o600)


def _with_comments_back(before: str, after: str) -> str:
    """The new text, with the comments that went with a removed table.

    To a TOML parser, the comment above a table is the end of the table before it.
    """
    old = before.split("\n")
    new = after.split("\n")
    for old_start, old_end, new_start, new_end in reversed(changed_ranges(old, new)):
        lost = [line for line in old[old_start:old_end] if line not in new[new_start:new_end]]
        new[new_start:new_start] = [line for line in lost if line.lstrip().startswith("#")]
    return "\n".join(new)


def save_in_project(path: Path, name: str, server: Config | None) -> None:
    if path.is_symlink() and not path.resolve().is_relative_to(path.parent):
        raise ConfigError(
            "{path} is outside the workspace. Use a path relative to it.", path=path.resolve()
        )
    before = read_text(path) if path.exists() else ""
    document, servers = project_document(path, before)
    if server is None:
        del servers[name]
    else:
        servers[name] = server
    first_indent = re.search(r"(?m)^[ \t]+", before)
    indent = first_indent[0] if first_indent else "  "
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o644
    _write(path, json.dumps(document, indent=indent, ensure_ascii=False) + "\n", mode)
