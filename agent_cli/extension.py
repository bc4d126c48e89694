"""The interface through which every feature goes in, whether it is built in or a user's own.

An extension is a module with `setup(app)`. The gate, undo, the sandbox, masking, permissions and
trust are not part of this interface: they wrap whatever is done through it.
"""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from .agent.agent import ON_MODEL, TOOLS
from .agent.calls import AFTER_CALL, GUARDS
from .agent.checkout import (
    APPEARING_SETUP_FILES,
    BEFORE_TURN,
    ON_ACCESS,
    ON_CLOSE,
    ON_OPEN,
    SETUP_FILE_NAMES,
    SETUP_FILES,
    WARM_UP,
    Access,
    Checkout,
    ListFiles,
)
from .agent.command import COMMANDS, FOR_A_TASK, RESERVED_NAMES, Command, Invocation
from .agent.prompt import ON_REQUEST, ON_SYSTEM
from .agent.registry import Point, Registry
from .agent.scope import Scope
from .agent.session import ON_RESUME
from .agent.tool import Arguments, Tool
from .agent.turn import (
    AFTER_TURN,
    AROUND_TURN,
    BEFORE_CHANGE,
    BEFORE_STEP,
    FOLLOW_UPS,
    LAST_REVIEWS,
    REVIEWS,
    AroundTurn,
    Turn,
)
from .config.settings import Settings
from .containment import Containment, add_users_tool, awaited, require_parameters
from .conversation.entries import User
from .core.dialog import Dialog
from .core.errors import ConfigError
from .core.outcome import Outcome
from .core.verdict import Verdict

Handler = TypeVar("Handler")
Function = TypeVar("Function", bound=Callable[..., Any])
Returned = TypeVar("Returned")
Now: TypeAlias = Returned | Awaitable[Returned]  # the handler may be plain or `async`

_COMMAND_NAME = re.compile(r"[a-z][a-z0-9_-]*")


