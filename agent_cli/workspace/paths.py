"""Finding the file that a model names."""

import contextlib
import itertools
import os
import re
import stat
import unicodedata
from pathlib import Path

from ..core.errors import ToolError
from ..core.text import nearest
from .gate import Use, Workspace
from .ignore import Ignore
from .places import names_in

# The no-break space and its narrow and figure-wide kinds.
_NO_BREAK_SPACE = re.compile("[\u00a0\u2007\u202f]")


def plain_name(name: str) -> str:
    """The name with one Unicode form and one kind of space, as a reader cannot tell them apart."""
    if name.isascii():
        return name
    return _NO_BREAK_SPACE.sub(" ", unicodedata.normalize("NFC", name))


def locate(workspace: Workspace, given: str, use: Use) -> Path:
    """The real path. A missing name stands for the one in its folder that looks the same."""
    path = workspace.resolve(given, use)
    if os.path.lexists(path):
        return path
    folder = next(place for place in path.parents if os.path.lexists(place))
    name, *rest = path.relative_to(folder).parts
    other = _look_alike(folder, name)
    if other == name or not os.path.exists(folder / other):
        return path
    return locate(workspace, str(folder.joinpath(other, *rest)), use)


async def fetch_unsaved_text(workspace: Workspace, given: str) -> None:
    """Asks the user's editor, if there is one, for the file as it has it."""
    if workspace.buffers.editor:
        with contextlib.suppress(ToolError):  # the tool says what is wrong with the path
            await workspace.buffers.look(locate(workspace, given, "read"))


def _look_alike(folder: Path, name: str) -> str:
    with contextlib.suppress(OSError):
        fitting = [other for other in os.listdir(folder) if plain_name(other) == plain_name(name)]
        if len(fitting) == 1:
            return fitting[0]
    return name


def missing(workspace: Workspace, path: Path, to_be_written: bool = False) -> ToolError:
    relative = workspace.relative(path)
    for other in itertools.islice(Ignore(workspace).walk(), 2000):
        if other.rpartition("/")[2] == path.name and not workspace.withheld(other):
            return ToolError(
                "{path} does not exist. Did you mean {other}?", path=relative, other=other
            )
    close = nearest(path.name, names_in(path.parent)[:500]) if path.parent.is_dir() else None
    if close and nearest(path.stem, [Path(close).stem]):  # a shared extension alone is no likeness
        other = workspace.relative(path.parent / close)
        if not workspace.withheld(other):
            return ToolError(
                "{path} does not exist. Did you mean {other}?", path=relative, other=other
            )
    if to_be_written:
        return ToolError("{path} does not exist. Make it with CREATE_FILE.", path=relative)
    return ToolError("{path} does not exist.", path=relative)


def require_file(workspace: Workspace, path: Path) -> int:
    """The size of a regular file. Opening anything but a regular file could block for ever."""
    if not path.exists():
        raise missing(workspace, path)
    info = path.stat()
    if stat.S_ISDIR(info.st_mode):
        raise ToolError("{path} is a folder, not a file.", path=workspace.relative(path))
    if not stat.S_ISREG(info.st_mode):
        raise ToolError("{path} is not a regular file.", path=workspace.relative(path))
    return info.st_size
