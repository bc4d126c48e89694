"""The text of a reply outside its calls, and whether its latest place is Markdown code."""

import re

# A line that opens or closes a fence, also in a list, as its marks and its language: `- ~~~python`.
_FENCE = re.compile(r"[ \t]*(?:[-*+>] |\d{1,3}[.)] )?(`{3,}|~{3,})([^`]*)")
# A run of backticks, or of anything else.
_RUNS = re.compile(r"`+|[^`]+")
# A code span, which has as many backticks at its end as at its start.
_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)")
# The start of a quoted line or of a table's row: `> `, `| `.
_QUOTE_OR_ROW = re.compile(r" {0,3}(?:>|\| )")
# The start of a line that is indented as code, or quoted with `>`.
_INDENT_OR_QUOTE = re.compile(r" {4}|\t| {0,3}>")
# A text that ends where a quotation begins: `he wrote "`, `<code>`.
_OPENED_QUOTATION = re.compile(
    r"""(?:(?<![^\s(:])["']|[“‘「『]|<!--\s*|<(?:pre|code|blockquote)>\s*)\Z"""
)
_WORDS = re.compile(r"\w")
_COMMENT = re.compile(r"\s*(?:#|//|<!--|<\?xml)")
_KEPT = 100  # characters at each end of the current line


class Prose:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.has_words = False  # outside code fences
        self.head = ""  # the first characters of the current line
        self.tail = ""  # its last characters
        self._recent = ""  # the last characters, also of earlier lines
        self._span = 0  # how many backticks opened the code span
        self._run = 0  # how many backticks have just been read
        self._fence = ""
        self._fence_has_words = False
        self._last_words = ""  # the end of the latest line outside a fence
        self._quotes_a_call = False
        self._indents_a_call = False
        self._lost_a_call = False

    @property
    def text(self) -> str:
        return "".join(self.parts).strip()

    @property
    def in_span(self) -> bool:
        """A span ends at as many backticks as began it."""
        return self._run != self._span

    @property
    def in_quotation(self) -> bool:
        """Whether a quotation has just been opened, or the line is a table's row or follows `>`."""
        is_set_off = self.has_words and not self.in_fence and _QUOTE_OR_ROW.match(self.head)
        return bool(is_set_off or _OPENED_QUOTATION.search(self._recent))

    @property
    def in_fence(self) -> bool:
        return bool(self._fence or _FENCE.fullmatch(self.head))

    @property
    def in_listing(self) -> bool:
        """Whether this is an introduced fence with other text before this place.

        A log or a program is shown like that.
        """
        is_introduced_fence = bool(self._fence) and self.has_words
        return is_introduced_fence and (self._fence_has_words or bool(_WORDS.search(self.head)))

    @property
    def introduction(self) -> str:
        """The words that lead up to this place, or to its fence."""
        return self.tail if self.in_sentence and not self.in_fence else self._last_words

    @property
    def in_block(self) -> bool:
        """Whether the line is set off as a quotation, or as code by its indentation."""
        return self.has_words and bool(_INDENT_OR_QUOTE.match(self.head))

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
        self._recent = (self._recent + text[-_KEPT:])[-_KEPT:]
        for number, line in enumerate(text.split("\n")):
            if number:
                self._end_line()
            runs = [] if self._fence else _RUNS.findall(line)
            for run in runs:
                if run[0] == "`":
                    self._run += len(run)
                else:
                    self._end_run()
            self.head = (self.head + line[:_KEPT])[:_KEPT]
            self.tail = (self.tail + line[-_KEPT:])[-_KEPT:]

    def _end_run(self) -> None:
        if self._span and self._run == self._span:
            self._span = 0
            self._quotes_a_call = False
        else:
            self._span = self._span or self._run
        self._run = 0

    def _end_line(self) -> None:
        self._end_run()
        fence = _FENCE.fullmatch(self.head)
        self._indents_a_call &= not self.head[:1].strip()
        if self._fence:
            if _WORDS.search(self.head) and not _COMMENT.match(self.head):
                self._fence_has_words = True
            closes_fence = fence and fence[1].startswith(self._fence) and not fence[2].strip()
            if closes_fence:
                self._fence = ""
                self._quotes_a_call = False
        elif fence:
            self._fence = fence[1]
            self._fence_has_words = False
        else:
            self._last_words = self.tail if self.in_sentence else self._last_words
            self.has_words |= self.in_sentence
            self._lost_a_call |= self._quotes_a_call
        self.head = ""
        self.tail = ""
        self._span = 0


def outside_code(text: str) -> str:
    """A text without its fenced blocks and code spans, each of which leaves a mark."""
    prose = Prose()
    lines = []
    for line in text.split("\n"):
        prose.add(line)
        lines.append("…" if prose.in_fence else _SPAN.sub("…", line))
        prose.add("\n")
    return "\n".join(lines)
