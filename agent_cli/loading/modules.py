"""Finding and running the Python modules that the user has named."""

import importlib
import importlib.util
import sys
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType


def module_from(source: str | bytes, path: Path) -> ModuleType:
    """Runs a file's text, which leaves no `__pycache__` beside it."""
    module = ModuleType(f"agent_cli_users_code_{len(sys.modules)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pydantic look a class's module up
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


class NamedModule:
    """One that is installed, or on `PYTHONPATH`. It may lie in the workspace."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._top = name.partition(".")[0]

    def files_in(self, folders: tuple[Path, ...]) -> list[Path]:
        """Its package's source files in these folders, and the places where one could appear."""

        def is_inside(path: Path) -> bool:
            return any(map(path.is_relative_to, folders))

        files = []
        for entry in filter(is_inside, _search_path()):
            files += [entry / f"{self._top}.py", entry / self._top / "__init__.py"]
        spec = self._spec()
        if spec and spec.has_location and spec.origin:
            files.append(Path(spec.origin).resolve())
        for package in spec.submodule_search_locations or () if spec else ():
            if is_inside(Path(package).resolve()):
                files += Path(package).resolve().rglob("*.py")
        return list(filter(is_inside, files))

    def exists(self) -> bool:
        return self._spec() is not None

    def load(self) -> ModuleType:
        spec = self._spec()
        if spec and spec.loader and self._top not in sys.modules:
            package = sys.modules[self._top] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(package)
            except BaseException:
                del sys.modules[self._top]
                raise
        return importlib.import_module(self.name)

    def _spec(self) -> ModuleSpec | None:
        """The command line imports nothing from the workspace, so a named module is looked for."""
        spec = importlib.util.find_spec(self._top)
        for entry in _search_path():
            spec = spec or FileFinder(str(entry), (SourceFileLoader, [".py"])).find_spec(self._top)
        return spec


def _search_path() -> list[Path]:
    return [Path(entry).resolve() for entry in sys.path if entry]