class Extension:
    """The `app` of one extension. Handlers are called in the order in which they were added."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        registry: Registry,
        containment: Containment | None = None,
    ) -> None:
        """A user's extension has a containment, so that its failures stay its own."""
        self.name = name
        self.options = dict(settings.extension.get(name, {}))  # its table in `config.toml`
        self._registry = registry
        self._containment = containment

    def has(self, name: str) -> bool:
        """Whether another extension has been loaded before this one."""
        return name in self._registry.loaded

    def provide(self, point: Point[Handler], handler: Handler) -> None:
        """Registers at a point that the file tools, a command or another extension define."""
        self._registry.add(point, handler)

    # What the model and the user can call.

    def tool(self, function: Function, *, read_only: bool = False, **facts: Any) -> Function:
        """Gives the model a typed function. One that is `read_only` needs no approval."""
        if self._containment is None:
            self.provide(TOOLS, Tool.of(function, read_only=read_only, **facts))
            return function
        given: Callable[..., Any] = function
        if isinstance(given, Tool):  # marked with @tool
            read_only = read_only or given.read_only
            given = given.function
        for parameter in inspect.signature(given).parameters.values():
            if parameter.annotation in (Scope, "Scope") and parameter.name != "scope":
                raise ConfigError("A tool gets the scope as its first parameter, called scope.")
        tool = Tool.of(given, built_in=False, takes_scope=True, read_only=read_only, **facts)
        add_users_tool(self._registry, tool, self._containment)
        return function

    def command(
        self,
        name: str,
        run: Callable[[Invocation], Now[str | None]],
        help: str = "",
        usage: str = "[ARGUMENTS]",
        flags: Mapping[str, str] | None = None,
    ) -> None:
        """Adds `/name` and `agent-cli name`. Text that `run` returns goes to the model."""
        if not _COMMAND_NAME.fullmatch(name):
            raise ConfigError("A command's name holds only small letters, digits and hyphens.")
        if name in [*RESERVED_NAMES, *(command.name for command in self._registry[COMMANDS])]:
            raise ConfigError("There is already a command called {name}. Rename yours.", name=name)
        require_parameters(run, "invocation")
        if self._containment:
            self._containment.require_free_flags(flags or {})
        help = str(help or (inspect.getdoc(run) or "").partition("\n")[0])
        unnamed = [f"[{flag}]" for flag in flags or {} if flag not in str(usage)]
        usage = " ".join([*unnamed, str(usage)]).strip()
        handler = self._containment.command(run) if self._containment else awaited(run)
        self.provide(COMMANDS, Command(name, handler, help, usage, flags or {}, FOR_A_TASK))

    # What the model is told.

    def on_system(self, handler: Callable[[Scope], str | None]) -> None:
        """Adds text to the system message, once for each conversation and model."""
        require_parameters(handler, "scope")
        self.provide(ON_SYSTEM, self._plain(handler, returns=str))

    def on_request(self, handler: Callable[[Scope, User], Now[str | None]]) -> None:
        """Puts text in front of a request, or of words typed during a turn (no `request.turn`)."""
        require_parameters(handler, "scope, request")
        self.provide(ON_REQUEST, self._awaited(handler, returns=str))

    def on_model(self, handler: Callable[[Scope], None]) -> None:
        """May change `scope.toolbox` and `scope.style` to suit the model."""
        self.provide(ON_MODEL, self._plain(handler))

    # Around a call.

    def guard(self, handler: Callable[[Scope, Tool, Arguments], Now[Verdict | None]]) -> None:
        """Judges each call before it is made, but for its own extension's. The strictest counts."""
        require_parameters(handler, "scope, tool, arguments")
        contained = self._containment.guard(handler) if self._containment else awaited(handler)
        self.provide(GUARDS, contained)

    def after_call(
        self, handler: Callable[[Scope, Tool, Arguments, Outcome], Now[str | None]]
    ) -> None:
        """Adds text to the result of a call that succeeded."""
        require_parameters(handler, "scope, tool, arguments, outcome")
        self.provide(AFTER_CALL, self._awaited(handler, returns=str))

    def on_access(self, handler: Callable[[Checkout, Access], Verdict | None]) -> None:
        """Judges a file or a host that is reached without being named in a call."""
        contained = self._containment.judge(handler) if self._containment else handler
        self.provide(ON_ACCESS, contained)

    # Around a turn.

    def before_turn(self, handler: Callable[[Checkout], Now[None]]) -> None:
        """The time to read files anew, and to ask for trust."""
        self.provide(BEFORE_TURN, self._awaited(handler))

    def around_turn(self, handler: AroundTurn) -> None:
        """Does the turn's work in its own way, or calls `proceed(note)`, which it may repeat."""
        contained = self._containment.around_turn(handler) if self._containment else handler
        self.provide(AROUND_TURN, contained)

    def before_step(self, handler: Callable[[Scope], Now[None]]) -> None:
        """Runs before each request to the model."""
        self.provide(BEFORE_STEP, self._awaited(handler))

    def before_change(self, handler: Callable[[Scope], Now[None]]) -> None:
        """Runs before each of the model's calls that does more than read."""
        self.provide(BEFORE_CHANGE, self._awaited(handler))

    def review(
        self, handler: Callable[[Scope, str], Now[Verdict | None]], last: bool = False
    ) -> None:
        """Judges an answer, which a denial sends back. One that may change files comes `last`."""
        require_parameters(handler, "scope, answer")
        contained = self._containment.review(handler) if self._containment else awaited(handler)
        self.provide(LAST_REVIEWS if last else REVIEWS, contained)

    def after_turn(self, handler: Callable[[Turn], None]) -> None:
        """Runs however the turn has ended, and may add to `turn.result` before that is shown."""
        self.provide(AFTER_TURN, self._plain(handler))

    def follow_up(self, handler: Callable[[Turn, Dialog], Now[None]]) -> None:
        """May ask the user something, after a turn in the chat has succeeded."""
        self.provide(FOLLOW_UPS, self._awaited(handler))

    # The life of a checkout and of a conversation.

    def on_open(self, handler: Callable[[Checkout], None]) -> None:
        self.provide(ON_OPEN, self._plain(handler))

    def warm_up(self, handler: Callable[[Checkout], Now[None]]) -> None:
        """Starts in the background what the first turn would wait for. Nobody can be asked."""
        self.provide(WARM_UP, self._awaited(handler))

    def on_resume(self, handler: Callable[[Scope], None]) -> None:
        """Runs when another conversation is taken up."""
        self.provide(ON_RESUME, self._plain(handler))

    def on_close(self, handler: Callable[[Checkout], Now[None]]) -> None:
        self.provide(ON_CLOSE, self._awaited(handler))

    def setup_files(self, handler: ListFiles, may_appear: bool = False) -> None:
        """Names files whose change by a run counts only once the user accepts it.

        With `may_appear`, the handler finds the files that there are, and a new one counts as well.
        """
        point = APPEARING_SETUP_FILES if may_appear else SETUP_FILES
        listed = self._plain(lambda checkout: list(handler(checkout)), returns=list)
        self.provide(point, lambda checkout: listed(checkout) or [])

    def setup_file_names(self, names: Iterable[str]) -> None:
        """Like `setup_files`, for the files with these names in any folder."""
        for name in names:
            self.provide(SETUP_FILE_NAMES, name)

    def _plain(
        self, handler: Callable[..., Any], returns: type | None = None
    ) -> Callable[..., Any]:
        return self._containment.plain(handler, returns) if self._containment else handler

    def _awaited(
        self, handler: Callable[..., Any], returns: type | None = None
    ) -> Callable[..., Any]:
        return (
            self._containment.awaited(handler, returns) if self._containment else awaited(handler)
        )
