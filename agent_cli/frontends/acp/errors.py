"""Failures as the protocol's errors."""

import contextlib
from collections.abc import Iterator

import acp

from ...core.errors import AgentError

INVALID_REQUEST, INVALID_PARAMS, INTERNAL = -32600, -32602, -32603
AUTH_REQUIRED, NOT_FOUND = -32000, -32002


def request_error(code: int, message: str) -> acp.RequestError:
    return acp.RequestError(code, message, {"details": message})  # CodeCompanion hangs on `data: null`


@contextlib.contextmanager
def as_request_error(code: int = INTERNAL) -> Iterator[None]:
    try:
        yield
    except AgentError as error:
        raise request_error(AUTH_REQUIRED if error.about_key else code, str(error)) from None
    except OSError as error:
        raise request_error(code, str(error)) from None
