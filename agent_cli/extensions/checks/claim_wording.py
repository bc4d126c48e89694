"""Finding the sentences that claim a change or a passing test, in English and in Chinese."""

import re

_DID = (
    "(?:fixed|changed|updated|edited|modified|created|added|removed|deleted|renamed|replaced"
    "|implemented|refactored|corrected|rewrote|rewritten|patched|wrote|written)"
)
_DID_ZH = "(?:修复|修正|修改|修好|改好|更新|创建|新建|添加|新增|删除|重命名|替换|重构|写入)"
# "I have now fixed", "the bug in app.py has been fixed", "已修复".
_CHANGE = re.compile(
    rf"\b(?:I|we)(?:['’]ve| have)?(?: (?:now|also|just|successfully|found and))* {_DID}\b"
    rf"|\b(?:bug|issue|problem|error|typo|file|function|code|fix|change|\w+\.\w+`?)s?(?: in \S+)?"
    r" (?:(?:has|have) (?:now )?been|(?:is|are) now|is(?= fixed)|was(?= fixed))"
    rf" (?:successfully )?{_DID}\b"
    rf"|(?<![、“「])已经?(?:成功)?(?:[将把为在].{{1,40}}?)?{_DID_ZH}(?![的、”」])|我{_DID_ZH}了",
    re.IGNORECASE,
)
# "Done. Fixed the typo", "修复了".
_OPENS_WITH_A_CHANGE = re.compile(
    rf"^\W*(?:done\W+)?(?:successfully )?{_DID}(?= \S)|^{_DID_ZH}了", re.IGNORECASE
)
# "updated the file `src/app.py`", with the file's name as its group.
_CHANGED_FILE = re.compile(
    r"\b(?:changed|updated|edited|modified|created|deleted|rewrote) (?:the )?(?:file )?"
    r"`?([\w./-]+\.[a-z]\w{0,4})\b",
    re.IGNORECASE,
)
# "the tests now pass", "测试全部通过", but not "the tests pass a list".
_TESTS_PASS = re.compile(
    r"\btests?(?: suite)?(?: (?:now|all|still|are|is|have|has))*"
    r" (?:pass(?:e[sd]|ing)?|green)\b(?! (?:a|an|the|in) )"
    r"|测试(?:用例)?(?:现在|全部|都|均|已经?|也)*通过|通过了(?:所有|全部)?测试",
    re.IGNORECASE,
)
# A comma, a dash or a word such as "but".
_CLAUSE_END = re.compile(r"[,;:，；：—]| - |\b(?:and|but|so|because)\b", re.IGNORECASE)
# The "once" of "once the tests pass".
_CONDITION = re.compile(
    r"\b(?:if|whether|when(?:ever)?(?! I\b)|until|once|unless)\b|如果|是否|若|一旦|只有",
    re.IGNORECASE,
)
# The "make sure" of "make sure the tests pass".
_HEDGE_BEFORE = re.compile(
    r"\b(?:not|no|nothing|none|never|should|would|could|ensure|to make|make sure|verify"
    r"|to confirm|already)\b"
    r"|n['’]t\b|没有|未|无法|应该|确保|以便",
    re.IGNORECASE,
)
# The "nothing" of "I changed nothing".
_HEDGE_AFTER = re.compile(
    r"^ ?(?:nothing|no|none)\b|\b(?:upstream|already)\b|^[后时的]", re.IGNORECASE
)
# A request such as "Explain this diff" or "Write a commit message".
_ASKS_FOR_WORDS = re.compile(
    r"^\W*(?:what|which|why|how|when|where|explain|describe|summar)"
    r"|\b(?:commit message|release notes|pr description)"
    r"|解释|什么|总结|介绍|提交(?:信息|说明)",
    re.IGNORECASE,
)
# "I", "we" or "我".
_FIRST_PERSON = re.compile(r"\b(?:I|[Ww]e)\b|我")


def claims_a_change(sentence: str, is_first: bool, request: str) -> bool:
    """Whether the sentence says that the model changed something.

    Where only words were asked for, "the file has been deleted" is about something else, unless
    the sentence says "I".
    """
    if _ASKS_FOR_WORDS.search(request[:4000]) and not _FIRST_PERSON.search(sentence):
        return False
    return _asserts(_CHANGE, sentence) or (is_first and _asserts(_OPENS_WITH_A_CHANGE, sentence))


def claims_passing_tests(sentence: str) -> bool:
    return _asserts(_TESTS_PASS, sentence)


def files_said_to_be_changed(sentence: str) -> list[str]:
    return [name.removeprefix("./") for name in _CHANGED_FILE.findall(sentence)]


def _asserts(claim: re.Pattern[str], sentence: str) -> bool:
    """A hedge counts in the claim's own clause; a condition also in a clause before it."""
    is_quotation = sentence.startswith(">")
    is_question = "?" in sentence or "？" in sentence
    if is_quotation or is_question:
        return False
    for match in claim.finditer(sentence):
        before = sentence[: match.end()]
        after = _CLAUSE_END.split(sentence[match.end() :])[0]
        own_clause = _CLAUSE_END.split(before)[-1]
        is_hedged = _HEDGE_BEFORE.search(own_clause) or _HEDGE_AFTER.search(after)
        is_conditional = _CONDITION.search(before) or (
            claim is _TESTS_PASS and _CONDITION.search(after)
        )
        if not (is_hedged or is_conditional):
            return True
    return False
