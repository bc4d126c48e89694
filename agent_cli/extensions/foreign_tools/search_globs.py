"""The ways in which other assistants choose the files to search, each as one glob."""

import re

from ...core.errors import ToolError

# ripgrep's commonest file types: the names of each, and its extensions.
_FILE_TYPES = {
    "c": "c,h",
    "cpp": "cpp,cc,cxx,hpp,hh,h",
    "cs csharp": "cs",
    "js javascript": "js,jsx,mjs,cjs",
    "kt kotlin": "kt,kts",
    "md markdown": "md,mdx,markdown",
    "py python": "py,pyi",
    "rb ruby": "rb",
    "rs rust": "rs",
    "sh shell bash": "sh,bash,zsh",
    "ts typescript": "ts,tsx,mts,cts",
    "yaml yml": "yaml,yml",
}
# The file types whose name is their one extension.
_OWN_EXTENSION = (
    r"css|dart|go|html|java|jsx|json|lua|php|scala|scss|sql|svelte|swift|toml|tsx|txt|vue|xml|zig"
)
# The comma or space between two globs, as in `*.ts, *.kt`.
_BETWEEN_GLOBS = re.compile(r"[,\s]+(?=\*)")


def one_glob(globs: str) -> str:
    """Claude Code takes several, as in `*.ts,*.kt`."""
    parts = _BETWEEN_GLOBS.split(globs) if "{" not in globs else [globs]
    return f"{{{','.join(parts)}}}" if len(parts) > 1 else globs


def glob_of_type(name: str) -> str:
    for names, extensions in _FILE_TYPES.items():
        if name in names.split():
            return f"*.{{{extensions}}}" if "," in extensions else f"*.{extensions}"
    if not re.fullmatch(_OWN_EXTENSION, name):
        raise ToolError("The file type {name} is not known. Give a glob in its place.", name=name)
    return f"*.{name}"
