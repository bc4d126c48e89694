"""Reading Codex's patch format, and working out what its hunks do to a text.

Nothing here touches the disk.
"""

import re
from dataclasses import dataclass, field

from ...core.errors import ToolError
from ...core.text import one_line, split_lines
from ...workspace import find_edits

# The line that starts a file's part: `*** Update File: app.py`.
_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File: (.+)")
# What follows `@@` in a unified diff: `-10,3 +10,4 @@`.
_LINE_NUMBERS = re.compile(r"-\d+(?:,\d+)? \+\d+(?:,\d+)? @@.*")


@dataclass
class PatchHunk:
    anchors: list[str] = field(default_factory=list)  # lines somewhere above it, outermost first
    old: str = ""
    new: str = ""
    at_the_end: bool = False
    # It is headed as in a unified diff. Models miscount, so the numbers are not used.
    numbered: bool = False


@dataclass
class FilePatch:
    action: str  # Add, Delete or Update
    path: str
    move_to: str = ""
    hunks: list[PatchHunk] = field(default_factory=lambda: [PatchHunk()])


def parse(patch: str) -> list[FilePatch]:
    lines = patch.replace("\r\n", "\n").strip().split("\n")
    begins = lines[0].strip() == "*** Begin Patch"
    ends = lines[-1].strip() == "*** End Patch"
    if len(lines) < 3 or not (begins and ends):
        raise ToolError(
            "A patch starts with *** Begin Patch, names a file, and ends with *** End Patch."
        )
    files: list[FilePatch] = []
    blanks = 0  # empty lines are context that lost its space, unless a header follows
    for line in lines[1:-1]:
        if not line:
            blanks += 1
            continue
        header = _HEADER.fullmatch(line)
        if header:
            files.append(FilePatch(header[1], header[2].strip()))
        else:
            context = [_blank_line_before(line, files)] * blanks
            if line.startswith(("@@", "***")):
                context = []
            if not files or not all(_take(files[-1], one) for one in [*context, line]):
                raise ToolError(
                    "This line does not belong in the patch: {line}", line=one_line(line)
                )
        blanks = 0
    return files


def _blank_line_before(line: str, files: list[FilePatch]) -> str:
    """What an empty line stands for: an added line in a new file, and otherwise context."""
    is_in_new_file = bool(files) and files[-1].action == "Add"
    return "+" if is_in_new_file and line[0] == "+" else " "


def _take(file: FilePatch, line: str) -> bool:
    """Adds a line to a file's part of the patch, if it can stand there."""
    hunk = file.hunks[-1]
    updating = file.action == "Update"
    if updating and line.startswith("*** Move to: ") and not file.move_to:
        file.move_to = line.partition(":")[2].strip()
    elif updating and line.rstrip() == "*** End of File":
        hunk.at_the_end = True
    elif updating and line.startswith("@@"):
        if hunk.old or hunk.new:
            file.hunks.append(PatchHunk())
        heading = line[2:].strip()
        anchor = heading.removesuffix("@@").strip()
        if _LINE_NUMBERS.fullmatch(heading):
            file.hunks[-1].numbered = True
        elif anchor.strip("@.…"):
            file.hunks[-1].anchors.append(anchor)
    elif (updating and line[0] in " +-") or (file.action == "Add" and line[0] == "+"):
        hunk.old += "" if line[0] == "+" else line[1:] + "\n"
        hunk.new += "" if line[0] == "-" else line[1:] + "\n"
    else:
        return False
    return True


def edited(text: str, old: str, new: str, every: bool = False) -> tuple[str, int]:
    """The text after one edit, and how many places it changed."""
    if not old:
        if text:
            raise ToolError(
                "old is empty. To add text, put a neighbouring line in both old and new."
            )
        return new, 1
    edits = find_edits(text, old, new, every)
    position = 0
    parts: list[str] = []
    for start, end, replacement in edits:
        parts += text[position:start], replacement
        position = end
    return "".join(parts) + text[position:], len(edits)


def patched(text: str, hunks: list[PatchHunk]) -> str:
    """Hunks come in the file's order, so each is looked for below the one before."""
    done = ""
    rest = text
    for hunk in hunks:
        if not (hunk.old or hunk.new):
            continue
        unknown = [anchor for anchor in hunk.anchors if anchor not in text + done]
        if unknown:
            raise ToolError(
                "The line after @@ is not in the file: {line}", line=one_line(unknown[0])
            )
        if not hunk.old:
            names_a_place = hunk.anchors or (hunk.numbered and text)
            if names_a_place and not hunk.at_the_end:
                raise ToolError("A hunk that only adds lines needs a line of context.")
            done += rest
            if done and not done.endswith("\n"):
                done += "\n"
            done += hunk.new
            rest = ""
            continue
        lines = split_lines(rest)
        first, last = _range(lines, hunk)
        start = sum(map(len, lines[:first]))
        end = sum(map(len, lines[:last]))
        ((begin, stop, replacement),) = find_edits(rest[start:end], hunk.old, hunk.new, False)
        done = done + rest[: start + begin] + replacement
        rest = rest[start + stop :]
    return done + rest


def _range(lines: list[str], hunk: PatchHunk) -> tuple[int, int]:
    """The lines among which the hunk must fit once.

    Below an anchor that leaves no doubt, its first fit is meant.
    """
    wanted = [line.rstrip() for line in split_lines(hunk.old)]
    if hunk.at_the_end:
        return max(0, len(lines) - len(wanted)), len(lines)
    first = 0
    certain = False
    for anchor in hunk.anchors:
        places = [n for n in range(first, len(lines)) if lines[n].strip() == anchor]
        places = places or [
            n for n in range(first, len(lines)) if lines[n].strip().startswith(anchor)
        ]
        places = places or [n for n in range(first, len(lines)) if anchor in lines[n]]
        if not places:  # it may stand above the hunk before
            return 0, len(lines)
        first = places[0]
        certain = certain or len(places) == 1
    if certain:
        bare = [line.strip() for line in lines]
        wanted = [line.strip() for line in wanted]
        for n in range(first, len(lines)):
            if bare[n] == wanted[0] and bare[n : n + len(wanted)] == wanted:
                is_exact = "".join(lines[n : n + len(wanted)]).rstrip("\n") == hunk.old.rstrip("\n")
                return (n, n + len(wanted)) if is_exact else (first, len(lines))
    return first, len(lines)
