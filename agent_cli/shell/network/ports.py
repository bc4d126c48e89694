"""Ports that are carried between the sandbox's loopback and the host's."""

import asyncio
import contextlib
import errno
import socket
from collections.abc import Callable

from .streams import Listener, Stream, bound_to, splice

NewSocket = Callable[[int], socket.socket]
_LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


def carry(
    listening: socket.socket, port: int, other_side: NewSocket, is_open: Callable[[], bool]
) -> Listener:
    """Passes what connects to a bound socket on to a port of the other side's loopback."""

    async def serve(near: Stream) -> None:
        if not is_open():
            return
        far = await _connect(other_side, port)
        if far:
            await splice(near, far)

    return Listener(listening, serve)


def on_the_host(port: int) -> socket.socket:
    """A socket that only this machine can reach: on the same port, if that is free."""
    try:  # a browser tries ::1 first, and would show the user's own server there
        bound_to(socket.socket(socket.AF_INET6), "::1", port).close()
    except OSError as error:
        port = 0 if error.errno == errno.EADDRINUSE else port
    try:
        return bound_to(socket.socket(), "127.0.0.1", port)
    except OSError:
        return bound_to(socket.socket(), "127.0.0.1", 0)


async def _connect(side: NewSocket, port: int) -> Stream | None:
    """Tries both loopback addresses, as a server told to use `localhost` may have taken either."""
    for family, host in _LOOPBACKS.items():
        with contextlib.suppress(OSError), contextlib.ExitStack() as unless_connected:
            made = unless_connected.enter_context(side(family))
            made.setblocking(False)
            await asyncio.get_running_loop().sock_connect(made, (host, port))
            unless_connected.pop_all()
            return await asyncio.open_connection(sock=made)
    return None
