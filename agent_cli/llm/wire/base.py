"""What every wire offers."""

from collections.abc import AsyncGenerator
from typing import Any, Protocol

from ..failures import Failure
from ..request import Piece, Reply, Request
from .transport import Transport


class Wire(Protocol):
    path: str
    transport: Transport

    def body(self, request: Request) -> dict[str, Any]:
        """The request in this wire's shape."""

    def read(self, chunks: AsyncGenerator[dict[str, Any], None], reply: Reply) -> AsyncGenerator[Piece, None]:
        """Yields the pieces of a stream, and fills in the reply."""

    def adapt(self, failure: Failure, request: Request) -> bool:
        """Leaves out from now on what the endpoint refused. Returns whether another try could help."""
