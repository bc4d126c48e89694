"""Going on through the user's own proxy, HTTP or SOCKS5."""

import asyncio
import base64
import re
from urllib.parse import unquote, urlsplit

from .hosts import Address
from .streams import Stream

_PORTS = {"http": 80, "https": 443}
# The start of a status line such as `HTTP/1.1 200 OK`.
_SUCCESS = re.compile(rb"HTTP/1\.\d 2\d\d")


def _credentials(via: str) -> tuple[bytes, bytes] | None:
    parts = urlsplit(via)
    if not parts.username:
        return None
    return unquote(parts.username).encode(), unquote(parts.password or "").encode()


def login(via: str) -> list[tuple[str, str]]:
    credentials = _credentials(via)
    if not credentials:
        return []
    encoded = base64.b64encode(b":".join(credentials)).decode()
    return [("Proxy-Authorization", f"Basic {encoded}")]


async def connect(via: str, address: Address, tunnel: bool) -> Stream:
    """A stream to the address; or, for plain HTTP through an HTTP proxy, to that proxy."""
    parts = urlsplit(via)
    port = parts.port or _PORTS.get(parts.scheme, 1080)
    stream = await asyncio.open_connection(parts.hostname, port, ssl=parts.scheme == "https")
    try:
        if parts.scheme not in _PORTS:
            await _socks_handshake(stream, address, _credentials(via))
        elif tunnel:
            await _http_handshake(stream, address, via)
    except BaseException:
        stream[1].close()
        raise
    return stream


async def _http_handshake(stream: Stream, address: Address, via: str) -> None:
    headers = "".join(
        f"{name}: {value}\r\n" for name, value in [("Host", str(address)), *login(via)]
    )
    stream[1].write(f"CONNECT {address} HTTP/1.1\r\n{headers}\r\n".encode())
    status = await stream[0].readline()
    if not _SUCCESS.match(status):
        raise OSError(f"the user's proxy answered {status[:80].strip()!r}")
    while (await stream[0].readline()).strip():
        pass


async def _socks_handshake(
    stream: Stream, address: Address, credentials: tuple[bytes, bytes] | None
) -> None:
    from socksio import ProtocolError, socks5

    reader, writer = stream
    socks = socks5.SOCKS5Connection()
    methods = socks5.SOCKS5AuthMethod
    method = methods.USERNAME_PASSWORD if credentials else methods.NO_AUTH_REQUIRED
    try:
        socks.send(socks5.SOCKS5AuthMethodsRequest([method]))
        writer.write(socks.data_to_send())
        socks.receive_data(await reader.readexactly(2))
        if credentials:
            socks.send(socks5.SOCKS5UsernamePasswordRequest(*credentials))
            writer.write(socks.data_to_send())
            socks.receive_data(await reader.readexactly(2))
        socks.send(
            socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, str(address))
        )
        writer.write(socks.data_to_send())
    except ProtocolError:
        raise OSError("the user's SOCKS proxy refused the login") from None
    # The reply is read to the byte, as the server's first words may follow it at once.
    _version, failure, _reserved, kind, first = await reader.readexactly(5)
    if failure:
        raise OSError(f"the user's SOCKS proxy answered with code {failure}")
    # An IPv4 or IPv6 address has a fixed length, and a name begins with its own. A port follows.
    rest_of_address = {1: 3, 4: 15}.get(kind, first)
    await reader.readexactly(rest_of_address + 2)
