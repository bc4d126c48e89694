"""Reading what test runners print."""

import re

SHORT_LINES = 30
MOST_LINES = 60
WIDEST = 300
# `tests/a.py`, `test_a.py`, `a.spec.ts` or `ParserTest.java`.
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|testdata)/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+)$|[._-](?:test|spec)\.\w+$|[a-z]Tests?\.\w+$"
)
# A script that is named for checking: `verify.sh` or `ci/run`.
_CHECKING_SCRIPT = re.compile(r"check|test|verif|^\.?ci\b")
# What parts the words of a command line, such as the space and `&&`.
_BETWEEN_WORDS = re.compile(r"""[\s"';&|]+""")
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
# pytest's "1 error during collection", and its like in other runners.
_DID_NOT_LOAD = (
    r"errors? during collection|\b_FailedTest\b|Test suite failed to run|Failed Suites"
    r"|\[build failed\]"
)
# A summary such as "2 failed" or "test result: FAILED".
_SUMS_UP_A_FAILURE = (
    r"(?m)^(?:test result: )?FAIL(?:ED)?\b|\b[1-9]\d* (?:failed|failing)\b|^# fail [1-9]"
)
# A line that says what went wrong: `E  assert 1 == 2` or `app.py:3: AssertionError`.
_TELLING = re.compile(
    r"^(?:E|>) |^_{3,} .* _{3,}$|^\S+\.\w+:\d+:|^\s*(?:assert|self\.assert|expect\()"
    r"|^\s+\w+_test\.go:\d+:"
    r"|\b\d+ (?:failed|failing)\b|^FAILED|^# fail"
)
# A line that is of use only with the lines after it: `ValueError: …` or `Expected: 3`.
_OPENS_DETAILS = re.compile(
    r"^\s*(?:[\w.]*(?:Error|Exception)\b|error\b|Expected|expected:|thread .* panicked)"
)


def is_test_file(path: str, check: str = "") -> bool:
    """Whether it is named as tests are, or is a script such as `verify.sh` that the check names."""
    if _TEST_FILE.search(path):
        return True
    words = _BETWEEN_WORDS.split(check.replace("\\", "/"))
    is_named = path in (word.removeprefix("./") for word in words)
    return is_named and bool(_CHECKING_SCRIPT.search(path))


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
    numbers = sorted({*sorted(wanted)[:MOST_LINES], *ending})
    kept = [lines[number] for number in numbers if number < len(lines)]
    return "\n".join([*kept, f"[{len(lines) - len(kept)} other lines are left out.]"])


def gist_of(output: str) -> str:
    """The first two failing assertions, or else the last two lines."""
    lines = [line[:WIDEST] for line in output.splitlines() if line.strip()]
    telling = [line for line in lines if line.startswith("E ")]
    return " ".join(telling[:2] or lines[-2:])
