"""HTTP to an endpoint. The only module that uses the vendors' SDKs."""

import asyncio
import contextlib
import gc
import json
import os
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ..failures import Failure
from ..http import http_client

MAX_EVENT_BYTES = 16 << 20
MAX_BODY_BYTES = 32 << 20
MAX_STREAM_BYTES = 256 << 20  # a stream wraps each token in some 300 bytes
MAX_DEPTH = 200
ANTHROPIC_VERSION = "2023-06-01"  # the one that other vendors speak too


def load_sdk(name: str = "openai") -> ModuleType:
    """Imports an SDK. That builds many objects that live for good, so collecting garbage only slows it."""
    collecting = gc.isenabled() and name not in sys.modules
    if collecting:
        gc.disable()
    try:
        if name == "anthropic":
            import anthropic

            return anthropic
        import openai

        return openai
    finally:
        if collecting:
            gc.enable()


def _headers(sdk: ModuleType, url: str, key: str, extra: Mapping[str, str]) -> dict[str, Any]:
    vendor = sdk.__name__
    at_vendor = urlsplit(url).hostname == f"api.{vendor}.com"
    headers: dict[str, Any] = {}
    if not at_vendor:  # the SDK would send what the environment holds for its vendor to any address
        ambient = os.environ.get(f"{vendor.upper()}_CUSTOM_HEADERS", "").split("\n")
        names = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in ambient)]
        headers = dict.fromkeys(filter(None, names), sdk.omit)
    own: dict[str, Any] = {"Authorization": f"Bearer {key}"}
    if vendor == "anthropic":
        own |= {"X-Api-Key": key, "anthropic-version": ANTHROPIC_VERSION}
        if at_vendor:  # other vendors differ in which of the two they read
            own["Authorization"] = sdk.omit
    spelt = {name.lower(): name for name in own}
    return headers | own | {spelt.get(name.lower(), name): value for name, value in extra.items()}


async def _limit_size(response: Any) -> None:
    """Keeps an answer without end from filling the memory."""
    import httpx2

    inner, is_json = response.stream, "json" in response.headers.get("content-type", "")
    streams = response.is_success and response.request.method == "POST" and not is_json
    limit = MAX_STREAM_BYTES if streams else MAX_BODY_BYTES

    class Limited(httpx2.AsyncByteStream):
        async def __aiter__(self) -> AsyncIterator[bytes]:
            size = 0
            async for part in inner:
                if (size := size + len(part)) > limit:
                    raise httpx2.ReadError(f"The answer is larger than {limit >> 20} MB.")
                yield part

        async def aclose(self) -> None:
            await inner.aclose()

    response.stream = Limited()


class Transport:
    def __init__(self, url: str, key: str, sdk: str = "openai", headers: Mapping[str, str] | None = None) -> None:
        import httpx2

        self._sdk = load_sdk(sdk)
        base, _mark, query = url.partition("?")
        self._client = (self._sdk.AsyncAnthropic if sdk == "anthropic" else self._sdk.AsyncOpenAI)(
            base_url=base,
            api_key=key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=15),
            default_headers=_headers(self._sdk, url, key or "none", headers or {}),
            default_query=dict(parse_qsl(query)),
            http_client=http_client(url, event_hooks={"response": [_limit_size]}),
        )

    async def stream(self, path: str, body: bytes, whole_reply_field: str) -> AsyncGenerator[dict[str, Any], None]:
        """Yields a reply's chunks. A ready body and plain dicts skip the SDK's slow walk over every message."""
        import httpx2

        with self._as_failures():
            stream = await self._client.post(
                path, cast_to=object, content=body, stream=True, stream_cls=self._sdk.AsyncStream[object]
            )
            async with stream:
                response = stream.response
                kind = response.headers.get("content-type", "")
                if "html" in kind:
                    raise Failure(200, "The answer is a web page.")
                if kind.startswith("application/json"):
                    whole = _parsed(await response.aread())
                    if not isinstance(whole, dict) or whole_reply_field not in whole:
                        raise Failure(200, whole)
                    yield whole
                    return
                # The SDKs' own readers take a line of any length. This one insists on the type, which servers omit.
                response.headers["content-type"] = "text/event-stream; charset=utf-8"
                events: Any = aiter(httpx2.EventSource(response, MAX_EVENT_BYTES))
                async with contextlib.aclosing(events):
                    async for event in events:
                        if event.data.strip() not in ("", "[DONE]"):
                            yield _chunk(event.event, event.data)

    async def request(self, path: str, body: object = None, timeout: float = 10) -> Any:
        try:
            with self._as_failures():
                async with asyncio.timeout(timeout):
                    if body is None:
                        return await self._client.get(path, cast_to=object)
                    return await self._client.post(path, cast_to=object, body=body)
        except TimeoutError:
            raise Failure(None, f"Nothing arrived for {timeout:g} s.") from None

    @contextlib.contextmanager
    def _as_failures(self) -> Iterator[None]:
        import httpx2

        try:
            yield
        except self._sdk.APIStatusError as error:
            after = error.response.headers.get("retry-after", "")
            wait = float(after) if after.replace(".", "", 1).isdecimal() else None
            raise Failure(error.status_code, error.body or error.message, wait) from None
        except self._sdk.APIError as error:
            raise Failure(None, error.body or f"{error.message} {error.__cause__ or ''}") from None
        except httpx2.HTTPError as error:
            raise Failure(None, f"Connection error. {error}") from None
        except (ValueError, RecursionError):
            raise Failure(None, "The answer held something that is not JSON.") from None

    async def close(self) -> None:
        await self._client.close()


def _parsed(data: str | bytes) -> Any:
    """Parts of a reply are stored and sent back as they came, which Python's stack limits."""
    level = [value := json.loads(data)]
    for _ in range(MAX_DEPTH):
        containers = (one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list))
        if len(data) < 2 * MAX_DEPTH or not (level := [inner for one in containers for inner in one]):
            return value
    raise Failure(None, "The answer is nested too deeply.")


def _chunk(name: str, data: str) -> dict[str, Any]:
    chunk = _parsed(data)
    if not isinstance(chunk, dict):
        if name == "error":
            raise Failure(None, chunk)
        return {}
    if chunk.get("error") or "error" in (name, chunk.get("type")):
        raise Failure(None, chunk.get("error") or chunk)
    return chunk
