"""Holding an answer against the record: it may not make up a change or a passing test."""

import contextlib
import re
from collections.abc import Iterator

from ...agent.loop import Loop, Performed
from ...agent.scope import Scope
from ...conversation.entries import Observation
from ...core.events import Notice
from ...core.i18n import _
from ...core.text import one_line
from ...core.verdict import Verdict
from ...dialects import sentences
from ...shell import all_that_runs, program_name
from ...undo import changed_files
from .check import Check
from .claim_wording import claims_a_change, claims_passing_tests, files_said_to_be_changed
from .discovery import TEST_RUNNER
from .failures import shows_a_failure

# These change without a trace in the workspace's files.
_BEYOND_FILES = re.compile(
    r"commit|branch|\btag\b|stash|remote|packag|dependenc|pull request|memory|\btmp\b|\bjob\b"
    r"|task list|todo|提交|分支|依赖|记忆",
    re.IGNORECASE,
)
# A request such as "What did you change?" or "Recap the work".
_ASKS_ABOUT_THE_PAST = re.compile(
    r"[?？]|\b(?:what|which|why|how|summar|explain|describe|recap)|什么|哪|总结|解释", re.I
)
# A command that runs some code: `python app.py`, `run.sh` or `./run`.
_MAY_RUN_TESTS = re.compile(
    r"(?:python[\d.]*|py|node|deno|make|ruby|php|perl|java|(?:ba)?sh)\s|\S+\.(?:sh|py|js)\b|\./"
)
# A command such as `npm run test:unit` or `./check.sh`, but not the shell's own `test`.
_NAMED_FOR_TESTS = re.compile(
    r"(?!test\b)(?:(?:npm|pnpm|yarn|bun|just|task|rake)(?: run)? )?\S*(?:test|spec|check)"
)
_PROSE_FILE = re.compile(r"\.(?:md|rst|txt|log)$")


class Claims:
    """Sends an answer back once if it claims what the record lacks.

    After that, the claim stays in `unsupported`.
    """

    def __init__(self, check: Check) -> None:
        self.unsupported: list[str] = []
        self._check = check
        self._performed: list[Performed] = []
        self._sent_back = False

    def review(self, scope: Scope, loop: Loop, answer: str) -> Verdict | None:
        self._performed = loop.performed
        found = dict(self._unsupported(scope, answer)) if scope.settings.mode != "plan" else {}
        self.unsupported = [one_line(claim, 200) for claim in found]
        if not found or self._sent_back or loop.at_step_limit:
            return None
        self._sent_back = True
        notice = _("The answer claims what the record does not show, and goes back to the model.")
        scope.emit(Notice(notice))
        facts = " ".join(dict.fromkeys(found.values()))
        return Verdict.deny(
            f"Your answer is not accepted yet. {facts} If it was asked for, do it now. "
            "Or correct your answer."
        )

    def _unsupported(self, scope: Scope, answer: str) -> Iterator[tuple[str, str]]:
        """Each such sentence, with what the record says instead."""
        changed = changed_files(scope.turn.changes)
        recorded = scope.turn.recorded
        request = scope.conversation.requests[-1].text
        for number, sentence in enumerate(sentences(answer[:20_000])):
            says_changed = recorded and claims_a_change(sentence, number == 0, request)
            file = ""
            if says_changed and changed:
                file = self._unchanged_file(scope, sentence, changed)
            if says_changed and not changed and not self._may_have_changed_unseen(scope, sentence):
                yield sentence, "No file has changed."
            elif file:
                yield sentence, f"{file} has not changed."
            elif claims_passing_tests(sentence) and not self._tests_passed(scope):
                yield sentence, "No test has passed since the last change."

    def _may_have_changed_unseen(self, scope: Scope, sentence: str) -> bool:
        tools = [scope.toolbox.get(call.tool) for call in self._performed if call.outcome.ok]
        succeeded = [tool for tool in tools if tool]
        if any(tool.effect for tool in succeeded):  # a tool of the user's or of a server
            return True
        if _BEYOND_FILES.search(sentence) and any(not tool.read_only for tool in succeeded):
            return True
        conversation = scope.conversation
        return bool(
            conversation.kept.changed
            and _ASKS_ABOUT_THE_PAST.search(conversation.requests[-1].text)
        )

    def _unchanged_file(self, scope: Scope, sentence: str, changed: list[str]) -> str:
        known = [*changed, *scope.conversation.kept.changed]
        for name in files_said_to_be_changed(sentence):
            # Without this test, `os.path` and `Node.js` would count as files.
            is_a_file = (
                "/" in name
                or (scope.workspace.root / name).is_file()
                or name.endswith((".py", ".md", ".txt"))
            )
            if is_a_file and not any(f"/{path}".endswith(f"/{name}") for path in known):
                return name
        return ""

    def _tests_passed(self, scope: Scope) -> bool:
        if self._check.result:
            return self._check.result.passed
        since_last_edit: list[Performed] = []
        for call in self._performed:
            since_last_edit = [] if _edits_code(call) else [*since_last_edit, call]
        for looks_like_tests in ([TEST_RUNNER], [_NAMED_FOR_TESTS, _MAY_RUN_TESTS]):
            runs = [call.outcome for call in since_last_edit if _runs(call, *looks_like_tests)]
            if runs:
                # `pytest | tail` exits 0 whatever happens.
                return runs[-1].ok and not shows_a_failure(runs[-1].text)
        tools = [scope.toolbox.get(call.tool) for call in since_last_edit if call.outcome.ok]
        if any(tool and (not tool.built_in or tool.kind == "job") for tool in tools):
            return True  # the tests may have run there
        results = [entry for entry in scope.conversation.entries if isinstance(entry, Observation)]
        used = [scope.toolbox.get(result.tool) for result in results if result.ok]
        ran_earlier = any(tool and tool.kind == "execute" for tool in used)
        return ran_earlier and not scope.turn.changes and not scope.turn.commands


def _runs(call: Performed, *programs: re.Pattern[str]) -> bool:
    """Whether a call starts one of these. In `grep pytest setup.cfg` the name is an argument."""
    command_line = str(call.arguments.get("command", ""))
    with contextlib.suppress(ValueError):
        for command in all_that_runs(command_line):
            if not command.words:
                continue
            first, *rest = command.words
            lines = (" ".join([name, *rest]) for name in (first, program_name(first)))
            if any(program.match(line) for line in lines for program in programs):
                return True
    return False


def _edits_code(call: Performed) -> bool:
    diffs = [diff for diff in call.outcome.diffs if not _PROSE_FILE.search(diff.path)]
    if "command" not in call.arguments:
        return bool(diffs)
    # A command's new files are mostly its output, and what tests change is the tests' own doing.
    changes_a_file = any(diff.old is not None for diff in diffs)
    return changes_a_file and not _runs(call, TEST_RUNNER, _NAMED_FOR_TESTS)
