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
# A folder's name that the shell takes as it stands, such as `src/app`.
_PLAIN_FOLDER = re.compile(r"[\w./][\w./-]*")
# `$HOME` or `${HOME}` at the start of a word, and the same for `PWD`.
_HOME_VARIABLE = re.compile(r"^\$\{?HOME\}?")
_PWD_VARIABLE = re.compile(r"^\$\{?PWD\}?")
# What stands before a file's name in `--file=NAME`, `HEAD:NAME` and `@NAME`.
_BEFORE_A_VALUE = re.compile("[=:@]")
# The option with which sed and perl change a file: `-i`, `-pi` or `--in-place`.
_IN_PLACE_OPTION = re.compile(r"-[a-zA-Z]*i|--in-place")


@dataclass
class Action:
    """A call, as rules see it.

    Paths are absolute. Each is there by the name that was given and by its real one.
    """

    names: list[str]  # the tool's
    reads: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    # Folders that are moved or deleted with all that is in them.
    trees: list[str] = field(default_factory=list)
    moved_to: list[str] = field(default_factory=list)
    command: str = ""
    host: str = ""
    name: str = ""  # a skill's, or an agent's
    # A bare `Read` or `Edit` rule is about more than one tool.
    families: list[str] = field(default_factory=list)


def both_names(folder: Path | str, given: str) -> list[str]:
    """A path as it was named and as it really is. A folder's ends in `/`."""
    named = os.path.join(folder, given.replace("\0", ""))
    is_on_a_server = os.name == "nt" and given.replace("\\", "/").startswith("//")
    if is_on_a_server:  # even a look would contact that server
        return [named]
    end = "/" if os.path.isdir(named) else ""
    names = dict.fromkeys([os.path.normpath(named), os.path.realpath(named)])
    return [name.rstrip("/") + end for name in names]


@dataclass
class RuleSet:
    root: Path
    all: list[Rule] = field(default_factory=list)

    def first(self, verdict: RuleKind, action: Action) -> Rule | None:
        """The first rule of this kind that covers any part of a call."""
        rules = [rule for rule in self.all if rule.verdict == verdict]
        return first_covering(rules, action, self.root)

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
        return Verdict.deny_with(error)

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
        for_whole_tools = [rule for rule in rules if not rule.pattern]
        if any(rule.names(*action.names, *action.families) for rule in for_whole_tools):
            return True
        if action.command:
            return _allow_command(rules, action.command, self.root)
        return _allow_changes(rules, action.changes)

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


def _allow_changes(rules: list[Rule], paths: list[str]) -> bool:
    """Whether there are changes, and an allow rule covers each of them."""
    for_changes = [rule for rule in rules if rule.subject == "change"]

    def is_covered(path: str) -> bool:
        return any(rule.covers_path(path) for rule in for_changes)

    return bool(paths) and all(map(is_covered, paths))


def _allow_command(rules: list[Rule], command: str, root: Path) -> bool:
    """Whether an allow rule spells out the whole line, or one covers each of its commands."""
    rules = [rule for rule in rules if rule.subject == "command" and rule.tool != "PowerShell"]
    exact_lines = [rule.pattern for rule in rules if "*" not in rule.pattern]
    if command.strip() in exact_lines:
        return True

    def is_covered(part: Simple) -> bool:
        return any(rule.covers_command(part.words) for rule in rules)

    with contextlib.suppress(ValueError):
        line = CommandLine(command)
        parts = [part for part in line.commands if not _is_cd_within(part, root)]
        if not line.plain or not parts:
            return False
        written = [target for part in line.commands for target in part.writes]
        writes_nothing = all(target in _NOWHERE for target in written)
        return all(map(is_covered, parts)) and writes_nothing
    return False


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
    reads = list(action.reads)
    changes = list(action.changes)
    if any(rule.subject in ("read", "change") for rule in rules):
        named = _named_by(commands, root)
        reads += named.reads
        changes += named.changes
        for tree in (*action.trees, *named.trees):
            inner = list(_below(tree))
            for base in (tree, *action.moved_to):
                changes += [base.rstrip("/") + "/" + name for name in inner]

    def covers(rule: Rule) -> bool:
        match rule.subject:
            case "command":
                return _covers_command_line(rule, action.command, commands)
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


