"""The line in a command's result that names the files that it changed."""

from collections import Counter

from ..core.text import one_line
from ..undo import NOT_RECORDED, Change, changed_files

MAX_NAMED_FILES = 20


def with_changes(text: str, changes: list[Change]) -> str:
    """Names the changed files in a command's result, ahead of its last line, which says how it ended."""
    if NOT_RECORDED in changes:
        note = "What it changed was not recorded."
    elif files := changed_files(changes):
        names = _folded(files)
        more = f" and {len(names) - MAX_NAMED_FILES} more" if len(names) > MAX_NAMED_FILES else ""
        note = (
            f"Changed: {', '.join(one_line(name, 120) for name in names[:MAX_NAMED_FILES])}{more}"
        )
    else:
        return text
    output, line_break, ending = text.rpartition("\n")
    return f"{output}{line_break}[{note}]\n{ending}"


def _folded(files: list[str]) -> list[str]:
    """Too long a list gives its fullest top folders as counts, so that a build's output hides no source file."""
    names = dict.fromkeys(files)
    for folder, count in Counter(name[: name.find("/", 1) + 1] for name in files).most_common():
        if folder and count > 1 and len(names) > MAX_NAMED_FILES:
            names = {name: None for name in names if not name.startswith(folder)} | {
                f"{folder} ({count} files)": None
            }
    return list(names)
