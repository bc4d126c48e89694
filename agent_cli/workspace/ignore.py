"""Git's ignore rules, and a walk that follows them."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ..core.programs import find_program
from ..core.threads import stop_if_abandoned
from .gate import Workspace

# Each file's rules, nearest first, with the length of its folder's path.
Rules = tuple[tuple[int, Any], ...]
# A setting such as `excludesFile = ~/.gitignore`.
_EXCLUDES_FILE = re.compile(r'(?im)^\s*excludesfile\s*=\s*"?([^"\n]+)')


def repository_root(folder: Path) -> Path | None:
    for place in (folder, *folder.parents):
        if os.path.lexists(place / ".git"):
            return place
    return None


def _read_rules(file: str) -> Any:
    """A list of (matcher, ignores, folders only), last line first, because the last match wins."""
    if not os.path.isfile(file):
        return []
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    rules = []
    with (
        contextlib.suppress(OSError),
        open(file, encoding="utf-8-sig", errors="surrogateescape") as lines,
    ):
        for line in lines.read(1 << 20).split("\n"):
            folders_only = line.rstrip(" ").endswith("/")
            # Git, too, skips a pattern that it cannot read.
            with contextlib.suppress(ValueError, re.error):
                pattern = GitIgnoreSpecPattern(line.rstrip(" ")[:-1] if folders_only else line)
                if pattern.regex and pattern.include is not None:
                    rules.append((pattern.match_file, pattern.include, folders_only))
    return rules[::-1]


def _personal_ignore_file() -> str:
    home = Path.home()
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git")
    for config in (home / ".gitconfig", settings / "config"):
        with contextlib.suppress(OSError):
            match = _EXCLUDES_FILE.search(config.read_text("utf-8", "replace"))
            if match:
                return os.path.expanduser(match[1].strip())
    return str(settings / "ignore")


class Ignore:
    """Says what git ignores.

    It remembers the rule files that it has read, so make a new one for each search.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._root = workspace.root.as_posix().rstrip("/") + "/"
        self._top = (repository_root(workspace.root) or workspace.root).as_posix().rstrip("/") + "/"
        self._rules: dict[str, Rules] = {}
        self.met_unreadable = False  # a walk could not list some folder

    def _rules_in(self, folder: str) -> Rules:
        unread = []
        above = folder
        # This is a loop, as a tree can be deeper than Python's stack.
        while above not in self._rules:
            is_repository = os.path.lexists(above + ".git")
            unread.append((above, is_repository))
            if is_repository or above == self._top:
                break
            above = above[: above.rindex("/", 0, -1) + 1]
        rules = self._rules.get(above, ())
        for place, is_repository in reversed(unread):
            files = [place + ".gitignore"]
            if is_repository:
                files += place + ".git/info/exclude", _personal_ignore_file()
            specs = map(_read_rules, files)
            rules = tuple((len(place), spec) for spec in specs if spec) + rules
            self._rules[place] = rules
        return rules

    def ignores(self, relative: str, is_folder: bool) -> bool:
        """Whether this entry itself is left out; its folders are not looked at."""
        path = self._root + relative
        folder, _slash, name = path.rpartition("/")
        if name == ".git" or relative in self._workspace.hidden:
            return True
        if not is_folder and self._workspace.withheld(relative):
            return True
        for length, spec in self._rules_in(folder + "/"):
            below = path[length:]
            for matches, ignores, folders_only in spec:
                if folders_only and not is_folder:
                    continue
                found = matches(below)
                # A match that ends in a named group is of a folder above, and git decides one
                # level at a time.
                if found and not found.match.lastgroup:
                    return bool(ignores)
        return False

    def holds_tracked_files(self, folder: str) -> bool:
        """Whether git's index names a file in a folder, or may.

        The ignore rules do not hold for such files.
        """
        if self._tracked is None:
            return True
        start = re.escape(os.fsencode((self._root + folder)[len(self._top) :]))
        # Placeholders such as .gitkeep do not count.
        return re.search(b"\0" + start + rb"/(?!\.git)", self._tracked) is not None

    @cached_property
    def _tracked(self) -> bytes | None:
        """The paths in git's index, each after a NUL. None if git cannot list the index."""
        repository = Path(self._top, ".git")
        if not (repository.is_file() or (repository / "index").is_file()):
            return b""
        git = find_program("git", Path(self._top))
        if git is None:
            return None
        # This runs outside the sandbox, so the repository's settings must not start a program or a
        # fetch.
        command = [git, f"--git-dir={repository}", "-c", "core.fsmonitor=", "ls-files", "-z"]
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("GIT_")
        }
        environment["GIT_ALLOW_PROTOCOL"] = "none"
        try:
            listing = subprocess.run(
                command,
                cwd=self._top,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=30,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        return b"\0" + listing.stdout

    def reaches(self, relative: str, start: str) -> bool:
        """Whether a walk from `start` would list this file."""
        cuts = [match.start() for match in re.finditer("/", relative) if match.start() > len(start)]
        if any(self.ignores(relative[:cut], is_folder=True) for cut in cuts):
            return False
        return not self.ignores(relative, is_folder=False)

    def walk(self, start: str = "") -> Iterator[str]:
        """Regular files below a folder, in order. It enters no ignored folder and follows no link.

        Ignored files are still yielded: it is much cheaper to ask `ignores` about the few that a
        search finds.
        """
        pending = [(start, True)]
        while pending:
            path, is_folder = pending.pop()
            if not is_folder:
                yield path
                continue
            stop_if_abandoned()
            prefix = path + "/" if path else ""
            found = []
            try:
                with os.scandir(self._root + path) as entries:
                    for entry in entries:
                        if entry.is_file(follow_symlinks=False):
                            found.append((entry.name, False))
                            continue
                        is_real_folder = entry.is_dir(follow_symlinks=False)
                        if is_real_folder and not self.ignores(prefix + entry.name, is_folder=True):
                            found.append((entry.name, True))
            except OSError:
                self.met_unreadable = True
            pending += [
                (prefix + name, is_folder) for name, is_folder in sorted(found, reverse=True)
            ]
