"""Signing in to a remote server.

The SDK does the OAuth, and keeps the tokens in a file that only its owner can read.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import httpx2
from mcp.client.oauth import FileOAuthStore, OAuthApp, OAuthError, UserAuth, authorize_in_browser

from ...config.folders import Folders, make_private
from ...core.errors import AgentError
from ...core.i18n import _
from ...models import http_client


class _ProxyByAddress(httpx2.AsyncBaseTransport):
    """Carries one request. The authorization server may need another proxy than the MCP server."""

    def __init__(self) -> None:
        self._clients: list[Any] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._clients.append(http_client(str(request.url)))
        response: httpx2.Response = await self._clients[-1].send(request, stream=True)
        return response

    async def aclose(self) -> None:
        for client in self._clients:
            await client.aclose()


def authorization(url: str, folders: Folders, handler: Any = None) -> UserAuth:
    """Adds and refreshes the stored token.

    Without a handler, it raises when a server wants a sign-in.
    """
    app = OAuthApp(
        "agent-cli",
        store=FileOAuthStore(make_private(folders.data / "mcp"), encryption_key=None),
        authorization_handler=handler,
        http_client_factory=lambda: httpx2.AsyncClient(transport=_ProxyByAddress()),
    )
    return app.auth(url, user_id="local")


async def sign_in(
    url: str, folders: Folders, say: Callable[[str], None], challenge: Any = None
) -> None:
    import webbrowser

    async def open_url(address: str) -> None:
        say(_("Sign in in your browser. If it does not open, go to {url}", url=address))
        # In a thread, as some browsers block.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    in_browser = functools.partial(authorize_in_browser, open_url=open_url)
    try:
        await in_browser(authorization(url, folders), challenge)
    except OAuthError as error:
        raise AgentError("The sign-in failed: {reason}", reason=error) from None


async def sign_out(url: str, folders: Folders) -> None:
    try:
        await authorization(url, folders).delete_tokens()
    except OAuthError as error:
        raise AgentError("The tokens cannot be deleted: {reason}", reason=error) from None
