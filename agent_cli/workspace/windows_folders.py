"""Keeping a Windows folder in its place while its name is used.

Windows lets nobody rename or delete a folder that is open without FILE_SHARE_DELETE, nor any folder
above it.
"""

import contextlib
import errno
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

assert sys.platform == "win32"

_TRAVERSE = 0x20  # sharing is not enforced for a handle with no access at all
_SHARE_READ_AND_WRITE = 0x1 | 0x2
_OPEN_EXISTING = 3
_FOLDERS_TOO = 0x02000000  # FILE_FLAG_BACKUP_SEMANTICS
_LONGEST_PATH = 32768


@functools.cache
def _kernel() -> Any:
    import ctypes
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID, LPWSTR

    kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    kernel.CreateFileW.argtypes = [LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE]
    kernel.CreateFileW.restype = ctypes.c_ssize_t
    kernel.GetFinalPathNameByHandleW.argtypes = [HANDLE, LPWSTR, DWORD, DWORD]
    kernel.CloseHandle.argtypes = [HANDLE]
    return kernel


@contextlib.contextmanager
def pinned(folder: str) -> Iterator[None]:
    """Raises NotADirectoryError if a link or a junction is on the way to the folder."""
    import ctypes

    kernel = _kernel()
    handle = kernel.CreateFileW(
        folder, _TRAVERSE, _SHARE_READ_AND_WRITE, None, _OPEN_EXISTING, _FOLDERS_TOO, None
    )
    if handle == -1:
        raise ctypes.WinError(ctypes.get_last_error())
    try:
        answer = ctypes.create_unicode_buffer(_LONGEST_PATH)
        is_answered = kernel.GetFinalPathNameByHandleW(handle, answer, _LONGEST_PATH, 0)
        real = answer.value if is_answered else os.path.realpath(folder)  # some drives cannot say
        if _comparable(real) != _comparable(folder) or not os.path.isdir(folder):
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), folder)
        yield
    finally:
        kernel.CloseHandle(handle)


def _comparable(path: str) -> str:
    plain = path.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
    return os.path.normcase(plain).rstrip("\\")
