"""Permission rules, such as `Bash(git push *)` and `Read(./secrets/**)`."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ...core.i18n import _
from ...shell import CommandLine, program_name

RuleKind = Literal["deny", "ask", "allow"]
VERDICTS: tuple[RuleKind, ...] = ("deny", "ask", "allow")

# The names that rules and hooks know the built-in tools by. They are Claude Code's.
COMMON_NAMES = {
    "RUN_COMMAND": "Bash",
    "JOB": "BashOutput",
    "READ_FILE": "Read",
    "LIST_DIR": "LS",
    "SEARCH_FILE": "Glob",
    "SEARCH_TEXT": "Grep",
    "CREATE_FILE": "Write",
    "UPDATE_FILE": "Write",
    "CREATE_DIR": "Write",
    "EDIT_FILE": "Edit",
    "DELETE_FILE": "Edit",
    "DELETE_DIR": "Edit",
    "MOVE": "Edit",
    "FETCH_URL": "WebFetch",
    "WEB_SEARCH": "WebSearch",
    "SKILL": "Skill",
    "TODO": "TodoWrite",
    "EXPLORE": "Agent",
}
SYNONYMS = {
    "MultiEdit": "Edit",
    "NotebookEdit": "Edit",
    "NotebookRead": "Read",
    "PowerShell": "Bash",
    "Task": "Agent",
}
_KNOWN = [*COMMON_NAMES.values(), *SYNONYMS, *COMMON_NAMES]
MAX_ALTERNATIVES = 200
# What the text in a rule's brackets is about.
_SUBJECTS = {
    "Bash": "command",
    "WebFetch": "host",
    "Skill": "name",
    "Agent": "name",
    **dict.fromkeys(["Read", "LS", "Glob", "Grep"], "read"),
    **dict.fromkeys(["Edit", "Write"], "change"),
}
_RULE = re.compile(r"([\w*-]+)\s*(?:[(（](.*)[)）])?", re.DOTALL)


@dataclass(frozen=True)
class Origin:
    """Where a rule was written."""

    label: str
    anchor: Path  # what `/path` starts from
    folders: tuple[Path, ...]  # what `path` and `./path` start from


@dataclass(frozen=True)
class Rule:
    """A rule that restricts matches whenever it might apply, and one that allows only when it surely does."""

    text: str
    verdict: RuleKind
    tool: str
    pattern: str  # empty for every call of the tool
    origin: Origin = field(repr=False)

    @classmethod
    def parse(cls, text: str, verdict: RuleKind, origin: Origin) -> "Rule":
        """Raises ValueError, with the reason, for a rule that could never match."""
        if not (match := _RULE.fullmatch(text.strip())):
            raise ValueError(_("write it as Tool or Tool(pattern)"))
        known = {name.lower(): name for name in (*COMMON_NAMES.values(), *COMMON_NAMES)}
        tool, pattern = known.get(match[1].lower(), match[1]), " ".join((match[2] or "").split())
        rule = cls(
            text.strip(), verdict, tool, "" if pattern in ("*", "domain:*") else pattern, origin
        )
        if verdict != "allow" and (meant := _misspelt(tool)):
            raise ValueError(_("the tool is called {name}", name=meant))
        if rule.pattern and not rule.subject:
            raise ValueError(_("this tool takes no pattern"))
        if rule.subject == "host" and not re.fullmatch(r"domain: ?[\w*.-]+", pattern):
            raise ValueError(_("write it as WebFetch(domain:example.com)"))
        if rule.subject == "command" and re.match(
            r"(command|run_in_background|dangerouslyDisableSandbox):\w", pattern
        ):
            raise ValueError(_("a pattern is matched against the command, not against a parameter"))
        if verdict == "allow" and "*" in tool and not re.match(r"mcp__[\w-]+__", tool):
            raise ValueError(_("a rule that allows must name its tool or its MCP server"))
        if rule.subject in ("read", "change"):
            rule.covers_path(origin.anchor)  # compiles the pattern
        return rule

    @cached_property
    def subject(self) -> str:
        """What the pattern is about: command, read, change, host or name."""
        return (
            _SUBJECTS.get(COMMON_NAMES.get(self.tool) or SYNONYMS.get(self.tool, self.tool), "")
            if self.pattern
            else ""
        )

    def names(self, *names: str) -> bool:
        """Whether the rule is about a tool with one of these names. `mcp__server` names all of its tools."""
        wanted = [self.tool, f"{self.tool}__*"] if self.tool.startswith("mcp__") else [self.tool]
        return any(fnmatch.fnmatchcase(name, one) for name in names for one in wanted)

    def covers_command(self, words: list[str]) -> bool:
        forms = [words]
        if self.verdict != "allow" and words:
            forms += [
                [program_name(words[0]), *rest] for rest in (words[1:], _from_subcommand(words[1:]))
            ]
        return any(
            fnmatch.fnmatchcase(" ".join(form), glob)
            for form in forms
            for glob in self._command_globs
        )

    @cached_property
    def _command_globs(self) -> list[str]:
        pattern = re.sub(r" ?:\*$", " *", self.pattern)
        forms = [pattern]
        if re.search("['\"]", pattern) and len(parsed := CommandLine(pattern).commands) == 1:
            forms.append(" ".join(parsed[0].words))
        if (
            self.pattern.endswith(":*") and pattern.count(" ") > 1
        ):  # `npm run test:*` is also meant for `test:unit`
            forms.append(self.pattern)
        forms += [form.removesuffix(" *") for form in forms]
        return [re.sub(r"[\[?]", r"[\g<0>]", form) for form in forms]

    def covers_host(self, host: str) -> bool:
        pattern = re.escape(self.pattern.removeprefix("domain:").strip().rstrip(".").lower())
        pattern = re.sub(r"^\\\*\\\.", r".+\\.", pattern).replace(r"\*", "[^.]*")
        return bool(re.fullmatch(pattern, host.rstrip(".").lower()))

    def covers_path(self, path: Path | str) -> bool:
        """Whether the pattern, read as a line of .gitignore, covers an absolute path. A folder's ends in `/`."""
        name = self._comparable(path)
        return any(
            name.startswith(base) and matches(name[len(base) :])
            for base, matches in self._path_matchers
        )

    def _comparable(self, path: Path | str) -> str:
        name = os.fspath(path).replace(os.sep, "/")
        name = re.sub(r"^([A-Za-z]):/", lambda drive: f"/{drive[1].lower()}/", name)
        # Many file systems ignore case and Unicode form, and so do the file tools' forgiving look-ups.
        return (
            name
            if self.verdict == "allow"
            else re.sub(r"\s+", " ", unicodedata.normalize("NFKC", name)).casefold()
        )

    @cached_property
    def _path_matchers(self) -> list[tuple[str, Callable[[str], Any]]]:
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        matchers = []
        for folder, line in (
            place for one in _alternatives(self.pattern) for place in self._anchored(one)
        ):
            places = {(os.fspath(folder), line)}
            # What the pattern names may be a link. Its target is then covered too.
            if self.verdict != "allow" and (
                fixed := re.match(r"(?:\*\*)?/?([^*?\[]+?)(/[^/]*[*?\[].*|/?)$", line)
            ):
                parent, name = os.path.split(os.path.realpath(folder / fixed[1].lstrip("/")))
                places.add((parent, f"/{GitIgnoreSpecPattern.escape(name)}{fixed[2]}"))
            for base, text in places:
                try:
                    matches = GitIgnoreSpecPattern(self._comparable(text)).match_file
                except (ValueError, re.error):
                    raise ValueError(_("the pattern is not valid")) from None
                matchers.append((self._comparable(base).rstrip("/") + "/", matches))
        return matchers

    def _anchored(self, given: str) -> list[tuple[Path, str]]:
        """The pattern as lines of .gitignore, each with the folder that it starts from."""
        pattern, restricts = (
            re.sub(r"\\(?![][*?#! ])|\\(?=\*\*)", "/", given),
            self.verdict != "allow",
        )
        if pattern.startswith("//") or re.match(r"[A-Za-z]:/", pattern):
            return [
                (
                    Path("/"),
                    re.sub(
                        r"^(\w):/", lambda drive: f"/{drive[1].lower()}/", pattern.removeprefix("/")
                    ),
                )
            ]
        if pattern.startswith("~/"):
            return [(Path(os.path.realpath(Path.home())), pattern[1:])]
        if pattern.startswith("/"):  # often meant as an absolute path, or as the workspace's root
            others = [Path("/"), *self.origin.folders] if restricts else []
            return [(folder, pattern) for folder in (self.origin.anchor, *others)]
        folders = list(self.origin.folders)
        line = pattern.removeprefix("./")
        while line.startswith("../"):
            folders, line = [folder.parent for folder in folders], line[3:]
        if restricts and re.fullmatch(r"[^/]+/\*\*", line):
            line = f"**/{line}"
        elif line[:1] in "!#" or (line != pattern and not restricts):
            line = f"/{line}"
        return [(folder, line) for folder in folders]


