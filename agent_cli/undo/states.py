"""What is at a path, as a short string that can be stored and compared.

Only this module builds such a string or looks inside one. These are its kinds:

- `None`: nothing.
- `f:MODE:SHA256`: a small file.
- `b:MODE:SHA256:BYTES`: a large file, by the hash of its list of pieces and the bytes they take.
- `p:MODE:OFFSET:SIZE:CRC`: a file that is still in the pack, the first copy of a large tree.
- `d:MODE`: a folder.
- `l:TARGET`: a link.
- `r:STAMP`: a folder that a tool can make again.
- `x:STAMP`: anything else that the journal does not hold.
- `?`: not known.
"""

import hashlib
import os
import re
import stat
from collections.abc import Callable
from typing import NamedTuple

from ..workspace import TO_ENTER, open_file, place_of

MAX_FILE_BYTES = 20 << 20
UNKNOWN = "?"
UNREADABLE = "x:unreadable"
REPOSITORY = "x:git"
DAMAGED_COPY = "x:damaged"  # a file whose copy in the pack cannot be read
UNDAMAGED = "x:whole"  # a part of a repository, before it became `DAMAGED`
DAMAGED = "x:damaged by a command"
State = str | None

# A file's state as far as its hash: `f:644:` and 64 hexadecimal digits.
_FILE_STATE = re.compile(r"[fb]:[0-7]+:[0-9a-f]{64}")


class Change(NamedTuple):
    path: str
    before: State
    after: State


NOT_RECORDED = Change(".", "x:before", "x:after")  # stands for whatever a command did unwatched


class PackedFile(NamedTuple):
    mode: int
    offset: int
    size: int
    checksum: int


def is_kept(state: State) -> bool:
    """Whether the journal holds all that is needed to bring this back."""
    return state is None or state[0] in "fbdl"


def is_unkept_entry(state: State) -> bool:
    """Whether it is known only by a stamp, and is not a folder that a tool can make again."""
    return state is not None and state[0] == "x"


def is_unkept_file(state: State) -> bool:
    """Whether it is a file known only by its stamp: a size and a time, not a folder's number."""
    if state is None or not is_unkept_entry(state):
        return False
    return state.count(":") == 2 and state[2].isdigit()


def unkept_size(state: State) -> int:
    return int(state.split(":")[1]) if state and is_unkept_file(state) else 0


def is_small_file(state: State) -> bool:
    return state is not None and state[0] == "f"


def is_large(state: State) -> bool:
    return state is not None and state[0] == "b"


def stored_size(state: State) -> int:
    return int(state.split(":")[3]) if state and is_large(state) else 0


def is_remade_folder(state: State) -> bool:
    return state is not None and state[0] == "r"


def is_folder(state: State) -> bool:
    return state is not None and state[0] == "d"


def is_symlink(state: State) -> bool:
    return state is not None and state[0] == "l"


def is_packed(state: State) -> bool:
    return state is not None and state[0] == "p"


def are_of_one_kind(state: str, other: str) -> bool:
    return state[0] == other[0]


def is_file(change: Change) -> bool:
    """Whether anything but a folder was there, before or after."""
    return any(state and not is_folder(state) for state in (change.before, change.after))


def mode_text(state: str) -> str:
    """The mode in octal digits."""
    return state.split(":")[1]


def mode_of(state: str) -> int:
    return int(mode_text(state), 8)


def link_target(state: str) -> str:
    return state[2:]


def packed_file(state: str) -> PackedFile:
    """Where a packed state says that its file is. Raises ValueError if the state is damaged."""
    _kind, mode, offset, size, checksum = state.split(":")
    return PackedFile(int(mode, 8), int(offset), int(size), int(checksum))


def file_states_in(text: str) -> list[str]:
    """The states of small and large files in a stored text, each cut off after its hash."""
    return _FILE_STATE.findall(text)


def digest_of(state: State) -> str | None:
    return state.split(":")[2] if state and state[0] in "fb" else None


def file_state(content: bytes, mode: int) -> str:
    return f"f:{stat.S_IMODE(mode):o}:{hashlib.sha256(content).hexdigest()}"


def large_file_state(layout: bytes, mode: int, stored_bytes: int) -> str:
    """`layout` is the encoded list of the file's pieces."""
    return f"b:{stat.S_IMODE(mode):o}:{hashlib.sha256(layout).hexdigest()}:{stored_bytes}"


def packed_state(mode: int, offset: int, size: int, checksum: int) -> str:
    return f"p:{mode & 0o7777:o}:{offset}:{size}:{checksum}"


def folder_state(mode: int) -> str:
    return f"d:{mode & 0o7777:o}"


def remade_folder_state(stamp: int) -> str:
    return f"r:{stamp}"


def unkept_state(stamp: int | str) -> str:
    return f"x:{stamp}"


def read_state(
    path: str, keep: Callable[[str, bytes], None] | None = None, limit: int = MAX_FILE_BYTES
) -> State:
    """What is at a path, which must be a real one.

    What the user's own modes forbid is read all the same.
    """
    try:
        with place_of(path, TO_ENTER) as place:
            info = place.status()
            if stat.S_ISDIR(info.st_mode):
                return folder_state(info.st_mode)
            if stat.S_ISLNK(info.st_mode):
                return f"l:{os.readlink(place.name, dir_fd=place.folder)}"
            if not stat.S_ISREG(info.st_mode) or info.st_size > limit:
                return unkept_state(f"{info.st_size}:{info.st_mtime_ns}")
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
