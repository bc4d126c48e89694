"""The commands of other assistants' shell tools, as lines for our shell."""

import os
import re
import shlex
import subprocess
import sys

from ...core.errors import ToolError

# `cd src && apply_patch <<'EOF'`, a patch and `EOF`. Its groups: the folder, `EOF`, the patch.
PATCH_COMMAND = re.compile(
    r"""\s*(?:cd ([\w./-]+) && )?apply_?patch\s*(?:<<-?\s*["']?(\w+)["']?)\s*\n(.*)\n\s*\2\s*""",
    re.DOTALL,
)
# A shell that is handed a script: `/bin/bash -lc`.
_SHELL_WITH_SCRIPT = re.compile(r"(?:.*/)?(?:ba|z)?sh -l?c")
# The `&` of `serve &`, but not that of `&&` or `2>&1`.
_BACKGROUND_SIGN = re.compile(r"(?<![&<>|])&(?![&>])")
# cmd.exe acts on these even between quotes, or once a quote is open.
_SPECIAL_TO_CMD = '"%&|<>^\n'


def as_one_line(words: list[str]) -> str:
    """The command line for a list of words. For `bash -c SCRIPT`, it is the script."""
    if len(words) == 3 and _SHELL_WITH_SCRIPT.fullmatch(" ".join(words[:2])):
        return words[2]
    return _quoted(words)


def run_in_folder(command: str, folder: str) -> str:
    """A line that changes to the folder and then runs the command."""
    if sys.platform != "win32" and _BACKGROUND_SIGN.search(command):
        command = f"{{ {command}\n}}"  # or the `&` would take the `cd` along
    return f"{_quoted(['cd', os.path.join('.', folder)])} && {command}"


def _quoted(words: list[str]) -> str:
    if sys.platform == "win32":
        if any(sign in word for word in words for sign in _SPECIAL_TO_CMD):
            raise ToolError("Give the command as one string, not as a list.")
        return subprocess.list2cmdline(words)
    return shlex.join(words)
