"""The user's own editor."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from ..core.encoding import decode


def edit_text(text: str, name: str) -> str | None:
    """The text after editing. None if the editor cannot be started, or ends with an error."""
    editor = (
        os.environ.get("VISUAL")
        or os.environ.get("EDITOR")
        or ("notepad" if sys.platform == "win32" else "vi")
    )
    with tempfile.TemporaryDirectory(prefix="agent-cli-edit-") as folder:
        file = Path(folder, Path(name).name)
        file.write_bytes(text.encode(errors="replace"))
        try:
            command = (
                f'{editor} "{file}"'
                if sys.platform == "win32"
                else [*shlex.split(editor), str(file)]
            )
            return decode(file.read_bytes()).text if subprocess.call(command) == 0 else None
        except (OSError, ValueError):
            return None
