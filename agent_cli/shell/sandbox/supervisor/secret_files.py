"""Handing out stand-ins for secret files that no mount covers, and keeping stand-ins out of git."""

import ctypes
import os
import stat
import struct
import sys

from .calls import Target, WaitingCall
from .libc import checked, libc
from .orders import Orders
from .syscalls import SYSCALLS

assert sys.platform == "linux"

_CHUNK = 1 << 20
_SIZE_OF_A_STAT = {"x86_64": 144, "aarch64": 128}


def _identity(info: os.stat_result) -> tuple[int, ...]:
    """More than the inode, which a new file may get once the user has replaced the old one."""
    return info.st_dev, info.st_ino, info.st_size, info.st_mtime_ns


class SecretFiles:
    def __init__(self, orders: Orders) -> None:
        self._stand_ins = orders.stand_ins
        self._served = set(orders.served)
        self._real_for_git = set(orders.real_for_git)
        self._values = orders.stand_in_values
        self._names = {os.path.basename(path) for path in self._served}
        self._by_identity: dict[tuple[int, ...], str] = {}
        for path in self._served:
            try:
                self._by_identity[_identity(os.stat(path))] = path
            except OSError:
                continue

    def any_in(self, folder: str) -> bool:
        return any(path.startswith(f"{folder}/") for path in self._served)

    def stand_in_for(self, call: WaitingCall, way: str) -> str | None:
        """What a read gets in place of the file that it names.

        Every read comes here, so most must leave early.
        """
        try:
            info = os.stat(way)
        except FileNotFoundError:
            return None
        if _identity(info) not in self._by_identity and way.rpartition("/")[2] not in self._names:
            return None
        secret = self._secret_at(call, call.target(way, follow=True))
        return self._stand_ins[secret] if secret else None

    def description_of(self, way: str) -> bytes | None:
        """What fstat(2) says of an open stand-in.

        `cp` checks that it has opened the very file that it named.
        """
        path = os.readlink(way)
        secret = next((secret for secret in self._served if self._stand_ins[secret] == path), None)
        if secret is None:
            return None
        real = os.stat(secret)
        machine = os.uname().machine
        buffer = ctypes.create_string_buffer(_SIZE_OF_A_STAT[machine])
        with open(path, "rb") as file:
            checked(libc.syscall(SYSCALLS["fstat"].numbers[machine], file.fileno(), buffer))
        identity = struct.pack("QQ", real.st_dev, real.st_ino)
        return identity + buffer.raw[len(identity) :]

    def is_withheld(self, call: WaitingCall, target: Target) -> bool:
        return bool(self._served and self._secret_at(call, target))

    def _secret_at(self, call: WaitingCall, target: Target) -> str | None:
        if target.path in self._served:
            secret: str | None = target.path
        else:
            secret = self._by_identity.get(_identity(target.info)) if target.info else None
        if secret in self._real_for_git and os.path.basename(call.program()) == "git":
            return None
        return secret

    def stand_in_being_stored(self, call: WaitingCall, created: Target) -> str | None:
        """The file with a stand-in that git is about to store.

        Git has a file open while it creates that file's object.
        """
        folder, _slash, name = created.path.rpartition("/")
        is_a_git_object = name.startswith("tmp_") and "/objects" in folder
        if not (self._values and is_a_git_object):
            return None
        for descriptor in os.listdir(f"{call.process}/fd"):
            way = f"{call.process}/fd/{descriptor}"
            if int(descriptor) > 2 and self._holds_stand_in(way):
                path = os.readlink(way)
                secrets = (secret for secret, copy in self._stand_ins.items() if copy == path)
                return next(secrets, path)
        return None

    def _holds_stand_in(self, way: str) -> bool:
        try:
            if not stat.S_ISREG(os.stat(way).st_mode) or os.readlink(way).endswith(".pack"):
                return False
            overlap = max(map(len, self._values))
            with open(way, "rb") as file:
                seen = b""
                while chunk := file.read(_CHUNK):
                    seen = seen[-overlap:] + chunk
                    if any(value in seen for value in self._values):
                        return True
        except OSError:  # another thread has closed it
            return False
        return False
