"""Refusing early where the disk or the memory is too small for a model."""

import contextlib
import shutil
from pathlib import Path

from ...core.errors import ConfigError

BESIDE_THE_WEIGHTS = 800 << 20  # the context and the engine's buffers
SAVED_STATE = 200 << 20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f}"


def require_disk(folder: Path, size: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < size + SAVED_STATE:
        raise ConfigError(
            "The model needs {needed} GB more in {folder}, which has {free} GB free. "
            "Make room, or choose another model with -m.",
            needed=_gigabytes(size + SAVED_STATE),
            folder=folder,
            free=_gigabytes(free),
        )


def require_memory(weights: int) -> None:
    import psutil

    free = psutil.virtual_memory().available + psutil.swap_memory().free
    with contextlib.suppress(OSError, ValueError):  # there is no container, or it has no limit
        free = min(free, int(_CONTAINER_LIMIT.read_bytes()))
    if free < weights + BESIDE_THE_WEIGHTS:
        raise ConfigError(
            "The model needs {needed} GB of memory, and {free} GB is free. "
            "Close other programs, or choose another model with -m.",
            needed=_gigabytes(weights + BESIDE_THE_WEIGHTS),
            free=_gigabytes(free),
        )
