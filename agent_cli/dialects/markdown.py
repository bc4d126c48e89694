"""The text of a reply outside its calls, and whether the place that it has reached is Markdown code."""

import re

_FENCE = re.compile(r"[ \t]*(?:[-*>] |\d{1,3}\. )?(`{3,}|~{3,})([^`]*)")
_BACKTICKS = re.compile(r"`+")
_KEPT = 100  # characters at each end of the current line


class Prose:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.has_words = False  # outside code fences
        self.head = self.tail = ""  # of the current line
        self.in_span = False
        self._fence = ""
        self._quotes_a_call = self._indents_a_call = self._lost_a_call = False

    @property
    def text(self) -> str:
        return "".join(self.parts).strip()

    @property
    def in_fence(self) -> bool:
        return bool(self._fence or _FENCE.fullmatch(self.head))

    @property
    def in_block(self) -> bool:
        """Whether the line is set off as a quotation, or as code by its indentation."""
        return self.has_words and bool(re.match(r" {4}|\t| {0,3}>", self.head))

    @property
    def in_sentence(self) -> bool:
        return bool(self.head.strip())

    @property
    def introduced(self) -> bool:
        """Whether there are words before this place, and not just an opening fence."""
        return self.has_words or (self.in_sentence and not self.in_fence)

    @property
    def lost_a_call(self) -> bool:
        """Whether a call was taken for quoted, and the quote then never ended."""
        self._end_line()
        return self._lost_a_call or self._quotes_a_call or self._indents_a_call

    def note_quoted_call(self) -> None:
        self._quotes_a_call |= self.in_span or self.in_fence
        self._indents_a_call |= not self.in_fence and self.head.startswith(("    ", "\t"))

    def add(self, text: str) -> None:
        self.parts.append(text)
        for number, line in enumerate(text.split("\n")):
            if number:
                self._end_line()
            runs = len(_BACKTICKS.findall(line)) - (line.startswith("`") and self.tail.endswith("`"))
            if not self._fence:
                self._quotes_a_call &= not (runs and self.in_span)
                self.in_span ^= runs % 2 == 1
            self.head, self.tail = (self.head + line[:_KEPT])[:_KEPT], (self.tail + line[-_KEPT:])[-_KEPT:]

    def _end_line(self) -> None:
        fence = _FENCE.fullmatch(self.head)
        self._indents_a_call &= not self.head[:1].strip()
        if self._fence:
            if fence and fence[1].startswith(self._fence) and not fence[2].strip():
                self._fence, self._quotes_a_call = "", False
        elif fence:
            self._fence = fence[1]
        else:
            self.has_words |= self.in_sentence
            self._lost_a_call |= self._quotes_a_call
        self.head, self.tail, self.in_span = "", "", False


def outside_code(text: str) -> str:
    """A text without its fenced blocks and code spans, each of which leaves a mark."""
    prose, lines = Prose(), []
    for line in text.split("\n"):
        prose.add(line)
        lines.append("…" if prose.in_fence else re.sub(r"`[^`]+`", "…", _BACKTICKS.sub("`", line)))
        prose.add("\n")
    return "\n".join(lines)
