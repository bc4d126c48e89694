"""Accepting connections, and joining two of them."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
CHUNK = 64 << 10
MAX_CONNECTIONS = 256


class Listener:
    """Serves a bound socket. Closing it ends its connections too."""

    def __init__(self, bound: socket.socket, serve: Callable[[Stream], Awaitable[None]]) -> None:
        bound.listen(MAX_CONNECTIONS)
        bound.setblocking(False)
        self.port: int = bound.getsockname()[1]
        self._serve = serve
        self._connections: set[asyncio.Task[None]] = set()
        self._accepting = asyncio.create_task(self._accept(bound))
        self._accepting.add_done_callback(lambda task: bound.close())

    async def _accept(self, bound: socket.socket) -> None:
        while True:
            # A command must not use up this process's descriptors.
            if len(self._connections) >= MAX_CONNECTIONS:
                await asyncio.wait(self._connections, return_when=asyncio.FIRST_COMPLETED)
            try:
                accepted, _peer = await asyncio.get_running_loop().sock_accept(bound)
            except OSError:
                await asyncio.sleep(0.1)
                continue
            task = asyncio.create_task(self._handle(accepted))
            self._connections.add(task)
            task.add_done_callback(self._connections.discard)

    async def _handle(self, accepted: socket.socket) -> None:
        with contextlib.suppress(OSError, EOFError):  # either side may hang up at any time
            stream = await asyncio.open_connection(sock=accepted)
            with contextlib.closing(stream[1]):
                await self._serve(stream)

    def close(self) -> None:
        for task in (self._accepting, *self._connections):
            task.cancel()


def bound_to(unbound: socket.socket, host: str, port: int) -> socket.socket:
    try:
        unbound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        unbound.bind((host, port))
    except OSError:
        unbound.close()
        raise
    return unbound


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(CHUNK):
            writer.write(data)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
    except OSError:
        writer.close()


async def splice(near: Stream, far: Stream) -> None:
    """Passes bytes both ways until both sides have finished, and closes the far one."""
    with contextlib.closing(far[1]):
        await asyncio.gather(copy(near[0], far[1]), copy(far[0], near[1]))
