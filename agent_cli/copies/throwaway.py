"""A copy that lasts only while it is in use."""

import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from ..config.folders import make_private
from ..config.settings import Settings
from ..core.errors import AgentError
from ..core.threads import in_thread
from ..workspace import TO_CHANGE, remove
from .bytecode import add_bytecode
from .copy import Copy


@contextlib.asynccontextmanager
async def throwaway_copy(settings: Settings) -> AsyncIterator[Copy]:
    """What a killed process has left is removed by the next."""
    from filelock import FileLock

    place = make_private(settings.folders.of_workspace("trials", settings.workspace))
    for left in place.glob("*/"):
        with contextlib.suppress(OSError), FileLock(left.with_suffix(".lock"), timeout=0):
            _remove(left)
    folder = place / os.urandom(4).hex()
    with FileLock(folder.with_suffix(".lock"), mode=0o600, thread_local=False):
        try:
            yield await in_thread(lambda: _make(folder, settings))
        finally:
            with contextlib.suppress(OSError):
                _remove(folder)


def _make(folder: Path, settings: Settings) -> Copy:
    try:
        copy = Copy.make(folder, settings, keep_files=False, is_bounded=True)
        copy.lead_files_here()
        if copy.is_mounted:  # compiled files name their source's path
            add_bytecode(copy)
    except OSError as error:
        raise AgentError("The workspace could not be copied: {reason}", reason=error) from None
    return copy


def _remove(folder: Path) -> None:
    if folder.exists():
        remove(folder, TO_CHANGE)
    folder.with_suffix(".lock").unlink(missing_ok=True)
