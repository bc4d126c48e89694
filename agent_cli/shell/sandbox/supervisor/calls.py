"""A system call that waits for the watcher: reading its arguments, and answering it."""

import fcntl
import os
import struct
import sys

from .syscalls import STAND_IN_DESCRIPTORS, Place

assert sys.platform == "linux"

# The requests that a seccomp listener takes.
_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_ADD_DESCRIPTOR = 0x40182103
_SET_FLAGS = 0x40082104
# The flags of those requests.
_CONTINUE = 1
_UNDER_THIS_NUMBER = 1
_ADD_AND_ANSWER = 2
_WAKE_ON_THE_SAME_PROCESSOR = 1

_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_ANSWER = struct.Struct("QqiI")
_CURRENT_FOLDER = -100 & 0xFFFFFFFF
_MAX_PATH = 4096
_MAX_LINKS = 40
# What these mean depends on the process that names them.
_OWN_PLACES = {
    "/proc/self/": "",
    "/proc/thread-self/": "",
    "/dev/fd/": "fd/",
    "/dev/stdin": "fd/0",
    "/dev/stdout": "fd/1",
    "/dev/stderr": "fd/2",
}
_OWN_PREFIXES = tuple(_OWN_PLACES)


class Target:
    """What a path leads to."""

    def __init__(self, path: str, info: os.stat_result | None) -> None:
        self.path = path  # real and absolute, but for a pipe or the like
        self.info = info  # None if nothing is there


def speed_up(listener: int) -> None:
    try:
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THE_SAME_PROCESSOR)
    except OSError:  # before Linux 6.6
        return


class WaitingCall:
    def __init__(self, listener: int) -> None:
        """Waits for the next call."""
        received = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, received)
        fields = _NOTIFICATION.unpack(received)
        self._listener = listener
        self._id = fields[0]
        self.process = f"/proc/{fields[1]}"
        self.number: int = fields[3]
        self.arguments: tuple[int, ...] = fields[6:]

    def go_on(self) -> None:
        fcntl.ioctl(self._listener, _SEND, _ANSWER.pack(self._id, 0, 0, _CONTINUE))

    def fail(self, error: int) -> None:
        fcntl.ioctl(self._listener, _SEND, _ANSWER.pack(self._id, 0, -error, 0))

    def give(self, path: str, flags: int) -> None:
        """Answers an open(2) with another file."""
        free = (
            number
            for number in STAND_IN_DESCRIPTORS
            if not os.path.lexists(f"{self.process}/fd/{number}")
        )
        number = next(free, 0)
        with open(path, "rb") as file:
            how = _ADD_AND_ANSWER | (_UNDER_THIS_NUMBER if number else 0)
            request = struct.pack(
                "QIIII", self._id, how, file.fileno(), number, flags & os.O_CLOEXEC
            )
            fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request)

    def succeed_with(self, address: int, result: bytes) -> None:
        """Answers a call that fills in a buffer."""
        with open(f"{self.process}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), result, address)
        self.fail(0)

    def program(self) -> str:
        return os.readlink(f"{self.process}/exe")

    def memory(self, address: int, size: int) -> bytes:
        handle = os.open(f"{self.process}/mem", os.O_RDONLY)
        try:
            return os.pread(handle, size, address)
        finally:
            os.close(handle)

    def way_to(self, place: Place) -> str:
        """A path argument, as a path by which this process reaches the same thing."""
        folder_at, name_at = place
        folder = _CURRENT_FOLDER if folder_at is None else self.arguments[folder_at] & 0xFFFFFFFF
        address = 0 if name_at is None else self.arguments[name_at]
        name = self.memory(address, _MAX_PATH).partition(b"\0")[0] if address else b""
        return self.way_from(os.fsdecode(name), folder)

    def way_from(self, name: str, folder: int = _CURRENT_FOLDER) -> str:
        if name.startswith(_OWN_PREFIXES):
            prefix = next(prefix for prefix in _OWN_PREFIXES if name.startswith(prefix))
            return f"{self.process}/{_OWN_PLACES[prefix]}{name.removeprefix(prefix)}"
        if name.startswith("/"):
            return f"{self.process}/root{name}"
        start = (
            f"{self.process}/cwd" if folder == _CURRENT_FOLDER else f"{self.process}/fd/{folder}"
        )
        return f"{start}/{name}" if name else start

    def target(self, way: str, follow: bool) -> Target:
        names_a_descriptor = os.path.dirname(way) in (self.process, f"{self.process}/fd")
        for _link in range(_MAX_LINKS):
            found = _look_at(way, follow or names_a_descriptor)
            if found:
                return found
            folder, name = os.path.split(way.rstrip("/"))
            if not (follow and os.path.islink(way)):
                return Target(os.path.join(self.target(folder, follow=True).path, name), None)
            link = os.readlink(way)  # it leads nowhere yet, so an open(2) would create its target
            way = self.way_from(link) if link.startswith("/") else f"{folder}/{link}"
        return Target("", None)


def _look_at(way: str, follow: bool) -> Target | None:
    try:
        handle = os.open(way, os.O_PATH if follow else os.O_PATH | os.O_NOFOLLOW)
    except FileNotFoundError:
        return None
    try:
        return Target(os.readlink(f"/proc/self/fd/{handle}"), os.fstat(handle))
    finally:
        os.close(handle)
