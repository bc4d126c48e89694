"""Blocking work beside the event loop."""

import asyncio
import contextlib
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
_current = threading.local()


class Abandoned(Exception):
    """Nobody waits for this thread's result any more."""


def stop_if_abandoned() -> None:
    """Raises in a thread whose turn was cancelled. Long loops call it."""
    if (flag := getattr(_current, "abandoned", None)) and flag.is_set():
        raise Abandoned


async def in_thread(work: Callable[[], T]) -> T:
    """Runs work in a thread that learns of a cancel, and cannot keep the program from ending."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    abandoned = threading.Event()

    def run() -> None:
        _current.abandoned = abandoned
        try:
            future.set_result(work())
        except (StopIteration, SystemExit) as error:
            # A future cannot carry the one, and the other would end the loop.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(future)
    finally:
        abandoned.set()


async def call_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Awaits an async function, and runs a plain one in a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    return await in_thread(lambda: function(*args, **kwargs))


def on_loop(callback: Callable[[T], None]) -> Callable[[T], None]:
    """Wraps a callback so that any thread can have it called on the running loop."""
    loop = asyncio.get_running_loop()

    def call(value: T) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(callback, value)

    return call
