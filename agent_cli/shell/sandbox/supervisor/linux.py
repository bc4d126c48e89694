"""The supervisor's work on Linux: putting the command into its sandbox, and watching it there."""

import _socket
import _thread
import os
import struct
import sys

from . import orders as report_kinds
from . import seccomp
from .landlock import confine
from .libc import checked, libc
from .orders import Orders, Report, receive_descriptors
from .watcher import Watcher

assert sys.platform == "linux"

_SET_CHILD_SUBREAPER = 36
_IN_ACCESS = 1
_INOTIFY_EVENT = "iIII"


class Supervision:
    """Made before the fork. `enter` runs in the child, and the rest in the supervisor."""

    def __init__(self, orders: Orders, report: Report) -> None:
        self._orders = orders
        self._report = report
        # Daemons that leave the group become this process's children.
        libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._ours, self._childs = _socket.socketpair()
        self._reads = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if orders.stand_ins else -1
        self._secret_by_watch = {
            libc.inotify_add_watch(self._reads, os.fsencode(stand_in), _IN_ACCESS): secret
            for secret, stand_in in orders.stand_ins.items()
        }

    def enter(self) -> None:
        for descriptor in self._orders.namespaces:
            checked(libc.setns(descriptor, 0))
            os.close(descriptor)
        if self._orders.landlock:
            confine(self._orders)
        if self._orders.watch:
            self._hand_over_calls()

    def _hand_over_calls(self) -> None:
        try:
            listener = seccomp.install(self._orders)
        except OSError:
            # A process can have only one watcher, and some containers and WSL bring their own.
            if self._orders.landlock or self._orders.served:
                raise
            return
        self._childs.sendmsg(
            [b"+"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))]
        )
        os.close(listener)

    def begin(self) -> None:
        self._childs.close()
        if not self._orders.watch:
            return
        descriptors = receive_descriptors(self._ours)
        if descriptors:
            (listener,) = descriptors
            _thread.start_new_thread(Watcher(self._orders, self._report).serve, (listener,))

    def end(self) -> None:
        try:
            events = os.read(self._reads, 1 << 16)
        except OSError:
            return
        for watch, *_rest in struct.iter_unpack(_INOTIFY_EVENT, events):
            if watch in self._secret_by_watch:
                self._report.add(report_kinds.STAND_IN, self._secret_by_watch[watch])
