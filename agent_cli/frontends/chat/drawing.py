"""Turning text and diffs into terminal output with rich. Foreign text is never read as markup."""

import io
import os
import re
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.text import Text

from ...core.events import FileDiff
from ...core.i18n import _
from ...core.text import visible
from ...workspace import Hunk, counts, hunks

_SIGNS = {"+": "green", "-": "red", " ": "dim"}
# The spaces at the end of a line. They would wrap when the window narrows.
_PADDING = re.compile(r"(?<! ) +(?=\n)")


def draw(parts: Iterable[RenderableType], width: int) -> str:
    output = io.StringIO()
    console = Console(
        file=output,
        width=width,
        height=25,
        force_terminal=True,
        legacy_windows=False,
        color_system=None if os.environ.get("NO_COLOR") else "standard",
        markup=False,
        emoji=False,
        highlight=False,
    )
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text) and bool(part.no_wrap))
    return _PADDING.sub("", output.getvalue())


def styled(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def verbatim(text: str, style: str = "") -> Text:
    """Wrapped by the terminal, so that a copy is the text as written."""
    return Text(visible(text), style, no_wrap=True, overflow="ignore")


def hunk_rows(hunk: Hunk, widest: int | None = None) -> list[Text]:
    rows = []
    for sign, number, line in hunk.rows:
        line = line.removesuffix("\n").removesuffix("\r").expandtabs(4)
        line = line[:widest] + "…" if widest and len(line) > widest else line
        rows.append(
            verbatim("")
            .append(f"{number:>5} ", "dim")
            .append(f"{sign} {visible(line)}", _SIGNS[sign])
        )
    return rows


def diff_rows(change: FileDiff, most: int | None = None, titled: bool = True) -> list[Text]:
    """A change as rows: all of it for a question, and at most `most` for a report."""
    rows: list[Text] = []
    for hunk in [] if change.note else hunks(change):
        if rows:
            rows.append(Text("    ⋮", "dim"))
        shown = hunk.rows[: most and most + 1]
        rows += hunk_rows(Hunk(hunk.ranges, shown), widest=most and 300)
        if most and len(rows) > most:
            rows[most:] = [Text("      " + _("… /diff shows the rest"), "dim")]
            break
    title = verbatim(f"  {change.path}", "bold").append(f"  {counts(change)}", "dim not bold")
    return [title, *rows] if titled else rows
