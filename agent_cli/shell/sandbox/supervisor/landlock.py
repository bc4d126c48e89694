"""Confining this process with Landlock."""

import os
import stat
import struct
import sys

from .libc import checked, libc
from .orders import Orders

assert sys.platform == "linux"

KEEPS_SIGNALS_AND_ABSTRACT_SOCKETS = 6  # the version from which it does
JUDGES_UNIX_SOCKETS = 9

_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_ASK_VERSION = 1
_PATH_BENEATH = 1
_EXECUTE = 1
_WRITE_FILE = 2
_READ_FILE = 4
_READ_DIR = 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE = 1 << 14
_RESOLVE_UNIX = 1 << 16
_RIGHTS_OF_VERSION_3 = (1 << 15) - 1
_RIGHTS_ON_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _RESOLVE_UNIX
_BOTH_SCOPES = 3
_SET_NO_NEW_PRIVILEGES = 38
_CAPABILITIES_VERSION = 0x20080522


def kernel_version() -> int:
    return max(0, int(libc.syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)))


def confine(orders: Orders) -> None:
    handled = _RIGHTS_OF_VERSION_3
    if orders.landlock >= JUDGES_UNIX_SOCKETS:
        handled |= _RESOLVE_UNIX
    attributes = struct.pack("Q", handled)
    if orders.landlock >= KEEPS_SIGNALS_AND_ABSTRACT_SOCKETS:
        attributes += struct.pack("QQ", 0, _BOTH_SCOPES)
    ruleset = checked(libc.syscall(_CREATE_RULESET, attributes, len(attributes), 0))
    for path in orders.list_trees:
        _allow(ruleset, path, _READ_DIR)
    for path in orders.read_trees:
        _allow(ruleset, path, _EXECUTE | _READ_FILE | _READ_DIR)
    for path in orders.write_trees:
        _allow(ruleset, path, handled & ~_MAKE_DEVICES)
    for path in orders.sockets:
        _allow(ruleset, path, handled & _RESOLVE_UNIX)
    checked(libc.prctl(_SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
    # Root gives up the capabilities that it has.
    checked(libc.capset(struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24)))
    checked(libc.syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    """A path that is missing, or has become a link, opens nothing."""
    try:
        handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    mode = os.fstat(handle).st_mode
    if not stat.S_ISDIR(mode):
        rights &= _RIGHTS_ON_A_FILE
    if not stat.S_ISLNK(mode):
        libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
    os.close(handle)
