"""Telling a model's closing words from a remark that it makes on the way."""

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


def sentences(text: str) -> list[str]:
    """The sentences of a text, without its code blocks."""
    return [part.strip() for part in _SENTENCE_END.split(_CODE.sub("\n", text)) if part.strip()]


def announces_more(prose: str) -> bool:
    """Whether the text ends by saying what its writer is about to do. An offer to the user does not count."""
    if prose.rstrip().endswith((":", "：", "...", "…")):
        return True
    return any(_INTENT.search(part) and not _OFFER.search(part) for part in sentences(prose[-2000:])[-2:])
