"""The changes to the disk themselves: replacing a file in one step, and making and removing folders."""

import contextlib
import os
import shutil
import signal
import stat
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_WAITS_FOR_A_FILE = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0) if sys.platform == "win32" else ()


def once_free(operation: Callable[[], T]) -> T:
    """Retries for two seconds on Windows, which refuses a file that another program, such as a scanner, has open."""
    for seconds in _WAITS_FOR_A_FILE:
        with contextlib.suppress(PermissionError):
            return operation()
        time.sleep(seconds)
    return operation()


def draft_of(path: Path) -> Path:
    """The temporary file for a path. Its name is fixed, so that the draft of a killed process can be found."""
    return path.with_name(f".agent-cli-{zlib.crc32(os.fsencode(path.name)):08x}.tmp")


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Puts off a request to end the process that nothing would handle, as it skips all clean-up."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    fatal, arrived = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL], list[int]()
    for number in fatal:
        signal.signal(number, lambda number, _frame: arrived.append(number))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if arrived:
            signal.raise_signal(arrived[0])


def _lift_read_only(path: Path) -> None:
    """Windows refuses to delete or replace a read-only file or folder."""
    if (
        sys.platform == "win32"
        and os.path.exists(path)
        and not is_link(path)
        and not path.stat().st_mode & stat.S_IWRITE
    ):
        os.chmod(path, stat.S_IWRITE)


def _unlink(path: Path) -> None:
    _lift_read_only(path)
    once_free(lambda: path.unlink(missing_ok=True))


def is_link(path: str | Path) -> bool:
    """Whether it is a symbolic link, or a Windows junction."""
    try:
        info = os.lstat(path)
    except OSError:
        return False
    if sys.platform == "win32" and info.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return stat.S_ISLNK(info.st_mode)


def is_real_folder(path: Path) -> bool:
    return path.is_dir() and not is_link(path)


def remove(path: Path) -> None:
    """Deletes a file, a link or a whole folder, however deep, and whether or not it is read-only."""
    places, folders = [path], []
    for place in places:
        if is_real_folder(place):
            if not os.access(place, os.R_OK | os.W_OK | os.X_OK):
                place.chmod(place.stat().st_mode | stat.S_IRWXU)
            folders.append(place)
            places += place.iterdir()
        else:
            _unlink(place)
    for folder in reversed(folders):
        _lift_read_only(folder)
        folder.rmdir()


def make_folders(folder: Path) -> None:
    """As `mkdir -p`. The library's own recurses, and so fails in a very deep tree."""
    for place in reversed(missing_folders(folder)):
        place.mkdir(exist_ok=True)


def missing_folders(folder: Path) -> list[Path]:
    """The folder and those above it that do not exist, the deepest first."""
    missing = []
    while not os.path.lexists(folder) and folder != folder.parent:
        missing.append(folder)
        folder = folder.parent
    return missing


@_undisturbed()
def write_atomically(path: Path, data: bytes, mode: int) -> None:
    """Replaces a file. A failure at any point, a full disk included, leaves the old file whole."""
    draft = draft_of(path)
    _unlink(draft)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.is_file() and not path.is_symlink():
            with contextlib.suppress(OSError):  # not every file system has owners and extended attributes
                shutil.copystat(path, draft)
                if sys.platform != "win32":
                    os.chown(draft, path.stat().st_uid, path.stat().st_gid)
            os.utime(draft)
        with contextlib.suppress(PermissionError):
            os.chmod(draft, mode)
        _lift_read_only(path)
        once_free(lambda: os.replace(draft, path))
    finally:
        _unlink(draft)
