"""What is at a path, as a short string that can be stored and compared.

`None`: nothing. `f:MODE:SHA256`: a file. `d:MODE`: a folder. `l:TARGET`: a link.
`b:MODE:SHA256:BYTES`: a large file, by the hash of its list of pieces and the bytes that they take.
`r:STAMP`: a folder that a tool can make again. `x:STAMP`: anything else that the journal does not hold.
`?`: not known.
"""

import hashlib
import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from ..workspace import TO_ENTER, open_file, place_of

MAX_FILE_BYTES = 20 << 20
UNKNOWN = "?"
UNREADABLE = "x:unreadable"
REPOSITORY = "x:git"
State = str | None


class Change(NamedTuple):
    path: str
    before: State
    after: State


NOT_RECORDED = Change(".", "x:before", "x:after")  # stands for whatever a command did unwatched


def is_kept(state: State) -> bool:
    return state is None or state[0] in "fbdl"


def is_unkept_file(state: State) -> bool:
    """Its stamp is a size and a time, where that of a folder is one number."""
    return state is not None and state[0] == "x" and state.count(":") == 2 and state[2].isdigit()


def unkept_size(state: State) -> int:
    return int(state.split(":")[1]) if state and is_unkept_file(state) else 0


def is_large(state: State) -> bool:
    return state is not None and state[0] == "b"


def stored_size(state: State) -> int:
    return int(state.split(":")[3]) if state and is_large(state) else 0


def is_remade_folder(state: State) -> bool:
    return state is not None and state[0] == "r"


def is_folder(state: State) -> bool:
    return state is not None and state[0] == "d"


def is_file(change: Change) -> bool:
    """Whether anything but a folder was there, before or after."""
    return any(state and not is_folder(state) for state in (change.before, change.after))


def mode_of(state: str) -> int:
    return int(state.split(":")[1], 8)


def digest_of(state: State) -> str | None:
    return state.split(":")[2] if state and state[0] in "fb" else None


def file_state(content: bytes, mode: int) -> str:
    return f"f:{stat.S_IMODE(mode):o}:{hashlib.sha256(content).hexdigest()}"


def read_state(
    path: str, keep: Callable[[str, bytes], None] | None = None, limit: int = MAX_FILE_BYTES
) -> State:
    """The path is a real one. What the user's own modes forbid is read all the same."""
    try:
        with place_of(path, TO_ENTER) as place:
            info = place.status()
            if stat.S_ISDIR(info.st_mode):
                return f"d:{stat.S_IMODE(info.st_mode):o}"
            if stat.S_ISLNK(info.st_mode):
                return f"l:{os.readlink(place.name, dir_fd=place.folder)}"
            if not stat.S_ISREG(info.st_mode) or info.st_size > limit:
                return f"x:{info.st_size}:{info.st_mtime_ns}"
            with open_file(place, borrow=True) as file:
                content = file.read(info.st_size + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return UNREADABLE
    state = file_state(content, info.st_mode)
    if keep:
        keep(state, content)
    return state


def backwards(changes: list[Change]) -> list[Change]:
    return [Change(path, after, before) for path, before, after in reversed(changes)]


def net(changes: list[Change]) -> list[Change]:
    """One change for each path that ended other than it began."""
    merged: dict[str, Change] = {}
    for change in changes:
        merged[change.path] = merged.get(change.path, change)._replace(after=change.after)
    return sorted(change for change in merged.values() if change.before != change.after)
