"""A policy as a Seatbelt profile for macOS. It denies by default, and later rules win."""

from collections.abc import Iterable
from pathlib import Path

from .policy import Policy

PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read* file-map-executable)
(allow ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow system-socket (socket-domain AF_UNIX))
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|fd/[0-9]+)$"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"""
# For user names, the temporary folder and logging. None of these starts a program or opens an address.
_SERVICES = ("system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "bsd.dirhelper", "system.logger")
_CERTIFICATE_SERVICES = ("trustd", "trustd.agent", "ocspd")
_NETWORK_SERVICES = ("networkd", "SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration")
_WHOLE_NETWORK = """(allow system-socket)
(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
"""


def arguments(policy: Policy) -> list[str]:
    """Paths go in as parameters, so that none is read as a rule."""
    paths: list[Path] = []

    def rule(head: str, targets: Iterable[Path], extent: str = "subpath") -> str:
        first = len(paths)
        paths.extend(targets)
        return "".join(f'({head} ({extent} (param "P{index}")))\n' for index in range(first, len(paths)))

    profile = _BASE + _lookups(_SERVICES)
    profile += rule("allow file-write*", [*policy.writable, policy.temporary])
    profile += rule("allow network*", [policy.temporary])
    profile += rule("deny file-write*", [*policy.git_data, *policy.program])
    profile += rule("deny file-write-unlink", {above for path in policy.program for above in path.parents}, "literal")
    profile += rule("deny file-read* file-write*", [*policy.hidden, *policy.stand_ins])
    profile += rule("allow file-read-metadata", {above for path in policy.caches for above in path.parents}, "literal")
    profile += rule("allow file-read*", policy.stand_ins.values())
    profile += rule("allow file-read* file-write*", policy.caches)
    if policy.network:
        profile += _WHOLE_NETWORK + _lookups(_CERTIFICATE_SERVICES + _NETWORK_SERVICES)
    elif policy.proxy_port:
        profile += f'(allow network-outbound (remote ip "localhost:{policy.proxy_port}"))\n'
        profile += _lookups(_CERTIFICATE_SERVICES)
    return ["-p", profile, *(f"-DP{index}={path}" for index, path in enumerate(paths))]


def _lookups(services: tuple[str, ...]) -> str:
    return "".join(f'(allow mach-lookup (global-name "com.apple.{name}"))\n' for name in services)
