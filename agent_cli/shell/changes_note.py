"""The line in a command's result that names the files that it changed."""

from collections import Counter

from ..core.text import one_line
from ..undo import NOT_RECORDED, Change, changed_files

MAX_NAMED_FILES = 20


def with_changes(text: str, changes: list[Change]) -> str:
    """Names the changed files in a command's result.

    The note goes ahead of the last line, which says how the command ended.
    """
    if NOT_RECORDED in changes:
        note = "What it changed was not recorded."
    else:
        files = changed_files(changes)
        if not files:
            return text
        names = _folded(files)
        listed = ", ".join(one_line(name, 120) for name in names[:MAX_NAMED_FILES])
        more = f" and {len(names) - MAX_NAMED_FILES} more" if len(names) > MAX_NAMED_FILES else ""
        note = f"Changed: {listed}{more}"
    output, line_break, ending = text.rpartition("\n")
    return f"{output}{line_break}[{note}]\n{ending}"


def _folded(files: list[str]) -> list[str]:
    """The names, with the fullest top folders as counts if the list is too long.

    In this way a build's output hides no source file.
    """
    names = dict.fromkeys(files)
    top_folders = Counter(name[: name.find("/", 1) + 1] for name in files)
    for folder, count in top_folders.most_common():
        if folder and count > 1 and len(names) > MAX_NAMED_FILES:
            names = {name: None for name in names if not name.startswith(folder)}
            names[f"{folder} ({count} files)"] = None
    return list(names)
