"""A remote MCP server on loopback, made with the SDK. It can demand a token, and is then its own OAuth server."""

import base64
import contextlib
import hashlib
import secrets
import socket
import threading
from urllib.parse import parse_qsl, urlencode

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse


def _application(transport):
    server = MCPServer("web", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    @server.tool()
    async def learn(context: Context) -> str:
        server.add_tool(lambda a: f"twice {a}", name="double")
        await context.notify_tools_changed()
        return "Learned."

    return server.sse_app() if transport == "sse" else server.streamable_http_app()


class Remote:
    def __init__(self, transport="http", protected=False):
        self.protected, self.consents = protected, True
        self.grants, self.access_tokens, self.headers = [], set(), []
        self._challenges, self._refresh_tokens = {}, set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = f"{self.origin}/{'sse' if transport == 'sse' else 'mcp'}"
        self._mcp = _application(transport)

    @contextlib.contextmanager
    def running(self):
        config = uvicorn.Config(self, log_config=None, interface="asgi3", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[self._listener]], daemon=True)
        thread.start()
        try:
            yield self
        finally:
            server.should_exit = True
            thread.join()

    async def __call__(self, scope, receive, send):
        response = None
        if scope["type"] == "http":
            request = Request(scope, receive)
            self.headers.append(request.headers)
            response = await self._guard(request) if self.protected else None
        await (response or self._mcp)(scope, receive, send)

    async def _guard(self, request):
        path = request.url.path
        if path.startswith("/.well-known/oauth-protected-resource"):
            return JSONResponse({"resource": self.url, "authorization_servers": [self.origin]})
        if path == "/.well-known/oauth-authorization-server":
            endpoints = {
                f"{name}_endpoint": f"{self.origin}/{name}" for name in ("authorization", "token", "registration")
            }
            methods = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            return JSONResponse({"issuer": self.origin, **endpoints, **methods})
        if path == "/registration":
            return JSONResponse(await request.json() | {"client_id": "client"}, 201)
        if path == "/authorization":
            query, code = request.query_params, secrets.token_hex()
            self._challenges[code] = query["code_challenge"]
            answer = {"code": code} if self.consents else {"error": "access_denied"}
            return RedirectResponse(f"{query['redirect_uri']}?{urlencode(answer | {'state': query['state']})}", 302)
        if path == "/token":
            return self._token(dict(parse_qsl((await request.body()).decode())))
        if request.headers.get("authorization", "").removeprefix("Bearer ") in self.access_tokens:
            return None
        metadata = f"{self.origin}/.well-known/oauth-protected-resource"
        return JSONResponse({}, 401, {"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"'})

    def _token(self, form):
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proven = self._challenges.pop(form.get("code"), None) == base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if not proven and form.get("refresh_token") not in self._refresh_tokens:
            return JSONResponse({"error": "invalid_grant"}, 400)
        self.grants.append(form["grant_type"])
        self.access_tokens.add(access := secrets.token_hex())
        self._refresh_tokens = {refresh := secrets.token_hex()}
        return JSONResponse({"access_token": access, "refresh_token": refresh, "token_type": "Bearer"})