def _covers_command_line(rule: Rule, line: str, commands: list[Simple]) -> bool:
    """Whether a rule covers the line as a whole, or one of the `commands` that it runs."""
    forms = []
    has_operator = any(sign in rule.pattern for sign in "|;&<>")
    if line and has_operator:
        forms.append(line.split())
    if "=" in rule.pattern:  # `commands` are without the variables that are set in front of them
        forms += [command.words for command in CommandLine(line).commands]
    forms += [command.words for command in commands]
    return any(map(rule.covers_command, forms))


def _is_cd_within(command: Simple, root: Path) -> bool:
    """Whether it is a `cd` that stays in the workspace."""
    if len(command.words) != 2:
        return False
    program, target = command.words
    if program != "cd" or not _PLAIN_FOLDER.fullmatch(target):
        return False
    return Path(os.path.realpath(root / target)).is_relative_to(root)


def _named_by(commands: list[Simple], root: Path) -> Action:
    """The files that a command line names, from the root or from a folder that it changes to."""
    named = Action([])
    folders = [str(root)]
    for command in commands:
        words = command.words
        if words[:2] in (["git", "rm"], ["git", "mv"]):
            words = words[1:]
        program = program_name(words[0]) if words else ""
        arguments = [word for word in words[1:] if not word.startswith("-")]
        values = [_BEFORE_A_VALUE.split(word)[-1] for word in words[1:]]

        maybe_read = [] if program in _NAMES_NO_FILE else [*arguments, *values]
        named.reads += filter(os.path.lexists, _paths(maybe_read + command.reads, folders))

        targets = _changed_arguments(program, words, arguments)
        dd_outputs = [word.removeprefix("of=") for word in arguments if word.startswith("of=")]
        named.changes += _paths(targets + command.writes + dd_outputs, folders)

        if program in _REMOVES:
            removed = arguments[:-1] if program == "mv" else arguments
            named.trees += filter(os.path.isdir, _paths(removed, folders))
        if program in ("cd", "pushd") and len(folders) < 20:
            entered = dict.fromkeys(_paths(arguments[:1], folders))
            folders += [path for path in entered if path not in folders]
    named.trees = [tree for tree in dict.fromkeys(named.trees) if Path(tree).is_relative_to(root)]
    return named


def _changed_arguments(program: str, words: list[str], arguments: list[str]) -> list[str]:
    """The files that a program is known to change, given its arguments without the options."""
    edits_in_place = program in ("sed", "perl") and any(map(_IN_PLACE_OPTION.match, words))
    if program in _CHANGES or edits_in_place:
        targets = arguments
    elif program in _COPIES:
        targets = arguments[-1:]
    else:
        return []
    last_may_be_a_folder = program in _COPIES or program in ("mv", "move")
    if targets and last_may_be_a_folder:
        return targets + [f"{targets[-1]}/{os.path.basename(word)}" for word in arguments[:-1]]
    return targets


def _paths(words: list[str], folders: list[str]) -> list[str]:
    """Every path that the shell could make of the words, in any of the folders."""
    found = []
    for word, folder in itertools.product(dict.fromkeys(words), folders):
        word = _HOME_VARIABLE.sub("~", word)
        word = _PWD_VARIABLE.sub(".", word)
        word = os.path.expanduser(word)
        if not word or len(word) >= 1000 or "\0" in word:
            continue
        names = [word]
        if any(wildcard in word for wildcard in "*?["):
            names += itertools.islice(glob.iglob(word, root_dir=folder), MAX_EXPANDED)
        for name in names:
            found += both_names(folder, name)
    return found


def _below(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        prefix = os.path.join(parent, "")[len(os.path.join(folder, "")) :]
        yield from (prefix + name for name in (*files, *(f"{name}/" for name in folders)))
