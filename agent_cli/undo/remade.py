"""Which folders a package manager or a build can make again. Undo holds everything else.

A folder is known by what its tool leaves in it. A name alone proves nothing, as people keep results
in `out`.
"""

import contextlib
import os
from collections.abc import Collection
from typing import NamedTuple

from ..workspace import TO_LIST, Ignore, names_in, open_path
from .states import remade_folder_state

CACHE_NAMES = frozenset(
    ["__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"]
)
_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
_PARTS_OF_AN_ENVIRONMENT = frozenset(
    [
        "pyvenv.cfg",
        "bin",
        "scripts",
        "lib",
        "lib64",
        "include",
        "share",
        "etc",
        "man",
        "cachedir.tag",
        "log",
        "tmp",
    ]
)


class Marker(NamedTuple):
    inside: tuple[str, ...]  # the folder holds one of these
    beside: tuple[str, ...] = ()  # and lies beside one of these, if any are given
    name: str = ""  # and has this name, where the tool allows no other


_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_MARKERS = {
    "npm, pnpm and Yarn": Marker(
        (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
    ),
    "Bun": Marker((".bin", ".bun"), ("bun.lock", "bun.lockb"), "node_modules"),
    "Next.js": Marker(("build-manifest.json", "dev", "trace"), ("package.json",), ".next"),
    "Cargo": Marker((".rustc_info.json",), ("Cargo.toml",)),
    "conda": Marker(("conda-meta",)),
    "Hypothesis": Marker(("examples", "unicode_data", "constants"), name=".hypothesis"),
    "Go": Marker(("modules.txt",), ("go.mod",), "vendor"),
    "Composer": Marker(("autoload.php",), ("composer.json",), "vendor"),
    "Maven": Marker(("maven-status", "maven-archiver"), ("pom.xml",)),
    "Gradle's cache": Marker(("buildOutputCleanup",), _GRADLE),
    "Gradle's output": Marker(("classes", "intermediates"), _GRADLE, "build"),
    ".NET": Marker(("project.assets.json",), name="obj"),
    "CMake": Marker(("CMakeCache.txt",)),
    "Meson": Marker(("meson-private",)),
    "Terraform": Marker(("registry.terraform.io", "registry.opentofu.org"), name="providers"),
}
# A folder with one of these is a project, even if somebody has built or installed right into it.
_SIGNS_OF_A_PROJECT = frozenset(
    [".git", "CMakeLists.txt", "Cargo.toml", "pyproject.toml", "setup.py"]
)
_ANY_MARKER = frozenset(["CACHEDIR.TAG", "pyvenv.cfg"]).union(
    *(marker.inside for marker in _MARKERS.values())
)


def is_remade(root: str, relative: str, names: Collection[str], ignore: Ignore) -> bool:
    """Whether a folder that holds these names can be made again.

    One in which git tracks a file never can.
    """
    is_marked = _is_marked(os.path.join(root, relative), names)
    return is_marked and not ignore.holds_tracked_files(relative)


def may_be_remade(relative: str, names: dict[str, int | None]) -> bool:
    """A quick no for nearly every folder."""
    return not names.keys().isdisjoint(_ANY_MARKER) or relative.endswith("site-packages")


def is_cache(folder: str) -> bool:
    """Whether it is one of Python's caches, which change with every run and are never reported."""
    name = os.path.basename(folder)
    if name not in CACHE_NAMES:
        return False
    try:
        names = names_in(folder, TO_LIST)
    except OSError:
        return False
    if name == "__pycache__":  # the second ending is that of a file that is being written
        return all(inner.endswith(".pyc") or ".pyc." in inner for inner in names)
    return _is_marked(folder, names)


def _is_marked(folder: str, names: Collection[str]) -> bool:
    if not _SIGNS_OF_A_PROJECT.isdisjoint(names):
        return False
    if "pyvenv.cfg" in names:  # `python -m venv .` mixes the environment with the user's own files
        return all(
            name.startswith(".") or name.lower() in _PARTS_OF_AN_ENVIRONMENT for name in names
        )
    if os.path.basename(folder) == "site-packages":
        return any(name.endswith(".dist-info") for name in names)
    if "CACHEDIR.TAG" in names and _is_cache_tag(os.path.join(folder, "CACHEDIR.TAG")):
        return True
    return any(_fits(marker, folder, names) for marker in _MARKERS.values())


def _fits(marker: Marker, folder: str, names: Collection[str]) -> bool:
    parent, name = os.path.split(folder)
    if marker.name not in ("", name) or not any(inner in names for inner in marker.inside):
        return False
    return not marker.beside or any(
        os.path.lexists(os.path.join(parent, other)) for other in marker.beside
    )


def _is_cache_tag(path: str) -> bool:
    with contextlib.suppress(OSError), open_path(path) as file:
        return file.read(len(_CACHE_TAG)) == _CACHE_TAG
    return False


def outline(folder: str) -> int:
    """A cheap sign that something was added to or taken from a folder's upper levels.

    A move does not change it.
    """
    facts = []
    pending = [folder]
    for path in pending:
        with contextlib.suppress(OSError):
            info = os.lstat(path)
            facts += [info.st_ino, info.st_mtime_ns]
            if len(pending) < 100:
                with os.scandir(path) as entries:
                    inner = [
                        entry.path
                        for entry in entries
                        if entry.is_dir(follow_symlinks=False) and entry.name not in CACHE_NAMES
                    ]
                pending += sorted(inner)[: 100 - len(pending)]
    return hash(tuple(facts))


def remade_state(folder: str) -> str:
    return remade_folder_state(outline(folder))
