"""Recorded changes as a patch that `git apply` and `patch -p1` take, byte for byte."""

import contextlib
import os
import re
from collections import Counter
from typing import NamedTuple

from ..core.encoding import BOMS
from ..core.events import FileDiff
from ..workspace import Workspace, unified_hunks
from .describe import describe_change, worth_listing
from .states import (
    Change,
    State,
    are_of_one_kind,
    digest_of,
    is_folder,
    is_kept,
    is_large,
    is_symlink,
    link_target,
    mode_of,
)
from .store import Records

_MOST_COMPARED = 2500  # pairs of a deleted and a new file that are tried as a rename with edits
_LINK = "120000"
# What git writes in octal in a name: a control character, `"` or a backslash.
_NEEDS_ESCAPE = re.compile(r'[\x00-\x1f"\\\x7f]')


class PatchEntry(NamedTuple):
    """A change, and the path that the file had before it."""

    old_path: str
    change: Change

    @property
    def title(self) -> str:
        if self.old_path == self.change.path:
            return self.change.path
        return f"{self.old_path} → {self.change.path}"


def with_renames(workspace: Workspace, records: Records, changes: list[Change]) -> list[PatchEntry]:
    """The net changes, where a deleted file and a new one at least half the same are one rename."""
    listed = {change.path: change for change in worth_listing(changes)}
    files = [change for change in listed.values() if not workspace.is_secret(change.path)]
    gone = {
        path: before
        for path, before, after in files
        if before and digest_of(before) and after is None
    }
    new = {
        path: after
        for path, before, after in files
        if after and digest_of(after) and before is None
    }
    sources = _same_content(gone, new)
    for path, source in sources.items():
        del new[path], gone[source]
    if 0 < len(gone) * len(new) <= _MOST_COMPARED:
        sources |= _similar_content(records, gone, new)
    for path, source in sources.items():
        listed[path] = listed[path]._replace(before=listed.pop(source).before)
    return [PatchEntry(sources.get(path, path), change) for path, change in listed.items()]


def _same_content(gone: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    by_digest: dict[str | None, list[str]] = {}
    for path, state in reversed(gone.items()):
        by_digest.setdefault(digest_of(state), []).append(path)
    sources = {}
    for path, state in new.items():
        twins = by_digest.get(digest_of(state))
        if twins:
            sources[path] = twins.pop()
    return sources


def _similar_content(records: Records, gone: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    lines = {
        path: Counter((records.content(state) or b"").splitlines())
        for path, state in (gone | new).items()
    }

    def likeness(source: str, path: str) -> float:
        common = (lines[source] & lines[path]).total()
        return common / max(lines[source].total(), lines[path].total(), 1)

    pairs = [(likeness(source, path), source, path) for source in gone for path in new]
    sources: dict[str, str] = {}
    for score, source, path in sorted(pairs, reverse=True):
        if score >= 0.5 and path not in sources and source not in sources.values():
            sources[path] = source
    return sources


def as_patch(workspace: Workspace, records: Records, entries: list[PatchEntry]) -> bytes:
    """The entries as one patch.

    Folders, binary and secret files, and what undo does not hold each get a line that patch
    programs skip.
    """
    notes: list[str] = []
    parts: list[_Part] = []
    for entry in entries:
        path, before, after = entry.change
        old = _text(records, before)
        new = _text(records, after)
        names = _name(workspace, entry.old_path), _name(workspace, path)
        if old is not None and new is not None and not workspace.is_secret(path):
            if before and after and not are_of_one_kind(before, after):
                # To git, a file that became a link is two changes.
                parts.append(_part(names, before, None, old, b""))
                parts.append(_part(names, None, after, b"", new))
            else:
                parts.append(_part(names, before, after, old, new))
        elif entry.old_path != path and digest_of(before) == digest_of(after):
            parts.append(_part(names, before, after, b"", b""))
        else:
            note = describe_change(workspace, records, entry.change).note
            notes.append(f"{_quoted(entry.title)}: {note}\n")
            # A folder and a file of one name: the file's half can still be said.
            same_names = names[1], names[1]
            if is_folder(before) and new and not workspace.is_secret(path):
                parts.append(_part(same_names, None, after, b"", new))
            elif is_folder(after) and old and not workspace.is_secret(path):
                parts.append(_part(same_names, before, None, old, b""))
    # git reads a plain part as the rest of the header before it, so either all have a header, or
    # none.
    with_headers = any(part.needs_header for part in parts)
    body = [_encoded(part.header) + part.hunks if with_headers else part.hunks for part in parts]
    return _encoded("".join(notes)) + b"".join(body)


class _Part(NamedTuple):
    header: str
    needs_header: bool
    hunks: bytes


def _part(names: tuple[str, str], before: State, after: State, old: bytes, new: bytes) -> _Part:
    old_name = _quoted(f"a/{names[0]}")
    new_name = _quoted(f"b/{names[1]}")
    old_mode = _git_mode(before)
    new_mode = _git_mode(after)
    facts = ""
    if not before or not after:
        facts = f"new file mode {new_mode}\n" if after else f"deleted file mode {old_mode}\n"
    elif old_mode != new_mode:
        facts = f"old mode {old_mode}\nnew mode {new_mode}\n"
    elif new_mode == _LINK:
        # git wants two ids before the mode, and checks neither.
        facts = f"index 0000001..0000002 {_LINK}\n"
    if names[0] != names[1]:
        facts += f"rename from {_quoted(names[0])}\nrename to {_quoted(names[1])}\n"
    # Latin-1 gives each byte a character, so no encoding is guessed and no line end is changed.
    diff = FileDiff("", old.decode("latin-1"), new.decode("latin-1"))
    hunks = unified_hunks(diff).encode("latin-1")
    if not facts and not hunks:  # a mode that git does not tell from the old one
        return _Part("", False, b"")
    if hunks:
        heading = f"--- {_side(old_name, before)}\n+++ {_side(new_name, after)}\n"
        hunks = _encoded(heading) + hunks
    is_plain = bool(hunks) and names[0] == names[1] and {old_mode, new_mode} <= {"100644", ""}
    return _Part(f"diff --git {old_name} {new_name}\n{facts}", bool(facts) and not is_plain, hunks)


def _side(name: str, state: State) -> str:
    """A file's name as it stands after `---` or `+++`."""
    if not state:
        return "/dev/null"
    return name + "\t" if " " in name else name


def _text(records: Records, state: State) -> bytes | None:
    """What a patch says is at a path, or None if it cannot say."""
    if state is None:
        return b""
    if not is_kept(state) or is_folder(state) or is_large(state):
        return None
    content = os.fsencode(link_target(state)) if is_symlink(state) else records.content(state)
    if content is None:
        return None
    is_binary = b"\0" in content and not content.startswith(tuple(BOMS))
    return None if is_binary else content


def _git_mode(state: State) -> str:
    if state is None:
        return ""
    if is_symlink(state):
        return _LINK
    return "100755" if mode_of(state) & 0o100 else "100644"


def _name(workspace: Workspace, path: str) -> str:
    with contextlib.suppress(ValueError):  # an added folder on another drive
        if os.path.isabs(path):
            return os.path.relpath(path, workspace.root).replace(os.sep, "/")
    return path


def _quoted(name: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda match: f"\\{ord(match[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
