"""Failures as the protocol's errors."""

import contextlib
from collections.abc import Iterator

import acp

from ...core.errors import AgentError

INVALID_REQUEST = -32600
INVALID_PARAMS = -32602
INTERNAL = -32603
AUTH_REQUIRED = -32000
NOT_FOUND = -32002


@contextlib.contextmanager
def as_request_error(code: int = INTERNAL) -> Iterator[None]:
    try:
        yield
    except AgentError as error:
        raise acp.RequestError(AUTH_REQUIRED if error.about_key else code, str(error)) from None
    except OSError as error:
        raise acp.RequestError(code, str(error)) from None
