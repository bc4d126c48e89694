"""Holding an answer against the record: it may not claim a change, or a passing test, that never was."""

import re
from collections.abc import Iterator

from ...core.events import Notice
from ...core.i18n import _
from ...core.text import one_line
from ...dialects.prose import sentences
from ...history.entries import Observation
from ...tools.scope import Scope
from ...workspace.undo.journal import changed_files
from ..loop import Loop, Performed, Rejection
from .check import Check
from .discovery import TEST_RUNNER
from .failures import failing_tests

_DID = (
    "(?:fixed|changed|updated|edited|modified|created|added|removed|deleted|renamed|replaced|implemented|refactored"
    "|corrected|rewrote|rewritten|patched|wrote|written)"
)
_DID_ZH = "(?:修复|修正|修改|修好|改好|更新|创建|新建|添加|新增|删除|重命名|替换|重构|写入)"
_CHANGE = re.compile(
    rf"\b(?:I|we)(?:['’]ve| have)?(?: (?:now|also|just|successfully|found and))* {_DID}\b"
    rf"|\b(?:bug|issue|problem|error|typo|file|function|code|fix|change|\w+\.\w+`?)s?(?: in \S+)?"
    rf" (?:(?:has|have) (?:now )?been|(?:is|are) now|is(?= fixed)|was(?= fixed)) (?:successfully )?{_DID}\b"
    rf"|已经?(?:成功)?(?:[将把为在].{{1,40}}?)?{_DID_ZH}|我{_DID_ZH}了",
    re.IGNORECASE,
)
_OPENS_WITH_A_CHANGE = re.compile(rf"^\W*(?:done\W+)?(?:successfully )?{_DID} \S|^{_DID_ZH}了", re.IGNORECASE)
_CHANGED_FILE = re.compile(
    r"\b(?:changed|updated|edited|modified|created|deleted|rewrote) (?:the )?(?:file )?`?([\w./-]+\.[a-z]\w{0,4})\b",
    re.IGNORECASE,
)
_TESTS_PASS = re.compile(
    r"\btests?(?: suite)?(?: (?:now|all|still|are|is|have|has))* (?:pass(?:e[sd]|ing)?|green)\b(?! (?:a|an|the|in) )"
    r"|测试(?:用例)?(?:现在|全部|都|均|已经?|也)*通过|通过了(?:所有|全部)?测试",
    re.IGNORECASE,
)
_HEDGED = re.compile(
    r"\b(?:not|no|nothing|none|never|if|whether|should|would|could|until|once|unless|ensure|to make|make sure|verify"
    r"|to confirm|already|upstream)\b|n['’]t\b|[?？]|没有|未|无法|如果|是否|应该|确保|以便",
    re.IGNORECASE,
)
# These change without a trace in the workspace's files.
_BEYOND_FILES = re.compile(
    r"commit|branch|\btag\b|stash|remote|packag|dependenc|pull request|memory|\btmp\b|\bjob\b|task list|todo"
    r"|提交|分支|依赖|记忆",
    re.IGNORECASE,
)
_ASKS_ABOUT_THE_PAST = re.compile(
    r"[?？]|\b(?:what|which|why|how|summar|explain|describe|recap)|什么|哪|总结|解释", re.I
)
_RUNS_CODE = re.compile(r"test|spec|check|\b(?:python[\d.]*|node|make|ruby|(?:ba)?sh)\b|(?:^|\s)\.[/\\]")
_PROSE_FILE = re.compile(r"\.(?:md|rst|txt)$")


