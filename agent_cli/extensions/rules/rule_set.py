"""What the permission rules say about a call."""

import contextlib
import glob
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...agent.checkout import Access
from ...core.errors import ToolError
from ...core.i18n import _
from ...core.verdict import Verdict
from ...shell import CommandLine, Simple, all_that_runs, program_name
from .rules import Rule, RuleKind

MAX_EXPANDED = 2000
_NAMES_NO_FILE = frozenset(["echo", "printf", "test", "[", "[["])
_REMOVES = frozenset(["rm", "rmdir", "mv", "del", "rd", "move", "ren"])
_CHANGES = _REMOVES | {
    "tee",
    "touch",
    "truncate",
    "chmod",
    "chown",
    "unlink",
    "shred",
    "mkdir",
    "ln",
    "patch",
}
_COPIES = frozenset(["cp", "install", "rsync", "copy"])
_NOWHERE = ("/dev/null", "NUL", "nul")


@dataclass
class Action:
    """A call, as rules see it. Paths are absolute, each by the name that was given and by its real one."""

    names: list[str]  # the tool's
    reads: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    trees: list[str] = field(
        default_factory=list
    )  # folders that are moved or deleted with all that is in them
    moved_to: list[str] = field(default_factory=list)
    command: str = ""
    host: str = ""
    name: str = ""  # a skill's, or an agent's
    families: list[str] = field(
        default_factory=list
    )  # a bare `Read` or `Edit` rule is about more than one tool


def both_names(folder: Path | str, given: str) -> list[str]:
    """A path as it was named and as it really is. A folder's ends in `/`."""
    named = os.path.join(folder, given.replace("\0", ""))
    if (
        given.replace("\\", "/").startswith("//") and os.name == "nt"
    ):  # even a look would contact that server
        return [named]
    end = "/" if os.path.isdir(named) else ""
    return [
        path.rstrip("/") + end
        for path in dict.fromkeys([os.path.normpath(named), os.path.realpath(named)])
    ]


@dataclass
class RuleSet:
    root: Path
    all: list[Rule] = field(default_factory=list)

    def first(self, verdict: RuleKind, action: Action) -> Rule | None:
        """The first rule of this kind that covers any part of a call."""
        return first_covering(
            [rule for rule in self.all if rule.verdict == verdict], action, self.root
        )

    def judge(self, action: Action) -> Verdict | None:
        restriction = self.denial(action) or self._question(action)
        if restriction is None and self.allows(action):
            return Verdict.allow()
        return restriction

    def denial(self, action: Action) -> Verdict | None:
        rule = self.first("deny", action)
        if rule is None:
            return None
        error = ToolError(
            "The rule {rule} in {path} denies this. Do not try it another way.",
            rule=rule.text,
            path=rule.origin.label,
        )
        return Verdict.deny(error.english, shown=str(error))

    def _question(self, action: Action) -> Verdict | None:
        rule = self.first("ask", action)
        if rule is None:
            return None
        place = rule.origin.label
        return Verdict.ask(_("The rule {rule} in {path} asks first.", rule=rule.text, path=place))

    def on_access(self, access: Access) -> Verdict | None:
        if not self.all:
            return None
        if access.kind == "host":
            return self._on_host(access.name)
        paths = both_names(self.root, access.name.replace("\\", "/"))
        if access.kind == "change":
            return self.denial(Action([], changes=paths, families=["Read", "Edit"]))
        return self.judge(Action([], reads=paths))

    def _on_host(self, host: str) -> Verdict | None:
        denial = self.denial(Action([], host=host))
        if denial is None and self.first("allow", Action(["WebFetch", "FETCH_URL"], host=host)):
            return Verdict.allow()
        return denial

    def allows(self, action: Action) -> bool:
        """Whether allow rules cover all that a call does."""
        rules = [rule for rule in self.all if rule.verdict == "allow"]
        if any(not rule.pattern and rule.names(*action.names, *action.families) for rule in rules):
            return True

        def may_change(paths: list[str]) -> bool:
            return all(
                any(rule.subject == "change" and rule.covers_path(path) for rule in rules)
                for path in paths
            )

        if not action.command:
            return bool(action.changes) and may_change(action.changes)
        for_commands = [
            rule for rule in rules if rule.subject == "command" and rule.tool != "PowerShell"
        ]
        if any(
            rule.pattern == action.command.strip() and "*" not in rule.pattern
            for rule in for_commands
        ):
            return True
        with contextlib.suppress(ValueError):
            line = CommandLine(action.command)
            parts = [
                part
                for part in line.commands
                if not (len(part.words) == 2 and _goes_down(part, self.root))
            ]
            return (
                line.plain
                and bool(parts)
                and all(
                    any(rule.covers_command(part.words) for rule in for_commands) for part in parts
                )
                and all(target in _NOWHERE for part in line.commands for target in part.writes)
            )
        return False

    def withholds(self, relative: str) -> bool:
        """Whether a file is left out of searches and listings."""
        for rule in self.all:
            if rule.subject == "read" and rule.verdict != "allow":
                path = os.path.normpath(os.path.join(self.root, relative))
                if rule.covers_path(path):
                    return True
        return False

    def read_denials(self) -> list[Rule]:
        return [rule for rule in self.all if rule.subject == "read" and rule.verdict == "deny"]


