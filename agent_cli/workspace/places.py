"""Reaching a real path without following any link.

The gate judges a name, and a running job can turn a folder of that name into a link a moment later.
So whatever reads or changes a judged path opens its folder here, and works relative to that open
folder. A link on the way raises `NotADirectoryError`, as a file on the way would.
"""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

AnyPath = str | Path
# What a caller may borrow: permissions that the user has taken from a folder of their own, and can
# give back.
TO_ENTER = os.X_OK
TO_LIST = os.X_OK | os.R_OK
TO_CHANGE = os.X_OK | os.W_OK


class Place(NamedTuple):
    """The arguments that name an entry to `os`: `os.unlink(place.name, dir_fd=place.folder)`."""

    folder: int | None
    name: str

    def status(self) -> os.stat_result:
        return os.stat(self.name, dir_fd=self.folder, follow_symlinks=False)


def is_link_status(info: os.stat_result) -> bool:
    """Whether it is a symbolic link, or a Windows junction."""
    if sys.platform == "win32" and info.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return stat.S_ISLNK(info.st_mode)


def _became_a_link(name: str) -> OSError:
    return OSError(errno.ELOOP, "It has become a link", name)


if sys.platform == "win32":
    from .windows_folders import pinned

    @contextlib.contextmanager
    def opened_folder(folder: AnyPath, borrow: int = 0) -> Iterator[int | None]:
        """Keeps the folder in its place, so that its name stays true. Windows has no `dir_fd`."""
        with pinned(os.path.normpath(folder)):
            yield None

    def set_mode(place: Place, mode: int) -> None:
        if is_link_status(place.status()):
            raise _became_a_link(place.name)
        os.chmod(place.name, mode)

    def _open_file(place: Place) -> int:
        handle = os.open(place.name, os.O_RDONLY | os.O_BINARY)
        try:
            if not os.path.samestat(os.fstat(handle), place.status()):
                raise _became_a_link(place.name)
        except OSError:
            os.close(handle)
            raise
        return handle

else:
    _WITHOUT_READING = getattr(os, "O_PATH", os.O_RDONLY)
    _FOLDER = _WITHOUT_READING | os.O_DIRECTORY | os.O_NOFOLLOW

    @contextlib.contextmanager
    def opened_folder(folder: AnyPath, borrow: int = 0) -> Iterator[int | None]:
        """A handle for `dir_fd`. What is borrowed is given back when the block ends."""
        path = os.path.normpath(folder)
        with contextlib.ExitStack() as loans:
            handle = _open_at_once(path, borrow)
            if handle is None:
                handle = _open_step_by_step(path, borrow, loans)
            try:
                yield handle
            finally:
                os.close(handle)

    def _open_at_once(path: str, borrow: int) -> int | None:
        """Opens a folder in one call, as Linux says where an open folder really is.

        None if that does not settle the matter.
        """
        if sys.platform != "linux":
            return None
        try:
            handle = os.open(path, _FOLDER)
        except OSError:
            return None
        with contextlib.suppress(OSError):
            is_the_named_folder = os.readlink(f"/proc/self/fd/{handle}") == path
            if is_the_named_folder and os.access(".", borrow, dir_fd=handle):
                return handle
        os.close(handle)
        return None

    def _open_step_by_step(path: str, borrow: int, loans: contextlib.ExitStack) -> int:
        names = [name for name in path.split("/") if name]
        on_the_way = TO_ENTER if _WITHOUT_READING != os.O_RDONLY else TO_LIST
        handle = os.open("/", _FOLDER)
        for depth, name in enumerate(names, 1):
            try:
                if borrow:
                    wanted = on_the_way | borrow if depth == len(names) else on_the_way
                    _borrow(Place(handle, name), wanted, loans)
                inner = os.open(name, _FOLDER, dir_fd=handle)
            except OSError as error:
                if error.errno == errno.ELOOP:
                    raise NotADirectoryError(
                        errno.ENOTDIR, os.strerror(errno.ENOTDIR), name
                    ) from None
                raise
            finally:
                os.close(handle)
            handle = inner
        return handle

    def _borrow(place: Place, wanted: int, loans: contextlib.ExitStack) -> None:
        assert place.folder is not None
        info = place.status()
        if not stat.S_ISDIR(info.st_mode) or info.st_uid != os.geteuid():
            return
        if os.access(place.name, wanted, dir_fd=place.folder):
            return
        kept_open = Place(os.dup(place.folder), place.name)
        loans.callback(os.close, kept_open.folder or 0)
        mode = stat.S_IMODE(info.st_mode)
        set_mode(kept_open, mode | wanted << 6)  # the owner's bits
        loans.callback(set_mode, kept_open, mode)

    def set_mode(place: Place, mode: int) -> None:
        if sys.platform != "linux":
            os.chmod(place.name, mode, dir_fd=place.folder, follow_symlinks=False)
            return
        # Linux's own call always follows a link, but it can be given an open entry.
        handle = os.open(place.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=place.folder)
        try:
            if stat.S_ISLNK(os.fstat(handle).st_mode):
                raise _became_a_link(place.name)
            os.chmod(f"/proc/self/fd/{handle}", mode)
        finally:
            os.close(handle)

    def _open_file(place: Place) -> int:
        # Without O_NONBLOCK, a file that has become a pipe would be waited on for ever.
        return os.open(place.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=place.folder)


def place_in(handle: int | None, folder: AnyPath, name: str) -> Place:
    return Place(handle, os.path.join(folder, name) if handle is None else name)


@contextlib.contextmanager
def place_of(path: AnyPath, borrow: int = 0) -> Iterator[Place]:
    folder, name = os.path.split(os.path.normpath(path))
    with opened_folder(folder, borrow) as handle:
        yield place_in(handle, folder, name or ".")


def open_file(place: Place, borrow: bool = False) -> BinaryIO:
    """Opens a regular file to read.

    With `borrow`, it also opens one of the user's own whose mode forbids that.
    """
    try:
        handle = _open_file(place)
    except PermissionError:
        if not borrow or sys.platform == "win32":
            raise
        mode = stat.S_IMODE(place.status().st_mode)
        set_mode(place, mode | stat.S_IRUSR)
        try:
            handle = _open_file(place)
        finally:
            set_mode(place, mode)
    if not stat.S_ISREG(os.fstat(handle).st_mode):
        os.close(handle)
        raise OSError(errno.EINVAL, "It is not a regular file", place.name)
    return open(handle, "rb")


def open_path(path: AnyPath) -> BinaryIO:
    with place_of(path) as place:
        return open_file(place)


def read_bytes(path: AnyPath) -> bytes:
    with open_path(path) as file:
        return file.read()


def status_of(path: AnyPath, borrow: int = 0) -> os.stat_result:
    """As `os.lstat`."""
    with place_of(path, borrow) as place:
        return place.status()


@contextlib.contextmanager
def entries_of(folder: AnyPath, borrow: int = 0) -> Iterator[list[os.DirEntry[str]]]:
    """As `os.scandir`. An entry answers questions only inside the block."""
    with contextlib.ExitStack() as stack:
        handle = stack.enter_context(opened_folder(folder, borrow))
        source: int | str = str(folder)
        if handle is not None:
            source = os.open(".", os.O_RDONLY, dir_fd=handle)
            stack.callback(os.close, source)
        yield list(stack.enter_context(os.scandir(source)))


def names_in(folder: AnyPath, borrow: int = 0) -> list[str]:
    with entries_of(folder, borrow) as entries:
        return [entry.name for entry in entries]
