"""Markdown a line at a time, so that a finished line is drawn once. What is not understood is shown as written."""

import re
from collections import deque
from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, String, is_token_subtype
from pygments.util import ClassNotFound
from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ...core.text import visible

# The terminal's own colours suit both light and dark backgrounds.
_CODE_STYLES = {
    Comment: "dim", Keyword: "magenta", String: "green", Number: "cyan", Name.Function: "bold", Name.Class: "bold",
    Name.Builtin: "cyan", Name.Tag: "magenta", Generic.Inserted: "green", Generic.Deleted: "red",
}  # fmt: skip
_INLINE = re.compile(
    r"(?P<ticks>`{1,3})(?P<code>[^`].{0,500}?)(?P=ticks)"
    r"|(?<![A-Za-z0-9*)/])\*\*(?P<bold>[^\s*/].{0,500}?)(?<![\s/])\*\*(?![A-Za-z0-9])"
    r"|(?<![\w*)/.])\*(?P<italic>[^\W\d][^*]{0,200})(?<![\s/])\*(?![\w*.(])"
    r"|\[(?P<label>[^\[\]]{1,200})\]\((?P<url>https?://[^\s)]{1,500})\)"
)
_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([\w+#.-]*)[^`]*")
_ITEM = re.compile(r"(\s*)(?:[-*+]|(\d{1,3}[.)]))\s+(.*)")
_HEADING = re.compile(r"#{1,6}\s+(.*)")
_TABLE_RULE = re.compile(r"\|[\s:|-]+")
MAX_TABLE_ROWS, MAX_STYLED_CHARACTERS, CODE_CONTEXT_LINES = 100, 5000, 12


def inline(source: str, style: str = "") -> Text:
    text, position = Text(style=style), 0
    for match in _INLINE.finditer(source[:MAX_STYLED_CHARACTERS]):
        text.append(source[position : match.start()])
        position = match.end()
        if match["code"]:
            text.append(match["code"], "cyan")
        elif match["url"]:
            text.append(match["label"], "underline").append(f" ({match['url']})", "dim")
        else:
            text.append_text(
                inline(match["bold"] or match["italic"], "bold" if match["bold"] else "italic")
            )
    return text.append(source[position:])


@lru_cache(32)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _hanging(marker: str, body: Text) -> Table:
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(Text(marker, "dim"), body)
    return grid


class Markdown:
    def __init__(self) -> None:
        self.started = False
        self._partial: list[str] = []
        self._fence = self._language = ""
        self._code: deque[str] = deque(maxlen=CODE_CONTEXT_LINES)
        self._rows: list[str] = []
        self._blank_owed = False

    @property
    def tail(self) -> str:
        """What has arrived but cannot be drawn for good yet."""
        return "\n".join([*self._rows[-5:], "".join(self._partial[-400:])]).strip("\n")

    def feed(self, text: str) -> list[RenderableType]:
        drawn: list[RenderableType] = []
        *finished, rest = text.split("\n")
        for end in finished:
            line, self._partial = "".join([*self._partial, end]), []
            drawn += self._line(line)
        self._partial.append(rest)
        return drawn

    def close(self) -> list[RenderableType]:
        return [*self.feed("\n" if any(self._partial) else ""), *self._table()]

    def _line(self, line: str) -> list[RenderableType]:
        line = visible(line.removesuffix("\r")).expandtabs(4)
        fence = _FENCE.fullmatch(line)
        if self._fence:
            if not (fence and fence[1].startswith(self._fence) and not fence[2]):
                return [self._code_line(line)]
            self._fence = ""
            return [Text(line, "dim")]
        if (
            line.startswith("|")
            and len(self._rows) < MAX_TABLE_ROWS
            and self.started
            and not self._blank_owed
        ):
            self._rows.append(line)
            return []
        drawn = self._table()
        if not line.strip():
            self._blank_owed = self.started
            return drawn
        if self._blank_owed or not self.started:  # an answer, too, starts with a blank line
            drawn.append(Text())
        self._blank_owed, self.started = False, True
        if line.startswith("|"):
            self._rows.append(line)
            return drawn
        if fence:
            self._fence, self._language = fence[1], fence[2]
            self._code.clear()
        return [*drawn, Text(line, "dim") if fence else self._prose_line(line)]

    def _prose_line(self, line: str) -> RenderableType:
        if heading := _HEADING.fullmatch(line):
            return inline(heading[1], "bold underline" if line[1] != "#" else "bold")
        if (item := _ITEM.fullmatch(line)) and len(item[1]) < 16:
            return _hanging(f"{item[1]}{item[2] or '•'} ", inline(item[3]))
        return _hanging("│ ", inline(line[2:])) if line.startswith("> ") else inline(line)

    def _code_line(self, line: str) -> Text:
        """Colours a line of code. A few earlier lines are read again, for strings and comments that span lines."""
        text = Text(
            no_wrap=True, overflow="ignore"
        )  # the terminal wraps it, so a copy is the line as written
        if len(line) > 500 or (lexer := _lexer(self._language)) is None:
            return text.append(line)
        if not re.search(r'"""|\'\'\'|/\*|`', "".join(self._code)):
            self._code.clear()
        self._code.append(line)
        for kind, value in lexer.get_tokens("\n".join(self._code) + "\n"):
            text.append(
                value,
                next(
                    (
                        style
                        for family, style in _CODE_STYLES.items()
                        if is_token_subtype(kind, family)
                    ),
                    "",
                ),
            )
        last = text.split("\n", allow_blank=True)[len(self._code) - 1]
        last.no_wrap, last.overflow = True, "ignore"
        return last if last.plain == line else Text(line, no_wrap=True, overflow="ignore")

    def _table(self) -> list[RenderableType]:
        lines, self._rows = self._rows, []
        if len(lines) < 2 or not _TABLE_RULE.fullmatch(lines[1]):
            return list(map(inline, lines))
        head, _rule, *rows = (
            [
                inline(c.strip().replace("\\|", "|"))
                for c in re.split(r"(?<!\\)\|", line.strip().strip("|"))
            ]
            for line in lines
        )
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for title in head:
            table.add_column(title, overflow="fold")
        for row in rows:
            table.add_row(*row)
        return [table]
