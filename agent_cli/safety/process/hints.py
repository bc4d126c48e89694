"""What the model is told about the sandbox: its rules once, and the likely cause when a command fails in it."""

import re

from . import git_rules
from .policy import Policy

_NO_NETWORK = re.compile(
    r"name resolution|resolve host|getaddrinfo|ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH|Network is unreachable"
    r"|Connection refused|(Failed|Could ?n.t|unable) to connect|service not known|NewConnectionError|dns error"
    r"|(?s:(socket|listen|urlopen|dial tcp|not transfer artifact).*(not permitted|EPERM))",
    re.IGNORECASE,
)
_NOTHING_FOUND = re.compile("No matching distribution")
_NO_WRITE = re.compile(
    r"Read-only file system|Permission denied|Operation not permitted|EROFS|EACCES|resource busy", re.IGNORECASE
)
_NO_LOGIN = re.compile(r"\b(E401|ENEEDAUTH|401 Unauthorized|401 Error|error 401|status code: 401)|User for \S+:")
_NO_SIGNATURE = re.compile(r"gpg failed to sign|failed to write commit object|unable to sign the tag")


def rules(shell: str, sandbox: str, granted: set[str]) -> str:
    if sandbox == "off":
        return f"Shell: {shell}, with no sandbox."
    writes = "the workspace and $TMPDIR" + ("" if "git" in granted else ' (.git: needs=["git"])')
    if "network" in granted:
        network = "The network is open."
    elif sandbox == "bubblewrap":
        network = "Commands share a private localhost; HTTP(S) works, as the user allows each host."
    elif sandbox == "seatbelt":
        network = 'HTTP(S) works, as the user allows each host; servers and localhost take needs=["network"].'
    else:
        network = 'The network, even localhost, takes needs=["network"].'
    return f"Shell: {shell}, in a sandbox that writes only to {writes}. {network}"


def lacks_signing_key(output: str) -> bool:
    return bool(_NO_SIGNATURE.search(output) and re.search("sign|key|gpg|agent", output))


def likely_cause(output: str, command: str, policy: Policy, sandbox: str, planning: bool, ports: set[int]) -> str:
    """`ports` are those that jobs listen on inside the sandbox."""
    output = output[-8000:]
    if lacks_signing_key(output):
        return (
            "The sandbox hides the signing key. Leave the changes staged, and give the user the command to run"
            " in their own terminal. Do not turn signing off unless they ask."
        )
    cannot_write = bool(_NO_WRITE.search(output))
    if cannot_write and planning:
        return "In plan mode the workspace is read-only."
    if cannot_write and policy.git_data and (".git" in output or git_rules.may_write(command)):
        return 'The sandbox keeps .git read-only. If this must write there, run it again with needs=["git"].'
    if policy.network and ports and _NO_NETWORK.search(output):
        return 'With needs=["network"], localhost is the user\'s. To reach a job in the sandbox, leave that out.'
    if not policy.network and (cause := _network_cause(output, policy)):
        return cause
    if policy.stand_ins and (_NO_LOGIN.search(output) or any(str(path) in output for path in policy.stand_ins)):
        files = ", ".join(map(str, policy.stand_ins))
        return f"The sandbox hides the tokens in {files}. If they are needed, the user can list it in allow_secrets."
    if cannot_write and (cause := _program_cause(output, policy, sandbox)):
        return cause
    if cannot_write:
        return "The sandbox allows writes only to the workspace, $TMPDIR and the user's `writable` setting."
    return ""


def _network_cause(output: str, policy: Policy) -> str:
    if policy.proxy_port and policy.namespaces and _NO_NETWORK.search(output):
        return (
            "localhost is the sandbox's own, shared with its jobs, and only HTTP(S) through the proxy gets out."
            ' For a server on the user\'s machine use needs=["host:localhost:PORT"]; for all else, needs=["network"].'
        )
    if _NO_NETWORK.search(output) or (_NOTHING_FOUND.search(output) and not policy.proxy_port):
        return 'The sandbox has no network for this. If it needs one, or a server, run it again with needs=["network"].'
    return ""


def _program_cause(output: str, policy: Policy, sandbox: str) -> str:
    named = [path for path in policy.program if path.name in output or sandbox == "landlock"]
    if not named:
        return ""
    beside = ", and Landlock then allows no new entry in a folder above it" if sandbox == "landlock" else ""
    return (
        f"{named[0]} holds the running agent-cli, so it is read-only{beside}."
        ' If this must write there, as an install does, run it again with needs=["program"].'
    )
