"""Where package tools find their caches and settings in the sandbox.

The user's own caches are never written to.
"""

import contextlib
import os
from pathlib import Path

from ...config.folders import make_private, save_private
from .policy import Openness, Policy
from .sandbox import Sandbox
from .tool_settings import is_allowed_whole, settings_files, text_of, without_tokens

_MAVEN = ".m2"  # it has no variable: Maven looks for a folder of this name
# Each tool's variable, and where the tool looks without it. $NAME stands for an earlier entry.
_CACHES = {
    "XDG_CACHE_HOME": ".cache",
    "PIP_CACHE_DIR": "$XDG_CACHE_HOME/pip",
    "UV_CACHE_DIR": "$XDG_CACHE_HOME/uv",
    "PRE_COMMIT_HOME": "$XDG_CACHE_HOME/pre-commit",
    "GOCACHE": "$XDG_CACHE_HOME/go-build",
    "CCACHE_DIR": "$XDG_CACHE_HOME/ccache",
    "UV_TOOL_DIR": ".local/share/uv/tools",
    "npm_config_cache": ".npm",
    "pnpm_config_store_dir": ".local/share/pnpm/store",
    "CARGO_HOME": ".cargo",
    "GOPATH": "go",
    "GOMODCACHE": "$GOPATH/pkg/mod",
    "GRADLE_USER_HOME": ".gradle",
    _MAVEN: _MAVEN,
}
_USABLE_READ_ONLY = ("CARGO_HOME", "GOPATH", "GOMODCACHE", _MAVEN)
# What commands see of these. Browsers, logins and other projects lie beside it.
_SHOWN_ENTRIES = {
    "XDG_CACHE_HOME": (
        "pip", "pip-tools", "pipenv", "pdm", "pypoetry", "uv", "pre-commit", "pyright-python",
        "go-build", "ccache", "sccache", "node", "node-gyp", "pnpm", "yarn", "deno", "prisma",
        "typescript", "ms-playwright", "puppeteer", "Cypress", "electron", "composer", "coursier",
        "bazel", "bazelisk", "zig", "torch", "huggingface",
    ),
    "npm_config_cache": ("_cacache", "_npx", "_prebuilds"),
    "CARGO_HOME": (
        "bin", "registry", "git", "config", "config.toml", "env", ".crates.toml", ".crates2.json",
        ".global-cache", ".package-cache", ".package-cache-mutate",
    ),
    "GOPATH": ("bin", "pkg"),
    "GRADLE_USER_HOME": ("caches", "jdks", "native", "wrapper", "gradle.properties"),
    _MAVEN: ("repository", "wrapper", "settings.xml", "toolchains.xml"),
}  # fmt: skip
# What commands see of Hugging Face's folder, which also holds the login.
_MODELS_AND_DATA = ("hub", "datasets", "modules")
_SETTINGS_VARIABLES = {
    "npmrc": "npm_config_userconfig",
    "pip-old.conf": "PIP_CONFIG_FILE",
    "pip.conf": "PIP_CONFIG_FILE",
    "uv.toml": "UV_CONFIG_FILE",
    "go.env": "GOENV",
}


def _own_places() -> dict[str, Path]:
    places: dict[str, Path] = {}
    for variable, usual in _CACHES.items():
        value = os.environ.get(variable) or os.environ.get(variable.upper(), "")
        given = value.split(os.pathsep)[0]
        pnpm_home = os.environ.get("PNPM_HOME")
        if variable == "pnpm_config_store_dir" and not given and pnpm_home:
            given = f"{pnpm_home}/store"
        if usual.startswith("$"):
            parent, _slash, rest = usual[1:].partition("/")
            usual = str(places[parent] / rest)
        places[variable] = _real(Path.home() / (given or usual))
    return places


