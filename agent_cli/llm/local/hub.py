"""Files from Hugging Face. What is on disk already needs no network."""

import io
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...core.errors import ModelError
from ...core.i18n import _
from ...core.text import one_line


def _unavailable(repository: str, error: Exception) -> ModelError:
    return ModelError(
        "Cannot download {name}: {reason}. Check the name and the network; HF_ENDPOINT selects a mirror.",
        name=repository,
        reason=one_line(str(error), 160),
    )


def hub_files(repository: str, enough: Callable[[list[str]], bool]) -> list[str]:
    """The files that are on disk, if they are enough, else all that the repository has."""
    import huggingface_hub as hub
    from huggingface_hub.constants import HF_HUB_CACHE

    storage = Path(HF_HUB_CACHE, "models--" + repository.replace("/", "--"), "snapshots")
    for snapshot in storage.glob("*"):
        if enough(names := [file.relative_to(snapshot).as_posix() for file in snapshot.rglob("*")]):
            return names
    try:
        return hub.list_repo_files(repository)
    except Exception as error:  # the library lets its HTTP client's errors through
        raise _unavailable(repository, error) from None


def download(repository: str, patterns: list[str], progress: Callable[[str], None]) -> Path:
    import huggingface_hub as hub
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False, "mininterval": 0.5})

        def display(self, *args: Any, **options: Any) -> None:
            if self.unit == "B" and self.total:
                progress(
                    _(
                        "Downloading {name}: {done} of {total} MB",
                        name=repository,
                        done=int(self.n) >> 20,
                        total=int(self.total) >> 20,
                    )
                )

    def fetch(offline: bool) -> Path:
        return Path(
            hub.snapshot_download(repository, allow_patterns=patterns, local_files_only=offline, tqdm_class=Bar)
        )

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        try:
            folder = fetch(offline=True)
            if all(any(folder.glob(pattern)) for pattern in patterns):
                return folder
        except OSError:
            pass
        return fetch(offline=False)
    except Exception as error:
        raise _unavailable(repository, error) from None
