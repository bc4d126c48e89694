"""The protocol's messages as lines of JSON.

The SDK's own transport sends and drops things that hang editors.
"""

import asyncio
import json
from typing import Any, TextIO

import acp

from ...core.threads import in_thread

LAST_ANSWERS_SECONDS = 0.1


class JsonLines:
    def __init__(self, source: TextIO, sink: TextIO) -> None:
        self._source = source
        self._sink = sink
        self.output_lost = asyncio.Event()

    async def send(self, message: dict[str, Any]) -> None:
        error = message.get("error")
        if error and not isinstance(error.get("data"), dict):
            error["data"] = {"details": error["message"]}  # CodeCompanion hangs on `data: null`
        try:
            self._sink.write(json.dumps(message, separators=(",", ":"), default=str) + "\n")
            self._sink.flush()
        except SystemExit:  # stdout has said why; the conversations must still be closed
            self.output_lost.set()

    async def receive(self) -> dict[str, Any] | None:
        while line := await in_thread(self._source.readline):
            try:
                message = json.loads(line)
                if isinstance(message, dict):
                    return message
                error = acp.RequestError.invalid_request()
            except (ValueError, RecursionError):
                error = acp.RequestError.parse_error()
            if line.strip():
                await self.send({"jsonrpc": "2.0", "id": None, "error": error.to_error_obj()})
        await asyncio.sleep(LAST_ANSWERS_SECONDS)
        return None

    async def close(self) -> None:
        """The streams belong to the process."""
