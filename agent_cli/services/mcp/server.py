"""One connection to an MCP server. The only module that uses the `mcp` SDK."""

import asyncio
import base64
import contextlib
import json
import os
import re
import tempfile
from pathlib import Path
from typing import IO, Any

from ...core.errors import ToolError
from ...core.events import Live, Notice, Sink
from ...core.i18n import _
from ...core.images import image_url
from ...core.outcome import Outcome
from ...core.text import one_line, plain
from ...core.threads import in_thread
from ...llm.http import http_client

CONNECT_SECONDS, CALL_SECONDS = 20, 120
MAX_TOOLS = 2000


def _load_sdk() -> None:
    import logging

    import mcp.client.stdio
    import mcp.client.streamable_http  # noqa: F401

    for name in ("mcp", "client"):  # a noisy server would fill the terminal with tracebacks
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(str(error) or type(error).__name__, 200)


def _expanded(values: dict[str, str]) -> dict[str, str]:
    return {
        name: re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], ""), value)
        for name, value in values.items()
    }


class Server:
    def __init__(self, name: str, config: dict[str, Any], root: Path, emit: Sink) -> None:
        self.name, self.config = name, config
        self.prefix = re.sub(r"[^A-Za-z0-9_-]", "_", name) + "__"
        self.tools: list[Any] = []
        self.problem = ""
        self._root, self._emit = root, emit
        self._client: Any = None
        self._owner: asyncio.Task[None] | None = None
        self._settled, self._closing = asyncio.Event(), asyncio.Event()

    async def connect(self) -> None:
        self._emit(Live("progress", _("Starting the MCP server {name}", name=self.name)))
        await in_thread(_load_sdk)
        self._owner = self._owner or asyncio.create_task(self._own())
        seconds = self.config.get("timeout", CONNECT_SECONDS)
        try:
            await asyncio.wait_for(self._settled.wait(), min(seconds, CALL_SECONDS))
        except TimeoutError:
            self._fail(_("no answer in {seconds:g} s", seconds=seconds))
            self._owner.cancel()

    def _fail(self, reason: str) -> None:
        if not self.problem and not self._closing.is_set():
            self.problem, self._client = reason, None
            self._emit(Notice(_("The MCP server {name} is not available: {reason}", name=self.name, reason=reason)))

    async def _own(self) -> None:
        """Holds the connection open: the SDK's contexts must be entered and left in one task."""
        from mcp import Client

        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors:
            try:
                async with contextlib.AsyncExitStack() as stack:
                    client = await stack.enter_async_context(Client(await self._transport(stack, errors)))
                    page = await client.list_tools()
                    tools = list(page.tools)
                    while page.next_cursor and len(tools) < MAX_TOOLS:
                        page = await client.list_tools(cursor=page.next_cursor)
                        tools += page.tools
                    self.tools, self._client = tools, client
                    self._settled.set()
                    await self._closing.wait()
            except Exception as error:
                errors.seek(max(0, errors.seek(0, 2) - 200))
                self._fail(f"{_cause(error)} {one_line(plain(errors.read()), 200)}".strip())
            finally:
                self._settled.set()

    async def _transport(self, stack: contextlib.AsyncExitStack, errors: IO[str]) -> Any:
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        config = self.config
        if "url" in config:
            client = http_client(config["url"], headers=_expanded(config.get("headers", {})), timeout=None)
            return streamable_http_client(
                config["url"], http_client=await stack.enter_async_context(client), max_sse_event_size=16 << 20
            )
        program = StdioServerParameters(
            command=config["command"], args=config.get("args", []), env=_expanded(config.get("env", {})), cwd=self._root
        )
        return stdio_client(program, errlog=errors)  # type: ignore[arg-type]

    async def call(self, name: str, arguments: dict[str, Any]) -> Outcome:
        if self._client is None:
            raise ToolError("The MCP server {name} is not available: {reason}", name=self.name, reason=self.problem)
        seconds = self.config.get("timeout", CALL_SECONDS)
        try:
            result = await asyncio.wait_for(self._client.call_tool(name, arguments), seconds)
        except TimeoutError:
            raise ToolError("The tool gave no answer in {seconds:g} s.", seconds=seconds) from None
        except Exception as error:
            if "closed" in _cause(error).lower():
                self._fail(_cause(error))
            raise ToolError("The MCP server failed: {reason}", reason=_cause(error)) from None
        texts, images = [], []
        for part in result.content:
            if part.type == "image" and (url := image_url(base64.b64decode(part.data), name)):
                images.append(url)
            else:
                resource = getattr(part, "resource", part)
                texts.append(getattr(resource, "text", None) or f"[{part.type} {getattr(resource, 'uri', '')}]")
        if result.structured_content is not None and not texts:
            texts.append(json.dumps(result.structured_content, ensure_ascii=False))
        text = "\n".join(texts) or ("A picture is attached." if images else "Done.")
        return Outcome(f"Error: {text}" if result.is_error else text, not result.is_error, images=images)

    async def close(self) -> None:
        self._closing.set()
        if self._owner:
            if not self._settled.is_set():
                self._owner.cancel()
            await asyncio.wait([self._owner], timeout=6)