def first_covering(rules: list[Rule], action: Action, root: Path) -> Rule | None:
    """The first rule that covers any part of a call."""
    commands: list[Simple] = []
    if action.command and any(rule.subject in ("command", "read", "change") for rule in rules):
        try:
            commands = list(all_that_runs(action.command))
        except ValueError:
            raise ToolError(
                "The command is nested too deeply to check against the rules. Simplify it."
            ) from None
    reads, changes = list(action.reads), list(action.changes)
    if any(rule.subject in ("read", "change") for rule in rules):
        named = _named_by(commands, root)
        reads += named.reads
        changes += named.changes
        for tree in (*action.trees, *named.trees):
            inner = list(_below(tree))
            changes += [
                base.rstrip("/") + "/" + name for base in (tree, *action.moved_to) for name in inner
            ]

    def covers(rule: Rule) -> bool:
        match rule.subject:
            case "command":
                whole = (
                    [action.command.split()]
                    if action.command and re.search(r"[|;&<>]", rule.pattern)
                    else []
                )
                if (
                    "=" in rule.pattern
                ):  # `commands` are without the variables that are set in front of them
                    whole += [command.words for command in CommandLine(action.command).commands]
                return any(
                    map(rule.covers_command, [*whole, *(command.words for command in commands)])
                )
            case "read":  # what may not be read may not be overwritten or moved into view either
                return any(map(rule.covers_path, [*reads, *changes]))
            case "change":
                return any(map(rule.covers_path, changes))
            case "host":
                return bool(action.host) and rule.covers_host(action.host)
            case "name":
                return rule.names(*action.names) and rule.covers_command([action.name])
        return rule.names(*action.names, *action.families)

    return next(filter(covers, rules), None)


def _goes_down(command: Simple, root: Path) -> bool:
    """Whether it is a `cd` that stays in the workspace."""
    program, target = command.words
    plain = program == "cd" and re.fullmatch(r"[\w./][\w./-]*", target)
    return bool(plain) and Path(os.path.realpath(root / target)).is_relative_to(root)


def _named_by(commands: list[Simple], root: Path) -> Action:
    """The files that a command line names, from the root or from a folder that it changes to."""
    named, folders = Action([]), [str(root)]

    def paths(words: list[str]) -> list[str]:
        found = []
        for word, folder in itertools.product(dict.fromkeys(words), folders):
            word = os.path.expanduser(
                re.sub(r"^\$\{?PWD\}?", ".", re.sub(r"^\$\{?HOME\}?", "~", word))
            )
            if word and len(word) < 1000 and "\0" not in word:
                matches = (
                    glob.iglob(word, root_dir=folder) if re.search(r"[*?\[]", word) else iter(())
                )
                for name in (word, *itertools.islice(matches, MAX_EXPANDED)):
                    found += both_names(folder, name)
        return found

    for command in commands:
        words = (
            command.words[1:]
            if command.words[:2] in (["git", "rm"], ["git", "mv"])
            else command.words
        )
        program = program_name(words[0]) if words else ""
        arguments = [word for word in words[1:] if not word.startswith("-")]
        values = [
            re.split("[=:@]", word)[-1] for word in words[1:]
        ]  # --file=NAME, HEAD:NAME, @NAME
        candidates = [] if program in _NAMES_NO_FILE else [*arguments, *values]
        named.reads += filter(os.path.lexists, paths(candidates + command.reads))
        in_place = program in ("sed", "perl") and any(
            re.match(r"-[a-zA-Z]*i|--in-place", word) for word in words
        )
        targets = (
            arguments
            if program in _CHANGES or in_place
            else arguments[-1:]
            if program in _COPIES
            else []
        )
        if targets and (
            program in _COPIES or program in ("mv", "move")
        ):  # the last may be a folder
            targets = [
                *targets,
                *(f"{targets[-1]}/{os.path.basename(word)}" for word in arguments[:-1]),
            ]
        named.changes += paths(
            targets + command.writes + [word[3:] for word in arguments if word.startswith("of=")]
        )
        if program in _REMOVES:
            named.trees += filter(
                os.path.isdir, paths(arguments[:-1] if program == "mv" else arguments)
            )
        if program in ("cd", "pushd") and len(folders) < 20:
            folders += [path for path in dict.fromkeys(paths(arguments[:1])) if path not in folders]
    named.trees = [tree for tree in dict.fromkeys(named.trees) if Path(tree).is_relative_to(root)]
    return named


def _below(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        prefix = os.path.join(parent, "")[len(os.path.join(folder, "")) :]
        yield from (prefix + name for name in (*files, *(f"{name}/" for name in folders)))
