"""The C library, for the calls that Python does not wrap."""

import ctypes
import os
import sys

assert sys.platform == "linux"

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
