"""Finding a project's test command."""

import contextlib
import itertools
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

from ...config.files import read_text
from ...core.errors import ConfigError

_SYSTEM_PYTHON = "python" if sys.platform == "win32" else "python3"
TEST_RUNNER = re.compile(
    r"\b(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|node --test"
    r"|(?:npm|pnpm|yarn|bun|deno|hatch|just|make)(?: run)? test|make check"
    r"|(?:cargo|go|dotnet|mix|swift) test|cargo nextest|(?:mvnw?|gradlew?)\b.* (?:test|verify))\b"
)
_STARTS_A_RUNNER = re.compile(
    rf"(?:[A-Z_]+=\S+ )*(?:(?:uv|poetry|pdm|pipenv) run (?:-\S+ )*|npx |bundle exec )?(?:\S*[/\\])?"
    rf"(?:py(?:thon[\d.]*)? -m )?{TEST_RUNNER.pattern}(?![./-])"
)
# A line that shows how to run one test, that never ends or that rewrites what is expected is not the check.
_NOT_THE_SUITE = re.compile(
    r"[<>{}\[\];|&`$]|::| -k | -t |watch|path/to|test_\w+\.py|\.(?:test|spec)\.|^unittest| -u$| -u -|(?i:update)|--pdb"
)
_WARNS = re.compile(
    r"\b(?:never|not|avoid|instead of|rather than)\b|n['’]t\b|不要|禁止|请勿|别", re.IGNORECASE
)


def text_of(path: Path) -> str:
    """The text of a settings file; empty if there is none that can be read."""
    with contextlib.suppress(ConfigError):
        return read_text(path) if path.is_file() else ""
    return ""


def program_in(root: Path, name: str) -> str | None:
    """The command for a program that is installed inside the project."""
    on_windows = sys.platform == "win32"
    scripts = "Scripts" if on_windows else "bin"
    for folder in (f".venv/{scripts}", f"venv/{scripts}", "node_modules/.bin"):
        if any(
            (root / folder / f"{name}{end}").is_file()
            for end in ((".exe", ".cmd") if on_windows else ("",))
        ):
            return str(Path(folder, name))
    return None


def _from_instructions(root: Path) -> str | None:
    """A line of a code block comes before a span in a sentence, which may be no more than a tool's name."""
    text = re.sub(r"\s*\\\r?\n\s*", " ", text_of(root / "AGENTS.md") or text_of(root / "CLAUDE.md"))
    in_blocks, in_spans = list[str](), list[str]()
    for code in re.finditer(r"(?s)```\w*\r?\n(.*?)```|`([^`\n]+)`", text):
        words = re.split(
            r"[.;,]\s|[。；，\n]", text[max(0, code.start() - 200) : code.start()].rstrip()
        )[-1]
        if _WARNS.search(words):
            continue
        if code[1]:  # after a `cd`, a line is not meant for the root
            in_blocks += re.split(r"(?m)^\s*(?:\$ )?cd ", code[1])[0].splitlines()
        elif code[2] and (" " in code[2].strip() or re.search(r"(?i)\brun\b|运行", words)):
            in_spans.append(code[2])
    commands = (
        line.partition(" #")[0].strip().removeprefix("$ ") for line in (*in_blocks, *in_spans)
    )
    return next(
        (one for one in commands if _STARTS_A_RUNNER.match(one) and not _NOT_THE_SUITE.search(one)),
        None,
    )


def _from_python(root: Path) -> str | None:
    settings = "".join(text_of(root / name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    has_tests = any(
        any(root.glob(pattern)) for pattern in ("test_*.py", "tests/test_*.py", "test/test_*.py")
    )
    if not ("pytest" in settings or (root / "pytest.ini").exists() or (settings and has_tests)):
        return None
    if python := program_in(root, "python"):
        return f"{python} -m pytest -q"
    if (root / "uv.lock").exists():
        return "uv run pytest -q"
    if (root / "poetry.lock").exists():
        return "poetry run pytest -q"
    return f"{_SYSTEM_PYTHON} -m pytest -q"


def _from_unittest(root: Path) -> str | None:
    """For a folder of scripts, which has no settings to say how its tests run."""
    if not any(
        "unittest.TestCase" in text_of(path)
        for path in itertools.islice(root.glob("test_*.py"), 20)
    ):
        return None
    return f"{program_in(root, 'python') or _SYSTEM_PYTHON} -m unittest"


def _from_package_json(root: Path) -> str | None:
    try:
        script = str(json.loads(text_of(root / "package.json"))["scripts"]["test"])
    except (ValueError, KeyError, TypeError):
        return None
    if "no test specified" in script:  # what `npm init` writes
        return None
    by_lock_file = {
        "pnpm-lock.yaml": "pnpm test",
        "yarn.lock": "yarn test",
        "bun.lock": "bun run test",
    }
    return next(
        (command for name, command in by_lock_file.items() if (root / name).exists()), "npm test"
    )


def _from_makefile(root: Path) -> str | None:
    targets = re.findall(r"(?m)^(test|check) *:(?!=)", text_of(root / "Makefile"))
    return f"make {max(targets)}" if targets else None


def _from_manifest(root: Path) -> str | None:
    by_file = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "pom.xml": "mvn -q test"}
    return next((command for name, command in by_file.items() if (root / name).exists()), None)


_PLACES: list[Callable[[Path], str | None]] = [
    _from_instructions,
    _from_python,
    _from_package_json,
    _from_makefile,
    _from_manifest,
    _from_unittest,
]


def find_test_command(root: Path) -> str | None:
    return next(filter(None, (place(root) for place in _PLACES)), None)
