"""What stands between the program and a user's code: failures are named, and text is masked."""

import asyncio
import contextvars
import inspect
import json
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from .agent.agent import TOOLS
from .agent.calls import Guard
from .agent.checkout import Checkout
from .agent.command import Invocation, RunCommand
from .agent.registry import Registry
from .agent.scope import Scope
from .agent.tool import Tool
from .agent.turn import AroundTurn, Proceed, Turn
from .core.errors import AgentError, ConfigError, Denied, ModelError, ToolError
from .core.events import EXIT_CODES, Status
from .core.i18n import _
from .core.text import one_line
from .core.threads import call_function, on_loop
from .core.verdict import Verdict
from .permissions import Effect

# These end a turn for reasons that are not the extension's own.
_NOT_ITS_FAULT = (Denied, ModelError)
_RUNNING: contextvars.ContextVar[tuple[object, ...]] = contextvars.ContextVar("running", default=())


def awaited(handler: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    """A plain or `async` function as an `async` one."""

    async def call(*args: Any) -> Any:
        result = handler(*args)
        return await result if inspect.isawaitable(result) else result

    return call


def add_users_tool(registry: Registry, tool: Tool) -> None:
    """Adds it as the pipeline wants it: typed arguments in, text out, and an effect to permit."""
    for other in registry[TOOLS]:
        if other.name.lower() == tool.name.lower() and not other.advanced:
            raise ConfigError(
                "There is already a tool called {name}. Rename yours.", name=tool.name
            )

    async def run(*scopes: Scope, **arguments: Any) -> str:
        for key in arguments.keys() & tool.convert.keys():
            arguments[key] = tool.convert[key](arguments[key])
        # A plain function runs in a thread of its own.
        if not inspect.iscoroutinefunction(tool.function):
            scopes = tuple(map(_for_a_thread, scopes))
        result = await call_function(tool.function, *scopes, **arguments)
        if result is None:
            return "Done."
        if isinstance(result, str):
            return result
        return json.dumps(result, ensure_ascii=False, default=str)

    adapted = replace(tool, function=run)
    adapted.description = f"{tool.description} {tool.nested_types}".strip()
    if not tool.read_only:
        adapted.effect = Effect("tool", "", always=tool.name)
        adapted.watched = True
    registry.add(TOOLS, adapted)


class Containment:
    """One extension's."""

    def __init__(self, name: str, checkout: Checkout) -> None:
        self._name = name
        self._checkout = checkout

    def report(self, error: BaseException) -> None:
        self._checkout.project.say_once(self._described(error))

    def plain(self, handler: Callable[..., Any], returns: type | None) -> Callable[..., Any]:
        """A handler whose failure is reported, and counts as no result."""
        if inspect.iscoroutinefunction(handler):
            raise TypeError(f"{handler.__name__} cannot be async here")

        def call(*args: Any) -> Any:
            try:
                return self._checked(handler(*args), returns)
            except (Exception, SystemExit) as error:
                self.report(error)
                return None

        return call

    def awaited(self, handler: Callable[..., Any], returns: type | None) -> Callable[..., Any]:
        """The same, for a point that can wait."""

        async def call(*args: Any) -> Any:
            try:
                return self._checked(await _unless_running(handler, args), returns)
            except _NOT_ITS_FAULT:
                raise
            except (Exception, SystemExit) as error:
                self.report(error)
                return None

        return call

    def guard(self, handler: Callable[..., Any]) -> Guard:
        """A guard that fails refuses the call, or else breaking it would be a way around it."""

        async def call(*args: Any) -> Any:
            try:
                return self._checked(await _unless_running(handler, args), Verdict)
            except (*_NOT_ITS_FAULT, ToolError):
                raise
            except (Exception, SystemExit) as error:
                return self._refusal(error)

        return call

    def judge(self, handler: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            try:
                return self._checked(handler(*args), Verdict)
            except (Exception, SystemExit) as error:
                return self._refusal(error)

        return call

    def command(self, handler: Callable[..., Any]) -> RunCommand:
        async def call(invocation: Invocation) -> Any:
            self._checkout.secrets.refresh()
            try:
                return self._checked(await awaited(handler)(invocation), str)
            except AgentError:
                raise
            except (Exception, SystemExit) as error:
                raise AgentError(self._described(error)) from None

        return call

    def around_turn(self, handler: AroundTurn) -> AroundTurn:
        """If the handler fails, the turn's work is done, or stands, without it."""

        async def call(turn: Turn, proceed: Proceed) -> Status:
            tries: list[asyncio.Future[Status]] = []

            async def tracked(note: str = "") -> Status:
                tries.append(asyncio.ensure_future(proceed(note)))
                return await tries[-1]

            try:
                status = await handler(turn, tracked)
                if status not in EXIT_CODES:
                    raise TypeError(f"it returned {status!r}, and not a status")
                return status
            except (Exception, SystemExit) as error:
                if not (tries and tries[-1].done() and tries[-1].exception() is error):
                    self.report(error)
            return await (tries[-1] if tries else proceed(""))

        return call

    def _checked(self, result: Any, returns: type | None) -> Any:
        mask = self._checkout.secrets.mask
        if result is None or returns is None:
            return None
        if not isinstance(result, returns):
            raise TypeError(f"it returned {type(result).__name__}, not {returns.__name__} or None")
        if isinstance(result, Verdict):
            return replace(result, reason=mask(result.reason), shown=mask(result.shown))
        return mask(result) if isinstance(result, str) else result

    def _refusal(self, error: BaseException) -> Verdict:
        self.report(error)
        return Verdict.deny(f"The guard of the extension {self._name} failed, so this is refused.")

    def _described(self, error: BaseException) -> str:
        self._checkout.secrets.refresh_if_new()
        reason = str(error) if isinstance(error, AgentError) else f"{type(error).__name__}: {error}"
        reason = one_line(self._checkout.secrets.mask(reason), 300) + _place_of(error)
        return _("The extension {name} failed: {reason}", name=self._name, reason=reason)


async def _unless_running(handler: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """A handler is not called for what it does itself, which would never end."""
    if handler in _RUNNING.get():
        return None
    token = _RUNNING.set((*_RUNNING.get(), handler))
    try:
        return await _without_blocking(handler, args)
    finally:
        _RUNNING.reset(token)


async def _without_blocking(handler: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """A plain handler that takes a scope runs in a thread, so that the turn can be stopped."""
    first, *rest = args
    if inspect.iscoroutinefunction(handler) or not isinstance(first, Scope):
        return await awaited(handler)(*args)
    result = await call_function(handler, _for_a_thread(first), *rest)
    return await result if inspect.isawaitable(result) else result


def _for_a_thread(scope: Scope) -> Scope:
    return replace(scope, sink=on_loop(scope.sink))


def _is_pythons(file: Path) -> bool:
    library = Path(contextvars.__file__).parent
    return file.is_relative_to(library) and "site-packages" not in file.parts


def _place_of(error: BaseException) -> str:
    """The first line of the traceback that is the extension's own."""
    program = Path(__file__).parent
    for frame in traceback.extract_tb(error.__traceback__):
        file = Path(frame.filename)
        if file.is_file() and not file.is_relative_to(program) and not _is_pythons(file):
            return f" ({file.name}:{frame.lineno})"
    return ""
