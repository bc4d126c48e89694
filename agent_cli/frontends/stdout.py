"""A stdout that ends the program with one line when it is closed or full, whoever writes."""

import contextlib
import io
import os
import sys
import time

from ..core.i18n import _

TYPE_CHECKING = False  # importing `typing` would slow `--version`
if TYPE_CHECKING:
    from typing import Any


def say_lost(error: OSError | None = None) -> None:
    if error is None or isinstance(error, BrokenPipeError):
        message = _("stdout is closed, so the output is lost.")
    else:
        message = _("Cannot write to stdout: {reason}.", reason=error.strerror)
    with contextlib.suppress(OSError, AttributeError):  # stderr may be the same pipe, or closed too
        os.write(sys.stderr.fileno(), f"agent-cli: {message}\n".encode())


class Guarded(io.FileIO):
    lost = False  # once it is, what clean-up still writes is dropped

    def write(self, data: "Any") -> int:
        if Guarded.lost:
            return len(data)
        try:
            # None means that the pipe is full, and was set not to wait.
            while (written := super().write(data)) is None:
                time.sleep(0.01)
            return written
        except OSError as error:
            Guarded.lost = True
            say_lost(error)
            raise SystemExit(1) from None  # an OSError would be taken for that of some other file


def open_stdout(descriptor: int) -> io.TextIOWrapper:
    if os.isatty(descriptor):  # a Windows console needs Python's own class
        return open(descriptor, "w", encoding="utf-8", errors="replace", closefd=False)
    raw = Guarded(descriptor, "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding="utf-8", errors="replace")
