"""Finding the programs that agent-cli itself starts."""

import os
import sys
from pathlib import Path


def find_program(name: str, *writable: Path) -> str | None:
    """Finds a program on PATH, but never in these folders, where a run could have put it."""
    for folder in os.environ.get("PATH", "").split(os.pathsep):
        candidate = os.path.join(folder, name + (".exe" if sys.platform == "win32" else ""))
        if os.path.isabs(folder) and os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            real = Path(os.path.realpath(folder))
            if not any(real.is_relative_to(root) and root != root.parent for root in writable):
                return candidate
    return None
