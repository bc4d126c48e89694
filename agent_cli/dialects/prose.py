"""What a model's own words are for: they close the turn, announce more work, or introduce an example."""

import re

_CODE = re.compile(r"(?s)```.*?(?:```|\Z)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_INTENT = re.compile(
    r"\b(?:i(?:['’]ll| will| shall| need to| must| should| have to| want to"
    r"|(?:['’]m| am) (?:now )?(?:going|about) to)"
    r"|(?:now|next|then),? we(?:['’]ll| will| need to| can)|let(?:['’]s| us| me(?! know))|time to|the next step is)\b"
    r"|^(?:now|next),? (?:to |for |on to |\w+ing\b|run|add|update|fix|check)"
    r"|^(?:running|checking|moving on|proceeding)\b"
    r"|接下来|下一步|让我(?!知道)|[我再]来|我们?(?:现在|还|先|再|这就)*(?:将|要|会|需要|去|继续)|我[先再]|现在(?:开始|运行|修改|检查)",
    re.IGNORECASE,
)
_OFFER = re.compile(r"\b(?:if|once|when) you\b|\bsay the word\b|[?？]$|如果|如需|如有|若|你可以|您可以", re.IGNORECASE)
_EXAMPLE = (
    r"(?i)\b(?:for (?:example|instance)|an example|e\.g\b|(?:you|one|it) (?:would|could|might)|would (?:be|look)"
    r"|looks? like|(?:syntax|format|form) is|(?:I|we) (?:(?:did|will|do) not|\w+n['’]t|never) (?:run|execute))"
    r"|^(?:example|usage)\b|\b(?:says|said|shows|showed|reads|contains|prints|printed|logged)(?: this)?:"
    r"|例如|比如|示例|举例|格式(?:是|为|如下)|(?:写着|写道|显示|记录了?|内容是)[：:]|我[没未不]有?会?(?:执行|运行)"
)
_PURPOSE = r"(?i)^\w+ing\b|\bto (?:see|check|find|confirm)\b|看看|查看"


def sentences(text: str) -> list[str]:
    """The sentences of a text, without its code blocks."""
    return [part.strip() for part in _SENTENCE_END.split(_CODE.sub("\n", text)) if part.strip()]


def announces_more(prose: str) -> bool:
    """Whether the text ends by saying what its writer is about to do. An offer to the user does not count."""
    if prose.rstrip().endswith((":", "：", "...", "…")):
        return True
    return any(_INTENT.search(part) and not _OFFER.search(part) for part in sentences(prose[-2000:])[-2:])


def introduces_an_example(words: str) -> bool:
    """Whether the text ends in a colon, after a sentence that cites or illustrates and does not say "I will"."""
    if not words.rstrip("* \t\r").endswith((":", "：")):
        return False
    last = re.split(r"(?<!e\.g)[.!?]\s|[。！？]", words)[-1].strip("*# \t\r")
    return bool(re.search(_EXAMPLE, last)) and not (_INTENT.search(last) or re.search(_PURPOSE, last))