class ToolHomes:
    """One workspace's caches, kept in `folder` between runs."""

    def __init__(self, folder: Path, allow_secrets: list[str]) -> None:
        self.folder = folder
        self._allow_secrets = allow_secrets
        self._places = _own_places()

    def to_layer(self) -> list[Path]:
        """The user's caches that exist, leaving out those that lie in another."""
        found = {
            place
            for place in self._places.values()
            if os.path.isdir(place) and not Path.home().is_relative_to(place)
        }
        return sorted(place for place in found if found.isdisjoint(place.parents))

    def layers_folder(self) -> Path:
        return make_private(self.folder / "layers")

    def temporary_caches(self, folder: Path) -> dict[str, str]:
        """Variables for a command that gets no lasting caches."""
        return {name: str(folder / name) for name in _CACHES if name not in _USABLE_READ_ONLY}

    def provide(
        self, policy: Policy, opened: list[Path], sandbox: Sandbox, with_tokens: bool
    ) -> dict[str, str]:
        """Adds the caches and settings to a policy. Returns the variables that lead to them."""
        policy.places |= dict.fromkeys(policy.layers, Openness.WRITE)
        self.close_private_entries(policy, opened)
        # A link into agent-cli's own data must not get a copy of it shown.
        files = {
            name: path
            for name, path in settings_files().items()
            if not _leads_into(path, policy.own_data)
        }
        shown = {
            name: path if with_tokens else self._without_tokens(name, path)
            for name, path in files.items()
        }
        for name, path in files.items():
            _show_settings(policy, sandbox, name, path, shown[name])
        # Without mounts, a tool fails on the closed file unless it is led to the copy.
        replaced = []
        if sandbox.name != "bubblewrap":
            replaced = [name for name in files if shown[name] != files[name]]
        unusable = {_real(files[name].parent) for name in replaced}
        moved: dict[Path, Path] = {}
        variables = {
            name: str(self._cache(name, policy, opened, unusable, moved)) for name in self._places
        }
        for name, path in files.items():
            home = moved.get(_real(path.parent))
            if home:
                _link(home / path.name, shown[name])
        maven = Path(variables.pop(_MAVEN))
        if maven.name == _MAVEN and " " not in str(maven):  # Maven's script splits at a space
            variables["MAVEN_OPTS"] = f"-Duser.home={maven.parent}"
        # Through a hard link, the workspace would share its bytes with the cache.
        variables["UV_LINK_MODE"] = "copy"
        for name in replaced:
            if name in _SETTINGS_VARIABLES:
                variables[_SETTINGS_VARIABLES[name]] = str(shown[name])
        return variables

    def close_private_entries(self, policy: Policy, opened: list[Path]) -> None:
        """Where a cache can be read as a whole, closes what in it is no cache.

        The rest can be read in any case.
        """
        named = set(self._places.values())
        folders = {self._places[name]: entries for name, entries in _SHOWN_ENTRIES.items()}
        folders[self._places["XDG_CACHE_HOME"] / "huggingface"] = _MODELS_AND_DATA
        for folder, shown in folders.items():
            if any(map(folder.is_relative_to, opened)) or Path.home().is_relative_to(folder):
                continue
            if not policy.can_read(folder):
                for entry in (folder / name for name in shown):
                    if entry not in folders and not _real(entry).is_relative_to(policy.root):
                        policy.show(entry)
                continue
            with contextlib.suppress(OSError):
                for entry in folder.iterdir():
                    if entry.name not in shown and entry not in named and not os.path.islink(entry):
                        is_layered = policy.access(folder) is Openness.WRITE
                        access = Openness.SCRATCH if is_layered else Openness.CLOSED
                        policy.places.setdefault(entry, access)

    def _cache(
        self,
        name: str,
        policy: Policy,
        opened: list[Path],
        unusable: set[Path],
        moved: dict[Path, Path],
    ) -> Path:
        """The user's own cache, if it is layered or opened to writing; otherwise a private one."""
        own = self._places[name]
        private = self.folder / "caches" / name
        if own not in unusable and any(map(own.is_relative_to, [*opened, *policy.layers])):
            return own
        for outer, new in moved.items():
            if own.is_relative_to(outer):
                return new / own.relative_to(outer)
        # Offline, a full cache that can only be read is worth more than an empty one.
        unfillable = not (policy.network or policy.proxy_port or os.path.exists(private))
        if name in _USABLE_READ_ONLY and unfillable and os.path.isdir(own) and own not in unusable:
            return own
        policy.places[make_private(private)] = Openness.WRITE
        moved[own] = private
        return private

    def _without_tokens(self, name: str, path: Path) -> Path:
        """The file for commands: the user's own, unless it holds a token or cannot be checked."""
        text = text_of(path)
        copy = self.folder / "settings" / name
        clean = without_tokens(text)
        if (text and clean == text) or is_allowed_whole(path, self._allow_secrets):
            return path
        if not os.path.exists(copy) or text_of(copy) != clean:
            save_private(copy, clean)
        return copy


def _show_settings(policy: Policy, sandbox: Sandbox, name: str, path: Path, shown: Path) -> None:
    if shown == path:
        policy.show(path)
        return
    real = policy.follow(path)
    policy.without_tokens.add(real)
    policy.places[shown] = Openness.READ
    if sandbox.name == "bubblewrap" or (sandbox.can_stand_in and name not in _SETTINGS_VARIABLES):
        policy.stand_ins[real] = shown
    else:
        policy.close(real)


def _leads_into(path: Path, places: list[Path]) -> bool:
    return any(map(_real(path).is_relative_to, places))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _link(link: Path, target: Path) -> None:
    """Commands can write where the link lies, so nothing is ever written through what is there."""
    with contextlib.suppress(OSError):
        if not os.path.islink(link) or link.readlink() != target:
            link.unlink(missing_ok=True)
            link.symlink_to(target)
