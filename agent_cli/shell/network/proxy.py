"""An HTTP proxy that lets only admitted connections through. It does not look into TLS."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import h11

from ...core.errors import AgentError
from ...core.threads import in_thread
from . import upstream
from .hosts import Address
from .streams import CHUNK, Stream, copy, splice

CONNECT_SECONDS = 20
_NOT_PASSED_ON = (
    b"host",
    b"connection",
    b"proxy-connection",
    b"proxy-authorization",
    b"keep-alive",
    b"expect",
)


class Proxy:
    """Serves the connections that `admit` does not refuse by raising.

    `admit` sees the name before any lookup, and then with each address that is tried.
    """

    def __init__(
        self,
        admit: Callable[[Address, str | None], Awaitable[None]],
        users_proxy: Callable[[str], str | None],
    ) -> None:
        self._admit = admit
        self._users_proxy = users_proxy

    async def serve(self, client: Stream) -> None:
        parser = h11.Connection(h11.SERVER)
        try:
            request = await _next_event(parser, client)
            if not isinstance(request, h11.Request):
                return
            tunnel = request.method == b"CONNECT"
            address = _target(request)
        except (h11.ProtocolError, ValueError):
            return await _reply(
                client, HTTPStatus.BAD_REQUEST, "This is the proxy of agent-cli's sandbox."
            )
        try:
            await self._admit(address, None)
            via = self._users_proxy(f"{'https' if tunnel else 'http'}://{address}")
            server = await self._open(address, via, tunnel)
        except AgentError as refusal:
            return await _reply(client, HTTPStatus.FORBIDDEN, refusal.english)
        except (OSError, EOFError, ValueError) as error:
            return await _reply(
                client,
                HTTPStatus.BAD_GATEWAY,
                f"{address} cannot be reached: {error or 'timed out'}",
            )
        with contextlib.closing(server[1]), contextlib.suppress(h11.ProtocolError):
            if tunnel:
                client[1].write(b"HTTP/1.1 200 OK\r\n\r\n")
                server[1].write(parser.trailing_data[0])
                await splice(client, server)
            else:
                await _pass_on_one_request(parser, request, client, server, via)

    async def _open(self, address: Address, via: str | None, tunnel: bool) -> Stream:
        if via:
            return await asyncio.wait_for(upstream.connect(via, address, tunnel), CONNECT_SECONDS)
        found = await in_thread(
            lambda: socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        )
        failure = OSError()
        # IPv4 goes first, because IPv6 is so often there but broken. What was admitted is what is
        # connected to.
        for *_rest, place in sorted(found, key=lambda entry: entry[0] != socket.AF_INET):
            await self._admit(address, str(place[0]))
            try:
                return await asyncio.wait_for(
                    asyncio.open_connection(str(place[0]), address.port), CONNECT_SECONDS
                )
            except OSError as error:
                failure = error
        raise failure


def _target(request: h11.Request) -> Address:
    target = request.target.decode("ascii")
    address = Address.parse(target)
    if request.method == b"CONNECT":
        is_complete = bool(address.port)
    else:
        is_complete = target.startswith("http://")
    if address.host.startswith("*") or not is_complete:
        raise ValueError(target)
    return Address(address.host, address.port or 80)


async def _next_event(parser: h11.Connection, client: Stream) -> Any:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await client[0].read(CHUNK))
    return event


async def _pass_on_one_request(
    parser: h11.Connection, request: h11.Request, client: Stream, server: Stream, via: str | None
) -> None:
    """Writes one request anew to the server, and copies the reply back.

    Whatever followed the request on the connection could name another host.
    """
    url = urlsplit(request.target.decode())
    address = _target(request)
    host = str(Address(address.host) if address.port == 80 else address)
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    dropped = set(_NOT_PASSED_ON)
    if b"transfer-encoding" in dict(request.headers):
        dropped.add(b"content-length")
    headers: list[Any] = [("Host", host), ("Connection", "close")]
    headers += [
        (name, value) for name, value in request.headers.raw_items() if name.lower() not in dropped
    ]
    if via and via.startswith("http"):
        target = f"http://{host}{target}"
        headers += upstream.login(via)
    if parser.they_are_waiting_for_100_continue:
        client[1].write(b"HTTP/1.1 100 Continue\r\n\r\n")
    writer = h11.Connection(h11.CLIENT)
    event = h11.Request(method=request.method, target=target, headers=headers)
    server[1].write(writer.send(event))
    while not isinstance(event, h11.EndOfMessage):
        event = await _next_event(parser, client)
        server[1].write(writer.send(event) or b"")
        await server[1].drain()
    await copy(server[0], client[1])


async def _reply(client: Stream, status: HTTPStatus, text: str) -> None:
    body = f"{text}\n".encode(errors="replace")
    phrase = "Blocked by the agent-cli sandbox" if status == HTTPStatus.FORBIDDEN else status.phrase
    head = (
        f"HTTP/1.1 {status.value} {phrase}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n"
    )
    client[1].write(f"{head}Content-Type: text/plain; charset=utf-8\r\n\r\n".encode() + body)
    client[1].write_eof()
    # Closing with unread input would reset the connection before the reply is read.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(2):
            while await client[0].read(CHUNK):
                pass
