"""The only module that uses the `openai` SDK."""

import asyncio
import gc
import json
import os
import sys
from collections.abc import AsyncGenerator
from types import ModuleType
from typing import Any

from ..failures import Failure
from ..http import http_client

USAGE_SECONDS = 3  # once a reply is complete, only its usage figures are waited for


def load_sdk() -> ModuleType:
    """Imports the SDK. That builds many objects that live for good, so collecting garbage only slows it."""
    collecting = gc.isenabled() and "openai" not in sys.modules
    if collecting:
        gc.disable()
    try:
        import openai
    finally:
        if collecting:
            gc.enable()
    return openai


class Transport:
    def __init__(self, url: str, key: str, to_openai: bool = False) -> None:
        import httpx2

        self._sdk = sdk = load_sdk()
        headers: dict[str, Any] = {}
        if not to_openai:  # the SDK would send what the environment holds for OpenAI to any address
            ambient = [
                line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            ]
            headers = dict.fromkeys(filter(None, ["OpenAI-Organization", "OpenAI-Project", *ambient]), sdk.omit)
            headers["Authorization"] = f"Bearer {key or 'none'}"
        self._client = sdk.AsyncOpenAI(
            base_url=url,
            api_key=key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=15),
            default_headers=headers,
            http_client=http_client(url),
        )

    async def stream(self, path: str, body: bytes, stall: float) -> AsyncGenerator[dict[str, Any], None]:
        """Yields a reply's chunks. A ready body and plain dicts skip the SDK's slow walk over every message."""
        finished = False
        try:
            async with asyncio.timeout(stall):
                stream = await self._client.post(
                    path, cast_to=object, content=body, stream=True, stream_cls=self._sdk.AsyncStream[object]
                )
            async with stream:
                kind = stream.response.headers.get("content-type", "")
                if "html" in kind:
                    raise Failure(200, "The answer is a web page.")
                if kind.startswith("application/json"):
                    async with asyncio.timeout(stall):
                        whole = json.loads(await stream.response.aread())
                    if not isinstance(whole, dict) or "choices" not in whole:
                        raise Failure(200, whole)
                    yield whole
                    return
                while True:
                    async with asyncio.timeout(stall):  # keep-alive comments do not renew this
                        chunk = await anext(stream, ...)
                    if chunk is ...:
                        return
                    if isinstance(chunk, dict):
                        yield chunk
                        if any(choice.get("finish_reason") for choice in (chunk.get("choices") or [])[:1]):
                            finished, stall = True, min(stall, USAGE_SECONDS)
        except (TimeoutError, self._sdk.APIError, ValueError) as error:
            if not finished:
                silence = Failure(None, f"Nothing arrived for {stall:g} s.")
                raise silence if isinstance(error, TimeoutError) else self._failure(error) from None

    async def request(self, path: str, body: object = None, timeout: float = 10) -> Any:
        try:
            async with asyncio.timeout(timeout):
                if body is None:
                    return await self._client.get(path, cast_to=object)
                return await self._client.post(path, cast_to=object, body=body)
        except TimeoutError:
            raise Failure(None, f"Nothing arrived for {timeout:g} s.") from None
        except (self._sdk.APIError, ValueError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Any) -> Failure:
        if isinstance(error, self._sdk.APIStatusError):
            after = error.response.headers.get("retry-after", "")
            wait = float(after) if after.replace(".", "", 1).isdecimal() else None
            return Failure(error.status_code, error.body or error.message, wait)
        if isinstance(error, ValueError):
            return Failure(None, "The stream held something that is not JSON.")
        return Failure(None, error.body or f"{error.message} {error.__cause__ or ''}")

    async def close(self) -> None:
        await self._client.close()
