"""Holds the namespaces that a conversation's commands share, until agent-cli closes its stdin.

    bwrap ... python -I -S namespace_holder.py FOLDER CACHE...

It lays a private layer, kept in FOLDER, over each cache. Its stdin is a Unix socket: over that it
sends the namespaces, and then a new socket of this network for each address family that it is sent.
"""

import ctypes
import fcntl
import itertools
import os
import socket
import sys

assert sys.platform == "linux"


def _claim_layers(folder: str) -> None:
    """Enters the first set of layers that no other agent-cli has mounted.

    The lock lasts as long as this process.
    """
    for number in itertools.count():
        place = os.path.join(folder, str(number))
        os.makedirs(place, exist_ok=True)
        try:
            fcntl.flock(os.open(place, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            continue
        os.chdir(place)
        return


def _lay_over(cache: str) -> str:
    """Where the layered view is mounted, or nothing if this kernel or file system cannot do it."""
    name = "".join(letter if letter.isalnum() else "_" for letter in cache)[-200:]
    try:
        for part in ("upper", "work", "view"):
            os.makedirs(f"{name}/{part}", exist_ok=True)
        # It goes by descriptor, as a comma or colon in its name would be read as syntax.
        lower = os.open(cache, os.O_PATH)
    except OSError:
        return ""
    options = f"userxattr,lowerdir=/proc/self/fd/{lower},upperdir={name}/upper,workdir={name}/work"
    failed = ctypes.CDLL(None).mount(
        b"overlay", os.fsencode(f"{name}/view"), b"overlay", 0, os.fsencode(options)
    )
    return "" if failed else os.path.abspath(f"{name}/view")


def main() -> None:
    channel = socket.socket(fileno=0)
    caches = sys.argv[2:]
    try:
        _claim_layers(sys.argv[1])
        views = [_lay_over(cache) for cache in caches]
    except OSError:
        views = ["" for _cache in caches]
    namespaces = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("user", "mnt", "net")]
    socket.send_fds(channel, [os.fsencode("\0".join([str(os.getpid()), *views]))], namespaces)
    while family := channel.recv(1):
        try:
            with socket.socket(family[0]) as made:
                socket.send_fds(channel, [b"+"], [made.fileno()])
        except OSError:
            channel.send(b"-")


if __name__ == "__main__":
    main()
