"""Telling whether a model's words close the turn, announce more work, or introduce an example."""

import re

_CODE = re.compile(r"(?s)```.*?(?:```|\Z)")  # a fenced block, even one that is never closed
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
# "I will", "let me", "Next, run"
_INTENT = re.compile(
    r"\b(?:i(?:['’]ll| will| shall| need to| must| should| have to| want to"
    r"|(?:['’]m| am) (?:now )?(?:going|about) to)"
    r"|(?:now|next|then),? we(?:['’]ll| will| need to| can)"
    r"|let(?:['’]s| us| me(?! know))|time to|the next step is)\b"
    r"|^(?:now|next),? (?:to |for |on to |\w+ing\b|run|add|update|fix|check)"
    r"|^(?:running|checking|moving on|proceeding)\b"
    r"|接下来|下一步|让我(?!知道)|[我再]来|我们?(?:现在|还|先|再|这就)*(?:将|要|会|需要|去|继续)|我[先再]|现在(?:开始|运行|修改|检查)",
    re.IGNORECASE,
)
# "if you like", or any question
_OFFER = re.compile(
    r"\b(?:if|once|when) you\b|\bsay the word\b|[?？]$|如果|如需|如有|若|你可以|您可以",
    re.IGNORECASE,
)
# "For example", "you would write", "the log says"
_CITATION = re.compile(
    r"\b(?:example|for instance|e\.g|usage|would|(?:syntax|format|form) is"
    r"|says|said|reads|contains)\b|\blooks like\b"
    r"|例如|比如|示例|举例|格式|写着|写道|内容是",
    re.IGNORECASE,
)
# "not", "don't", "avoid"
_NEGATION = re.compile(
    r"\b(?:not|never|cannot|avoid)\b|n['’]t\b|[不没未勿]|(?<![分特类区识级个])别", re.IGNORECASE
)
# A sentence that forbids needs no colon: "Never run this.", "I will not run it."
_PROHIBITION = re.compile(
    r"^\W*(?:please |(?:i|we|you) )?"
    r"(?:never|(?:do|will|must|should) not|(?:do|wo|must|should)n['’]t)\b"
    r"|不要|请勿|切勿|我不会",
    re.IGNORECASE,
)
# What comes before "so" is the reason for a call, and does not describe it.
_START_OF_LEAD_IN = re.compile(r"(?<!e\.g)[.!?]\s|[。！？]|, so\b|所以|因此")
# A fence with its language, or a tag such as `<|im_end|>`.
_MARKUP = re.compile(r"(?:`{3,}|~{3,})\w*|<[^<>\s]+>")


def sentences(text: str) -> list[str]:
    """The sentences of a text, without its code blocks."""
    return [part.strip() for part in _SENTENCE_END.split(_CODE.sub("\n", text)) if part.strip()]


def announces_more(prose: str) -> bool:
    """Whether the text ends by saying what its writer is about to do.

    An offer to the user does not count.
    """
    if prose.rstrip().endswith((":", "：", "...", "…")):
        return True
    last_sentences = sentences(prose[-2000:])[-2:]
    return any(_INTENT.search(part) and not _OFFER.search(part) for part in last_sentences)


def disowns_what_follows(words: str) -> bool:
    """Whether the text's last sentence cites, denies or forbids what comes next.

    One that goes on to "I will" does not.
    """
    lead_in = _START_OF_LEAD_IN.split(words.rstrip(" \t\r.!。！"))[-1].strip("*# \t\r")
    points_ahead = lead_in.endswith((":", "："))
    if not points_ahead:
        return bool(_PROHIBITION.search(lead_in))
    after_negations = _NEGATION.split(lead_in)[-1]
    if _INTENT.search(after_negations):
        return False
    return after_negations != lead_in or bool(_CITATION.search(lead_in))


def has_words(text: str) -> bool:
    """False for what only ends a call: a fence, punctuation, or a token such as `<|im_end|>`."""
    return any(character.isalpha() for character in _MARKUP.sub("", text))
