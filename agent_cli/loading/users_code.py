"""The user's own Python: extensions, from files, packages or the project, and files of tools."""

import inspect
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

from ..agent.checkout import APPEARING_SETUP_FILES, BEFORE_TURN, ON_OPEN, SETUP_FILES, Checkout
from ..agent.registry import Registry
from ..agent.setup_files import may_load
from ..agent.tool import Tool
from ..config.run_changes import RunChanges, absolute
from ..config.settings import Settings
from ..containment import Containment, require_parameters
from ..core.errors import ConfigError
from ..core.i18n import _
from ..extension import Extension
from ..models import run_changes_in
from .built_in import PROJECT_FOLDER, names_a_file
from .modules import NamedModule, module_from
from .options import option_names


class UsersExtensions:
    """Each runs inside this process, so only text that the user has named or trusts is run."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._project = checkout.project
        self._changes = checkout.setup_files.changes
        self._named = list(dict.fromkeys(checkout.settings.extensions))
        self._files = _named_files(checkout)
        self._waiting: list[Path] = []  # for a word from the user

    def start(self) -> None:
        """Loads what needs no question. The rest is asked about before the first turn."""
        _refuse_changed(self._checkout.settings, self._changes, _files_of_modules(self._checkout))
        self._project.registry.add(BEFORE_TURN, self._load_waiting)
        for name in self._named:
            if names_a_file(name):
                self._load_or_wait(_path_of(name))
            else:
                self._load(name, partial(_import, name))
        for path in _project_files(self._checkout):
            if path not in self._files:
                self._load_or_wait(path)

    def _load_or_wait(self, path: Path) -> None:
        name = self._changes.name(path)
        if self._changes.is_changed(path):
            self._waiting.append(path)
        elif self._is_trusted(path):
            self._load_file(path)
        elif self._project_text(path) is None:
            self._fail(name, ConfigError("it is not a file inside the workspace"))
        elif self._project.approver:
            self._waiting.append(path)
            notice = _(
                "Before the first turn, you will be asked whether to trust {path}.", path=name
            )
            self._project.say_once(notice)
        else:
            self._say_untrusted(name)

    def _say_untrusted(self, name: str) -> None:
        notice = _("The extension {path} is not loaded. To trust it, pass --trust.", path=name)
        self._project.say_once(notice)

    def _fail(self, name: str, error: BaseException) -> None:
        failure = str(Containment(name, self._checkout).failure(error))
        self._project.registry.failures.append(failure)
        self._project.say_once(failure)

    def _is_trusted(self, path: Path) -> bool:
        if path in self._files:
            return True
        text = self._project_text(path)
        name = self._changes.name(path)
        return text is not None and self._project.trust.without_asking(name, text)

    def _project_text(self, path: Path) -> str | None:
        is_inside = may_load(path, self._checkout.workspace.root)
        return self._changes.read_if_usable(path) if is_inside else None

    async def _load_waiting(self, checkout: Checkout) -> None:
        while self._waiting:
            path = self._waiting[0]
            is_trusted = self._is_trusted(path) or await self._ask_for_trust(path)
            del self._waiting[0]
            if is_trusted:
                known = len(self._project.registry[BEFORE_TURN])
                self._load_file(path)
                for handler in self._project.registry[BEFORE_TURN][known:]:
                    await handler(checkout)

    async def _ask_for_trust(self, path: Path) -> bool:
        text = self._project_text(path)
        name = self._changes.name(path)
        if text is None:
            return False  # a run has made it, and the user has been told
        reason = _("{path} wants to run inside agent-cli, outside the sandbox.", path=name)
        if await self._project.trust.obtain(name, text, text, reason):
            return True
        self._say_untrusted(name)
        return False

    def _load_file(self, path: Path) -> None:
        def run_accepted_text() -> ModuleType:
            text = self._changes.read(path)
            if text is None:
                raise _not_found(str(path))
            return module_from(text, path)

        self._load(path.stem, run_accepted_text)

    def _load(self, name: str, get_module: Callable[[], ModuleType]) -> None:
        registry = self._project.registry
        containment = Containment(name, self._checkout, taken_flags=option_names())
        known = len(registry[ON_OPEN])
        try:
            with registry.all_or_nothing():
                setup = getattr(get_module(), "setup", None)
                if not callable(setup) or inspect.iscoroutinefunction(setup):
                    raise ConfigError("It needs a function setup(app), without async.")
                require_parameters(setup, "app")
                setup(Extension(name, self._checkout.settings, registry, containment))
        except (Exception, SystemExit) as error:
            self._fail(name, error)
            return
        registry.loaded.append(name)
        for handler in registry[ON_OPEN][known:]:
            handler(self._checkout)


def watch_users_extensions(registry: Registry) -> None:
    """Called before a checkout opens, which then finds what a killed run has left."""
    registry.add(SETUP_FILES, _named_files)
    registry.add(APPEARING_SETUP_FILES, _project_files)
    registry.add(APPEARING_SETUP_FILES, _files_of_modules)


def tools_in(settings: Settings, files: Sequence[str]) -> list[Tool]:
    """The functions that are marked with `@tool`. A file that a run has changed is refused."""
    if not files:
        return []
    changes = run_changes_in(settings.folders, settings.workspace)
    _refuse_changed(settings, changes, [absolute(file) for file in files])
    return [tool for file in files for tool in _tools_in(file)]


def _refuse_changed(settings: Settings, changes: RunChanges, paths: list[Path]) -> None:
    """For code that is run as it lies on the disk, so that its earlier text cannot stand in."""
    for path in paths:
        if changes.is_changed(path) and not settings.trust:
            raise ConfigError(
                "A run has changed {path}, which would run outside the sandbox. "
                "Look at it, then pass --trust.",
                path=changes.name(path),
            )


def _tools_in(file: str) -> list[Tool]:
    try:
        module = module_from(Path(file).read_bytes(), Path(file).absolute())
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}"
        raise ConfigError("Cannot load {path}: {reason}", path=file, reason=reason) from None
    tools = [value for value in vars(module).values() if isinstance(value, Tool)]
    if not tools:
        raise ConfigError(
            "{path} has no function marked with @tool (from agent_cli import tool).", path=file
        )
    return tools


def _path_of(name: str) -> Path:
    return absolute(os.path.expanduser(name))


def _import(name: str) -> ModuleType:
    module = NamedModule(name)
    if not module.exists():
        raise _not_found(name)
    return module.load()


def _not_found(name: str) -> ConfigError:
    return ConfigError(
        "{name} is neither a file nor an installed module. Name a file with its .py.", name=name
    )


def _named_files(checkout: Checkout) -> list[Path]:
    return [_path_of(name) for name in checkout.settings.extensions if names_a_file(name)]


def _files_of_modules(checkout: Checkout) -> list[Path]:
    modules = [NamedModule(name) for name in checkout.settings.extensions if not names_a_file(name)]
    return [file for module in modules for file in module.files_in(checkout.workspace.roots)]


def _project_files(checkout: Checkout) -> list[Path]:
    return checkout.setup_files.changes.glob(checkout.workspace.root / PROJECT_FOLDER, "*.py")