class Claims:
    """Sends an answer with a claim that the record lacks back once. After that the claim stays in `unsupported`."""

    def __init__(self, loop: Loop, check: Check) -> None:
        self.unsupported: list[str] = []
        self._loop, self._check = loop, check
        self._sent_back = False

    async def __call__(self, scope: Scope, answer: str) -> Rejection | None:
        found = dict(self._unsupported(scope, answer)) if scope.settings.mode != "plan" else {}
        self.unsupported = [one_line(claim, 200) for claim in found]
        if not found or self._sent_back or self._loop.at_step_limit:
            return None
        self._sent_back = True
        scope.emit(Notice(_("The answer claims what the record does not show, and goes back to the model.")))
        facts = " ".join(dict.fromkeys(found.values()))
        return Rejection(f"Your answer is not accepted yet. {facts} Do the work now, or correct your answer.")

    def _unsupported(self, scope: Scope, answer: str) -> Iterator[tuple[str, str]]:
        """Each such sentence, with what the record says instead."""
        changed, recorded = changed_files(scope.turn.changes), scope.turn.recorded
        for number, sentence in enumerate(sentences(answer[:20_000])):
            if _HEDGED.search(sentence) or sentence.startswith(">"):
                continue
            opens_with_one = number == 0 and _OPENS_WITH_A_CHANGE.search(sentence)
            claims_a_change = recorded and (opens_with_one or _CHANGE.search(sentence))
            if claims_a_change and not changed and not self._may_have_changed_unseen(scope, sentence):
                yield sentence, "No file has changed."
            elif claims_a_change and changed and (file := self._unchanged_file(scope, sentence, changed)):
                yield sentence, f"{file} has not changed."
            elif _TESTS_PASS.search(sentence) and not self._tests_passed(scope):
                yield sentence, "No test has passed since the last change."

    def _may_have_changed_unseen(self, scope: Scope, sentence: str) -> bool:
        succeeded = [
            tool for call in self._loop.performed if call.outcome.ok and (tool := scope.toolbox.get(call.tool))
        ]
        if any(tool.effect for tool in succeeded):  # a tool of the user's or of a server
            return True
        if _BEYOND_FILES.search(sentence) and any(not tool.read_only for tool in succeeded):
            return True
        conversation = scope.conversation
        return bool(conversation.kept.changed and _ASKS_ABOUT_THE_PAST.search(conversation.requests[-1].text))

    def _unchanged_file(self, scope: Scope, sentence: str, changed: list[str]) -> str:
        known = [*changed, *scope.conversation.kept.changed]
        for name in _CHANGED_FILE.findall(sentence):
            name = name.removeprefix("./")
            # Without this test, `os.path` and `Node.js` would count as files.
            is_a_file = "/" in name or (scope.workspace.root / name).is_file() or name.endswith((".py", ".md", ".txt"))
            if is_a_file and not any(f"/{path}".endswith(f"/{name}") for path in known):
                return str(name)
        return ""

    def _tests_passed(self, scope: Scope) -> bool:
        if self._check.verdict:
            return self._check.verdict.passed
        since_last_edit: list[Performed] = []
        for call in self._loop.performed:
            edited = [diff.path for diff in call.outcome.diffs] if "command" not in call.arguments else []
            edits_code = any(not _PROSE_FILE.search(path) for path in edited)
            since_last_edit = [] if edits_code else [*since_last_edit, call]
        # The output counts too, as `pytest | tail` exits 0 whatever happens.
        commands = [
            (str(call.arguments.get("command", "")), call.outcome.ok and not failing_tests(call.outcome.text))
            for call in since_last_edit
        ]
        for looks_like_tests in (TEST_RUNNER, _RUNS_CODE):
            if results := [ok for command, ok in commands if looks_like_tests.search(command)]:
                return results[-1]
        tools = [scope.toolbox.get(call.tool) for call in since_last_edit if call.outcome.ok]
        if any(tool and (not tool.takes_scope or tool.effect or tool.name == "JOB") for tool in tools):
            return True  # the tests may have run there
        ran_earlier = any(
            isinstance(e, Observation) and e.ok and e.tool == "RUN_COMMAND" for e in scope.conversation.entries
        )
        return ran_earlier and not scope.turn.changes and not scope.turn.commands
