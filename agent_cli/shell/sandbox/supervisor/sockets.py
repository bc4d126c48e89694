"""The watcher's verdicts on sockets."""

import _socket
import errno
import os
import stat
import struct
import sys

from . import orders as report_kinds
from .calls import WaitingCall
from .landlock import KEEPS_SIGNALS_AND_ABSTRACT_SOCKETS
from .orders import Orders, Report
from .syscalls import Syscall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

assert sys.platform == "linux"

_GO_ON = 0
_MAX_ADDRESS = 128
_DNS_PORT = 53
_SOCKET_TYPE_BITS = 0xF
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"


class Sockets:
    def __init__(
        self, orders: Orders, report: Report, is_writable: "Callable[[str], bool]"
    ) -> None:
        self._orders = orders
        self._report = report
        self._is_writable = is_writable
        self._own_abstract_names: set[bytes] = set()

    def create(self, call: WaitingCall, _syscall: Syscall) -> int:
        """Only sockets for a network that is closed come here."""
        family = call.arguments[0]
        kind = call.arguments[1] & _SOCKET_TYPE_BITS
        # Libraries make an IPv6 stream socket only to detect IPv6, so that is not reported.
        if family == _socket.AF_INET or kind != _socket.SOCK_STREAM:
            self._report.add(report_kinds.NETWORK)
        return errno.EPERM

    def bind(self, call: WaitingCall, _syscall: Syscall) -> int:
        family, address = _address(call)
        if family == _socket.AF_UNIX and address.startswith(b"\0") and not _is_taken(address):
            self._own_abstract_names.add(address)
        return _GO_ON

    def connect(self, call: WaitingCall, _syscall: Syscall) -> int:
        family, address = _address(call)
        if family in (_socket.AF_INET, _socket.AF_INET6):
            self._note_connection(family, address)
            return _GO_ON
        if family != _socket.AF_UNIX:
            return _GO_ON
        if not address.startswith(b"\0"):
            return self._connect_to_path(call, os.fsdecode(address.partition(b"\0")[0]))
        is_unguarded = 0 < self._orders.landlock < KEEPS_SIGNALS_AND_ABSTRACT_SOCKETS
        return errno.EPERM if is_unguarded and address not in self._own_abstract_names else _GO_ON

    def _note_connection(self, family: int, address: bytes) -> None:
        port = int.from_bytes(address[:2])
        if family == _socket.AF_INET:
            host = address[2:6]
        else:
            host = address[6:22].removeprefix(_IPV4_IN_IPV6)
        is_local = int.from_bytes(host) <= 1 or (len(host) == 4 and host[0] == 127)
        if is_local and port != _DNS_PORT:
            self._report.add(report_kinds.LOCAL_PORT, str(port))
        elif not self._orders.network:
            self._report.add(report_kinds.NETWORK)

    def _connect_to_path(self, call: WaitingCall, name: str) -> int:
        target = call.target(call.way_from(name), follow=True)
        if target.info and stat.S_ISSOCK(target.info.st_mode):
            if target.path in self._orders.sockets or self._is_writable(target.path):
                return _GO_ON
            self._report.add(report_kinds.SOCKET, target.path)
            return errno.EACCES
        on_the_host = os.path.realpath(target.path)
        if os.path.exists(on_the_host) and stat.S_ISSOCK(os.stat(on_the_host).st_mode):
            # The mounts leave it out.
            self._report.add(report_kinds.SOCKET, on_the_host)
        return _GO_ON


def _address(call: WaitingCall) -> tuple[int, bytes]:
    raw = call.memory(call.arguments[1], min(call.arguments[2] & 0xFFFFFFFF, _MAX_ADDRESS))
    return struct.unpack("H", raw[:2])[0], raw[2:]


def _is_taken(abstract_name: bytes) -> bool:
    """Trying to bind the name of one of the host's sockets must not make it the command's own."""
    with open("/proc/net/unix", "rb") as listing:
        return b" " + abstract_name.replace(b"\0", b"@") + b"\n" in listing.read()