def _alternatives(pattern: str) -> list[str]:
    """A pattern, and all that its braces stand for. `.gitignore` has no braces, but people write `*.{pem,key}`."""
    found = [pattern]
    for one in found:  # it grows meanwhile
        if braces := re.search(r"\{([^{}]*,[^{}]*)\}", one):
            found += [
                one[: braces.start()] + part.strip() + one[braces.end() :]
                for part in braces[1].split(",")
            ]
        if len(found) > MAX_ALTERNATIVES:
            raise ValueError(_("the pattern is not valid"))
    return list(filter(None, found))


def check_matcher(matcher: str) -> None:
    """Raises ValueError, with the reason, for a hook's matcher that is meant for a built-in tool and misses it."""
    as_rule = _RULE.fullmatch(matcher)
    if (
        as_rule
        and as_rule[2]
        and as_rule[1] in _KNOWN
        and not any(re.search(matcher, name) for name in _KNOWN)
    ):
        raise ValueError(
            _("a matcher takes only names of tools; put {rule} under the key if", rule=matcher)
        )
    for name in re.findall(r"[\w-]+", matcher) if re.fullmatch(r"[\w\s,|-]+", matcher) else ():
        if meant := _misspelt(name):
            raise ValueError(_("the tool is called {name}", name=meant))


def _misspelt(tool: str) -> str:
    """The built-in tool that a name was meant for. Other names may be those of the user's own tools."""
    if tool in _KNOWN or "*" in tool or not tool[0].isupper():
        return ""
    import difflib

    return "".join(difflib.get_close_matches(tool, _KNOWN, 1, 0.85))


def _from_subcommand(arguments: list[str]) -> list[str]:
    """The arguments without the options in front of a subcommand, as in `git -C lib push`."""
    takes_value = (
        "-C",
        "-c",
        "--git-dir",
        "--work-tree",
        "--prefix",
        "--context",
        "--namespace",
        "-n",
    )
    start = 0
    while start < len(arguments) and arguments[start].startswith("-"):
        start += 2 if arguments[start] in takes_value else 1
    return arguments[start:]
