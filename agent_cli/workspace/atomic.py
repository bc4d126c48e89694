"""The changes to the disk: replacing a file in one step, and making and removing folders.

Every path is a real one, and no link on the way to it is followed. `borrow` is that of
`places.opened_folder`.
"""

import contextlib
import os
import signal
import stat
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

from .places import (
    TO_CHANGE,
    TO_LIST,
    Place,
    entries_of,
    is_link_status,
    open_file,
    opened_folder,
    place_in,
    place_of,
    set_mode,
)

T = TypeVar("T")
_WAITS_FOR_A_FILE = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0) if sys.platform == "win32" else ()


def once_free(operation: Callable[[], T]) -> T:
    """Runs an operation, and on Windows retries it for two seconds.

    Windows refuses a file that another program, such as a scanner, has open.
    """
    for seconds in _WAITS_FOR_A_FILE:
        with contextlib.suppress(PermissionError):
            return operation()
        time.sleep(seconds)
    return operation()


def draft_of(path: Path) -> Path:
    """The temporary file for a path.

    Its name is fixed, so that the draft of a killed process can be found.
    """
    return path.with_name(f".agent-cli-{zlib.crc32(os.fsencode(path.name)):08x}.tmp")


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Puts off a request to end the process that nothing would handle, as it skips all clean-up."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    arrived: list[int] = []
    for number in fatal:
        signal.signal(number, lambda number, _frame: arrived.append(number))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if arrived:
            signal.raise_signal(arrived[0])


def _lift_read_only(place: Place) -> None:
    """Windows refuses to delete or replace a read-only file or folder."""
    if sys.platform == "win32":
        with contextlib.suppress(OSError):
            if not place.status().st_mode & stat.S_IWRITE:
                set_mode(place, stat.S_IWRITE)


def _unlink(place: Place) -> None:
    _lift_read_only(place)
    with contextlib.suppress(FileNotFoundError):
        once_free(lambda: os.unlink(place.name, dir_fd=place.folder))


def is_link(path: str | Path) -> bool:
    try:
        return is_link_status(os.lstat(path))
    except OSError:
        return False


def is_folder_status(info: os.stat_result) -> bool:
    return stat.S_ISDIR(info.st_mode) and not is_link_status(info)


def is_real_folder(path: Path) -> bool:
    return path.is_dir() and not is_link(path)


def remove_file(path: Path, borrow: int = 0) -> None:
    """Deletes a file or a link, if it is there."""
    with contextlib.suppress(FileNotFoundError), place_of(path, borrow) as place:
        _unlink(place)


def remove_empty_folder(path: Path, borrow: int = 0) -> None:
    with place_of(path, borrow) as place:
        _lift_read_only(place)
        os.rmdir(place.name, dir_fd=place.folder)


def remove(path: Path, borrow: int = 0) -> None:
    """Deletes a file, a link or a whole folder, however deep, and even if it is read-only."""
    with place_of(path, borrow) as place:
        if not is_folder_status(place.status()):
            _unlink(place)
            return
    folders = [path]
    for folder in folders:
        with entries_of(folder, TO_LIST) as entries:
            is_folder = {
                entry.name: is_folder_status(entry.stat(follow_symlinks=False)) for entry in entries
            }
        with opened_folder(folder, TO_CHANGE) as handle:
            for name in is_folder:
                if is_folder[name]:
                    folders.append(folder / name)
                else:
                    _unlink(place_in(handle, folder, name))
    for folder in reversed(folders):
        remove_empty_folder(folder, borrow if folder == path else TO_CHANGE)


def rename(source: Path, destination: Path, borrow: int = 0) -> None:
    with place_of(source, borrow) as old, place_of(destination, borrow) as new:
        os.rename(old.name, new.name, src_dir_fd=old.folder, dst_dir_fd=new.folder)


def make_folders(folder: Path, borrow: int = 0) -> None:
    """As `mkdir -p`. The library's own recurses, and so fails in a very deep tree."""
    for missing in reversed(missing_folders(folder)):
        with place_of(missing, borrow) as place, contextlib.suppress(FileExistsError):
            os.mkdir(place.name, dir_fd=place.folder)


def missing_folders(folder: Path) -> list[Path]:
    """The folder and those above it that do not exist, the deepest first."""
    missing = []
    while not os.path.lexists(folder) and folder != folder.parent:
        missing.append(folder)
        folder = folder.parent
    return missing


def write_atomically(path: Path, data: bytes, mode: int) -> None:
    with replacing(path, mode) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path, mode: int, borrow: int = 0) -> Iterator[BinaryIO]:
    """A new file to fill, which then takes the path.

    Any failure, a full disk included, leaves the old file whole.
    """
    with _undisturbed(), opened_folder(path.parent, borrow) as folder:
        target = place_in(folder, path.parent, path.name)
        draft = place_in(folder, path.parent, draft_of(path).name)
        _unlink(draft)
        try:
            with open(
                draft.name,
                "xb",
                opener=lambda name, flags: os.open(name, flags, 0o600, dir_fd=folder),
            ) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
                _inherit(target, file.fileno())
                with contextlib.suppress(PermissionError):  # not every file system has modes
                    os.chmod(draft.name if sys.platform == "win32" else file.fileno(), mode)
            _lift_read_only(target)
            once_free(
                lambda: os.replace(draft.name, target.name, src_dir_fd=folder, dst_dir_fd=folder)
            )
        finally:
            _unlink(draft)


def _inherit(old: Place, new: int) -> None:
    """Gives a draft what the file has beside its bytes and mode.

    It does so as far as the file system and the user's rights allow.
    """
    if sys.platform == "linux":
        with contextlib.suppress(OSError), open_file(old) as file:
            for name in os.listxattr(file.fileno()):
                with contextlib.suppress(OSError):
                    os.setxattr(new, name, os.getxattr(file.fileno(), name))
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            info = old.status()
            if stat.S_ISREG(info.st_mode):
                os.fchown(new, info.st_uid, info.st_gid)
                if sys.platform == "darwin" and info.st_flags:
                    os.chflags(f"/dev/fd/{new}", info.st_flags)
