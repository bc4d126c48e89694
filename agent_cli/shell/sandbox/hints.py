"""What the model is told about the sandbox: its rules once, and what it closed to a command."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from .. import needs
from . import personal
from .policy import Openness, Policy
from .supervisor import orders as report_kinds

MAX_HINTS = 3
MAX_PATHS_LOOKED_AT = 200
# A path such as `/etc/hosts`, `~/.ssh` or `../data`.
_PATH_IN_OUTPUT = re.compile(r"""(?<![\w.~-])(?:~|\.\.)?/[^\s'"`‘’“”:;,()<>|\[\]]+""")
# What stands between spaces, quotes and operators, such as `~/data` in `--in=~/data`.
_WORD_IN_A_COMMAND = re.compile(r"""[^\s'"`;,()<>|&=]+""")
# A glob from its first wild name on, such as `*.csv` in `data/*.csv`.
_WILD_END = re.compile(r"[^/]*[*?].*")
# The C library tries these for every user's or host's name, and does without them.
_NAME_SERVICES = (
    "nscd",
    "systemd/userdb",
    "systemd/resolve",
    "systemd/journal",
    "/sss/",
    "/dev/log",
)
_KEY_FOLDERS = (".gnupg", ".ssh")


def rules(shell: str, sandbox: str, granted: set[str]) -> str:
    if sandbox == "off":
        return f"Shell: {shell}, with no sandbox."
    writes = "the workspace and $TMPDIR"
    if needs.GIT not in granted:
        writes += ' (.git: needs=["git"])'
    if needs.NETWORK in granted:
        network = "The network is open."
    elif sandbox == "bubblewrap":
        network = "Commands share a private localhost; HTTP(S) works, as the user allows each host."
    elif sandbox == "seatbelt":
        network = (
            "HTTP(S) works, as the user allows each host;"
            ' servers and localhost take needs=["network"].'
        )
    else:
        network = 'The network, even localhost, takes needs=["network"].'
    return (
        f"Shell: {shell}, in a sandbox that hides the home and writes only to {writes}. {network}"
    )


@dataclass
class Ending:
    """A command that has ended in the sandbox."""

    command: str
    output: str
    failed: bool
    policy: Policy
    report: list[tuple[str, str]]
    planning: bool = False
    ports_inside: set[int] = field(default_factory=set)  # that jobs listen on
    ports_of_the_host: set[int] = field(default_factory=set)

    def reported(self, kind: str) -> list[str]:
        return [detail for reported_kind, detail in self.report if reported_kind == kind]

    def mentions(self, name: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", f"{self.command}\n{self.output}"))


def what_was_closed(ending: Ending) -> list[str]:
    """The hints for the model about what the sandbox closed to a command.

    After a success, they cover only what the command or its output speaks of, as tools try much
    that they can do without.
    """
    if met_signing_key(ending):
        return [
            "The sandbox hides the signing key. Leave the changes staged,"
            " and give the user the command to run"
            " in their own terminal. Do not turn signing off unless they ask."
        ]
    writes = _refused_writes(ending)
    hints = [
        _for_commit(Path(path), ending.policy) for path in ending.reported(report_kinds.COMMIT)
    ]
    hints += [_for_write(path, ending) for path in writes]
    hints += [
        _ask_for(f"the socket {path}", needs.SOCKET + str(path))
        for path in _refused_sockets(ending)
    ]
    for path in _closed_paths_named(ending):
        if not any(write.is_relative_to(path) for write in writes) and not path.is_socket():
            hints.append(_ask_for(str(path), needs.READ + str(path)))
    hints += _for_variables(ending) + _for_network(ending)
    return list(dict.fromkeys(hints))[:MAX_HINTS]


def stand_ins_read(ending: Ending) -> list[Path]:
    """A package tool's tokens matter only if it failed after trying to connect."""
    policy = ending.policy
    paths = list(map(Path, ending.reported(report_kinds.STAND_IN)))
    went_online = policy.network or str(policy.proxy_port) in ending.reported(
        report_kinds.LOCAL_PORT
    )
    if ending.failed and went_online:
        return paths + sorted(policy.without_tokens - policy.stand_ins.keys())
    return [path for path in paths if path not in policy.without_tokens]


def for_stand_ins(paths: list[Path], policy: Policy) -> str:
    names = ", ".join(_name(path, policy) for path in paths[:5])
    return (
        f"Commands read {names} without the real secrets."
        ' Only if those matter, use needs=["secrets"].'
    )


def met_signing_key(ending: Ending) -> bool:
    """Whether a command that could commit was stopped at the user's keys, with git set to sign."""
    if not ending.failed or ending.policy.git_data:
        return False
    met = [*_refused_writes(ending), *_refused_sockets(ending), *_closed_paths_named(ending)]
    at_the_keys = any(
        path.is_relative_to(personal.home() / folder) for path in met for folder in _KEY_FOLDERS
    )
    git_settings = [*ending.policy.git_settings, ending.policy.root / ".git/config"]
    return at_the_keys and personal.signs_commits(git_settings)


def _refused_writes(ending: Ending) -> list[Path]:
    paths = list(
        map(Path, ending.reported(report_kinds.NEW_FOLDER) + ending.reported(report_kinds.WRITE))
    )
    mentioned = [path for path in paths if ending.mentions(path.name)]
    if mentioned or not ending.failed:
        return mentioned
    # Git tries to refresh its index even when it only reads.
    return [path for path in paths if path.name != "index.lock" or not ending.output.strip()]


def _refused_sockets(ending: Ending) -> list[Path]:
    names = [
        name
        for name in ending.reported(report_kinds.SOCKET)
        if not any(part in name for part in _NAME_SERVICES)
    ]
    return [path for path in map(Path, names) if ending.failed or ending.mentions(path.name)]


def _closed_paths_named(ending: Ending) -> list[Path]:
    """Reads are not watched, so these are the paths that were spoken of, exist, and are closed."""
    words = _WORD_IN_A_COMMAND.findall(ending.command)
    if ending.failed:
        words += _PATH_IN_OUTPUT.findall(ending.output[-8000:])
    policy = ending.policy
    closed = []
    for word in list(dict.fromkeys(words))[:MAX_PATHS_LOOKED_AT]:
        need = needs.READ + _WILD_END.sub("", word)
        path = needs.path_of(needs.with_real_path(need, policy.root))
        if os.path.exists(path) and not policy.can_read(path) and _can_be_asked_for(path, policy):
            closed.append(path)
    return closed


def _can_be_asked_for(path: Path, policy: Policy) -> bool:
    holds_secrets = path in policy.stand_ins or path in policy.without_tokens
    if holds_secrets or any(map(path.is_relative_to, policy.own_data)):
        return False
    is_in_tmp = path.parts[1:2] == ("tmp",)
    is_the_commands_own = is_in_tmp and policy.temporary.joinpath(*path.parts[2:3]).is_file()
    if is_the_commands_own:
        return False
    return str(path) not in ("/", "/tmp") and path.parts[1] not in ("dev", "proc")


def _for_write(path: Path, ending: Ending) -> str:
    policy = ending.policy
    if ending.planning:
        return "In plan mode the workspace is read-only."
    if path in policy.stand_ins or path in policy.without_tokens:
        return _ask_for(f"the secret file {_name(path, policy)} to changes", needs.SECRETS)
    if any(map(path.is_relative_to, policy.git_data)):
        return (
            "The sandbox keeps .git read-only."
            ' If this must write there, run it again with needs=["git"].'
        )
    if any(map(path.is_relative_to, policy.own_data)):
        return f"{path} is agent-cli's own data, which no command can reach."
    if any(map(path.is_relative_to, policy.program)):
        return _ask_for("the running agent-cli to changes", needs.PROGRAM)
    if policy.access(path) is Openness.WRITE:
        # Landlock opens a folder that holds something closed only in pieces.
        if any(place.is_relative_to(path.parent) for place in policy.program):
            return _ask_for("the folders above the running agent-cli to new entries", needs.PROGRAM)
        return (
            f"{path.parent} holds closed files, so Landlock allows no new entry in it."
            " Use a file tool, or a subfolder."
        )
    slash = "/" if str(path) in ending.reported(report_kinds.NEW_FOLDER) else ""
    return (
        "The sandbox writes only to the workspace and $TMPDIR."
        f' If this must write {path}, run it again with needs=["{needs.WRITE}{path}{slash}"].'
    )


def _for_commit(path: Path, policy: Policy) -> str:
    return (
        f"Git may not store {_name(path, policy)}: it holds stand-ins for secrets."
        ' Leave it out, or if the user wants the real values committed, use needs=["secrets"].'
    )


def _for_variables(ending: Ending) -> list[str]:
    names = sorted(name for name in ending.policy.withheld_variables if ending.mentions(name))
    return [_ask_for(f"the secret in {', '.join(names)}", needs.SECRETS)] if names else []


def _for_network(ending: Ending) -> list[str]:
    if not ending.failed:
        return []
    policy = ending.policy
    dialled = {int(port) for port in ending.reported(report_kinds.LOCAL_PORT)}
    if policy.network:
        reaches_for_a_job = dialled & ending.ports_inside - ending.ports_of_the_host
        hint = (
            'With needs=["network"], localhost is the user\'s.'
            " To reach a job in the sandbox, leave that out."
        )
        return [hint] if reaches_for_a_job else []
    only_on_the_host = dialled & ending.ports_of_the_host - ending.ports_inside
    if only_on_the_host and policy.proxy_port:
        port = min(only_on_the_host)
        return [
            f"localhost is the sandbox's own. For the user's server on port {port},"
            f' use needs=["host:localhost:{port}"], or needs=["network"] for all.'
        ]
    if ending.reported(report_kinds.NETWORK) or only_on_the_host:
        closed = "the network"
        if policy.proxy_port:
            closed = "the network to all but HTTP(S) through its proxy"
        return [_ask_for(closed, needs.NETWORK)]
    return []


def _ask_for(what: str, need: str) -> str:
    return f'The sandbox closes {what}. If that is needed, run it again with needs=["{need}"].'


def _name(path: Path, policy: Policy) -> str:
    return str(path.relative_to(policy.root) if path.is_relative_to(policy.root) else path)
