"""Reading what test runners print."""

import re

SHORT_LINES, MOST_LINES, WIDEST = 30, 60, 300
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|testdata)/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+)$|[._-](?:test|spec)\.\w+$|[a-z]Tests?\.\w+$"
)
_FAILED_TEST = [
    r"(?:FAILED|ERROR) (\S+\.py\S*(?:\[.*?\])?)(?: - .*)?",  # pytest
    r"(?:FAIL|ERROR): (\w+ \(\S+\)).*",  # unittest
    r"--- FAIL: (\S+).*",  # go
    r"test (\S+) \.\.\. FAILED",  # cargo
    r"● (?!Console)(.+)",  # jest
    r"FAIL +(\S+ > .+)",  # vitest
    r"not ok \d+ - (.+)",  # TAP, as from node --test
    r"\[ERROR\] +(\w+\.\w+):\d+.*",  # Maven
]
_NAMES_A_FAILURE = re.compile("|".join(_FAILED_TEST))
_DID_NOT_LOAD = r"errors? during collection|\b_FailedTest\b|Test suite failed to run|Failed Suites|\[build failed\]"
_SUMS_UP_A_FAILURE = (
    r"(?m)^(?:test result: )?FAIL(?:ED)?\b|\b[1-9]\d* (?:failed|failing)\b|^# fail [1-9]"
)
# Lines that say what went wrong, and those that are of use only with the lines after them.
_TELLING = re.compile(
    r"^(?:E|>) |^_{3,} .* _{3,}$|^\S+\.\w+:\d+:|^\s*(?:assert|self\.assert|expect\()|^\s+\w+_test\.go:\d+:"
    r"|\b\d+ (?:failed|failing)\b|^FAILED|^# fail"
)
_OPENS_DETAILS = re.compile(
    r"^\s*(?:[\w.]*(?:Error|Exception)\b|error\b|Expected|expected:|thread .* panicked)"
)


def is_test_file(path: str, check: str = "") -> bool:
    """Whether it is named as tests are, or is a script such as `verify.sh` that the check names."""
    is_named = path in (
        word.removeprefix("./") for word in re.split(r"""[\s"';&|]+""", check.replace("\\", "/"))
    )
    return bool(
        _TEST_FILE.search(path) or (is_named and re.search(r"check|test|verif|^\.?ci\b", path))
    )


def shows_a_failure(output: str) -> bool:
    return bool(
        failing_tests(output) or re.search(_SUMS_UP_A_FAILURE, output) or did_not_load(output)
    )


def did_not_load(output: str) -> bool:
    """Whether a file of tests could not even be run, which runners count as one failure."""
    return bool(re.search(_DID_NOT_LOAD, output))


def failing_tests(output: str) -> frozenset[str]:
    """The names of the tests that failed; none where the runner is unknown."""
    matches = (_NAMES_A_FAILURE.fullmatch(line[:WIDEST].strip()) for line in output.splitlines())
    return frozenset(next(filter(None, match.groups())) for match in matches if match)


def essentials(output: str) -> str:
    """The failing assertions with their values, in place of a wall of output."""
    lines = [line[:WIDEST].rstrip() for line in output.splitlines() if line.strip()]
    if len(lines) <= SHORT_LINES:
        return "\n".join(lines)
    wanted: set[int] = set()
    for number, line in enumerate(lines):
        if _OPENS_DETAILS.search(line):
            wanted.update(range(max(0, number - 3), number + 5))
        elif _TELLING.search(line) or _NAMES_A_FAILURE.fullmatch(line.strip()):
            wanted.add(number)
    ending = range(len(lines) - (3 if wanted else SHORT_LINES), len(lines))
    kept = [
        lines[number]
        for number in sorted({*sorted(wanted)[:MOST_LINES], *ending})
        if number < len(lines)
    ]
    return "\n".join([*kept, f"[{len(lines) - len(kept)} other lines are left out.]"])


def gist_of(output: str) -> str:
    """The first two failing assertions, or else the last two lines."""
    lines = [line[:WIDEST] for line in output.splitlines() if line.strip()]
    telling = [line for line in lines if line.startswith("E ")]
    return " ".join(telling[:2] or lines[-2:])
