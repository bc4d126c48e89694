"""The network and the layered caches that a conversation's commands share under bubblewrap."""

import contextlib
import os
import re
import socket
import subprocess
import sys
import threading
from pathlib import Path

from . import bubblewrap
from .supervised import attempt
from .supervisor.orders import Orders

_HOLDER = [
    sys.executable,
    "-I",
    "-S",
    os.path.join(os.path.dirname(__file__), "namespace_holder.py"),
]
# A line of /proc/net/tcp in the state "listen", such as `0: 0100007F:1F90 00000000:0000 0A `.
_LISTENER = re.compile(r"(?m)^ *\d+: \w+:(\w{4}) \w+:\w{4} 0A ")


def listening_ports(process: str = "self") -> set[int]:
    """The TCP ports that are listened on in the network that a process is in."""
    ports: set[int] = set()
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            listing = Path("/proc", process, "net", table).read_text("ascii")
            ports.update(int(port, 16) for port in _LISTENER.findall(listing))
    return ports


class Namespaces:
    """This side of `namespace_holder.py`. Making one raises OSError if the system forbids it."""

    def __init__(self, bwrap: str, folder: Path, caches: list[Path]) -> None:
        self._descriptors: list[int] = []
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._channel.settimeout(10)
        wrapper = [bwrap, "--unshare-user", "--unshare-net", "--cap-add", "ALL"]
        wrapper += "--dev-bind", "/", "/"
        try:
            with theirs:
                holder = subprocess.Popen(
                    [*wrapper, *_HOLDER, folder, *caches],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                )
            self._waiter = threading.Thread(target=holder.wait, daemon=True)
            self._waiter.start()
            message, self._descriptors = self._receive()
            trial = Orders([bwrap, *bubblewrap.TRIAL, "/bin/sh", "-c", ":"])
            trial.namespaces = self._descriptors
            if not attempt(trial).succeeded:
                raise OSError("the namespaces cannot be joined")
        except OSError:
            self.close()
            raise
        self._holder, *views = os.fsdecode(message).split("\0")
        self.layers = {cache: Path(view) for cache, view in zip(caches, views, strict=True) if view}

    def _receive(self) -> tuple[bytes, list[int]]:
        if sys.platform == "win32":
            raise OSError("there are no namespaces here")
        message, descriptors, _flags, _address = socket.recv_fds(self._channel, 1 << 16, 3)
        if not descriptors:
            raise OSError("the sandbox's network gave no answer")
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return message, descriptors

    @property
    def is_alive(self) -> bool:
        return self._waiter.is_alive()

    def to_join(self, with_network: bool) -> list[int]:
        return self._descriptors if with_network else self._descriptors[:2]

    def new_socket(self, family: int = socket.AF_INET) -> socket.socket:
        """A TCP socket of the shared network, for use by this process."""
        self._channel.send(bytes([family]))
        _message, descriptors = self._receive()
        made = socket.socket(fileno=descriptors[0])
        made.setblocking(False)
        return made

    def listening_ports(self, on_the_host: bool = False) -> set[int]:
        return listening_ports("self" if on_the_host else self._holder)

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())
        # This comes last, so that the holder is the one that waits for the layers to be written.
        self._channel.close()
