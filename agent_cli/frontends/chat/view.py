"""Events as finished lines for the scrollback, and as the few live rows beneath them."""

from collections import deque
from collections.abc import Callable, Iterable

from rich.console import RenderableType
from rich.text import Text

from ...core.events import (
    MAIN_AGENT,
    USER_COMMAND,
    Event,
    FileDiff,
    Live,
    Notice,
    Result,
    Step,
    Tasks,
    Thought,
    ToolResult,
    ToolUse,
)
from ...core.i18n import _
from ...core.text import one_line
from ...presentation.wording import brief, call_title, summary
from ...workspace import Hunk
from .drawing import diff_rows, draw, hunk_rows, styled, verbatim
from .markdown import Markdown
from .screen import Screen

FOLDED_LINES = 4
DIFF_ROWS = 40
MOST_DIFFS = 5
_TASK_STYLES = {"x": "dim", ">": "bold", " ": ""}


class View:
    def __init__(
        self, screen: Screen, native: Callable[[], bool], command_output: Callable[[], str]
    ) -> None:
        self._screen = screen
        self._native = native
        self._command_output = command_output
        self._markdown = Markdown()
        self._answer_shown = False
        self._latest_thinking = ""
        self._written = (0, 0)
        self._call: ToolUse | None = None
        self._output: deque[str] = deque(maxlen=FOLDED_LINES)
        self._output_lines = 0
        self._unfolded = False
        self._last_result = ""
        self._reviewed: list[FileDiff] = []
        self._nested_calls: list[str] = []

    def _print(self, parts: Iterable[RenderableType]) -> None:
        parts = list(parts)
        if parts:
            self._screen.print(draw(parts, self._screen.columns))

    def show(self, changes: Iterable[FileDiff]) -> None:
        self._reviewed = list(changes)
        self._print(row for change in self._reviewed for row in diff_rows(change))

    def show_hunk(self, hunk: Hunk) -> None:
        self._print([Text(), *hunk_rows(hunk)])

    def unfold(self) -> None:
        """Ctrl-O: all of the running or the latest call's output."""
        if not (self._call and self._unfolded):
            self._unfolded = True
            whole = self._command_output() if self._output_lines else self._last_result
            if self._nested_calls:
                whole = "\n".join([*self._nested_calls, "" if self._call else self._last_result])
            self._screen.say(whole.rstrip("\n") or _("There is no output."))
            self._screen.live()

    def __call__(self, event: Event | Live) -> None:
        match event:
            case ToolUse() if event.agent != MAIN_AGENT:
                self._nested_calls.append(call_title(event))
                self._command_lines(call_title(event))
            case _ if event.agent != MAIN_AGENT and not isinstance(event, Notice):
                pass
            case Tasks():
                self._print(styled(f"  {item}", _TASK_STYLES[item[1]]) for item in event.items)
            case Live():
                self._live(event)
            case Step():
                self._answer_shown = self._end_reply()
            case Thought() if not (self._answer_shown and self._native()):
                self._print([styled(f"· {brief(event.text)}", "dim italic")])
            case Notice():
                self._print([styled(f"! {event.text}", "yellow")])
            case ToolUse():
                self._call = event
                self._reviewed = []
                self._unfolded = event.tool == USER_COMMAND
                self._output_lines = 0
                self._output.clear()
                self._nested_calls.clear()
                self._screen.live(activity=call_title(event))
            case ToolResult():
                self._tool_result(event)
            case Result():
                self._result(event)

    def _live(self, event: Live) -> None:
        screen = self._screen
        text = event.text
        if event.kind == "answer" or (event.kind == "prose" and self._native()):
            self._print(self._markdown.feed(text))
            screen.live(self._markdown.tail, activity=_("Answering"))
        elif event.kind in ("thought", "reasoning", "prose"):
            self._latest_thinking = (self._latest_thinking + text)[-400:]
            screen.live(brief(self._latest_thinking, 400), dim=True, rows=2, activity=_("Thinking"))
        elif event.kind == "action":
            lines, size = self._written
            lines += text.count("\n") + text.count("\\n")
            size += len(text)
            self._written = (lines, size)
            if lines > 2:
                screen.live(activity=_("Writing: {lines} lines", lines=lines))
            else:
                screen.live(activity=_("Writing: {count} characters", count=size))
        elif event.kind == "output":
            self._command_lines(text)
        elif event.kind == "progress":
            screen.progress(text)
        elif event.kind == "wire":
            screen.say(text, "dim")
        else:
            self._end_reply()

    def _command_lines(self, text: str) -> None:
        lines = text.removesuffix("\n").split("\n")
        self._output_lines += len(lines)
        if self._unfolded:
            self._screen.say(text.removesuffix("\n"))
        else:
            telling = [line for line in lines[-4 * FOLDED_LINES :] if line.strip(" -=_")]
            self._output.extend("    " + line[: self._screen.columns - 6] for line in telling)
            self._screen.live("\n".join(self._output), dim=True, rows=FOLDED_LINES)

    def _end_reply(self) -> bool:
        """Draws the rest of a reply, and returns whether it showed an answer."""
        markdown = self._markdown
        self._markdown = Markdown()
        self._latest_thinking = ""
        self._written = (0, 0)
        self._print(markdown.close())
        self._screen.live(activity=_("Waiting for the model"))
        return markdown.started

    def _tool_result(self, result: ToolResult) -> None:
        call = self._call
        self._call = None
        self._last_result = result.output
        tool, _space, subject = (call_title(call) if call else "").partition(" ")
        outcome = one_line(result._summary or result.output, 200)
        line = Text()
        line.append("✓ " if result.ok else "✗ ", "green" if result.ok else "red")
        line.append_text(styled(tool, "bold"))
        line.append_text(styled(f" {subject}"))
        line.append_text(styled(f"  {outcome}", "dim" if result.ok else "red"))
        is_shown_as_tasks = call and call._kind == "plan" and result.ok
        parts = [] if is_shown_as_tasks else [line]
        if self._output_lines and not self._unfolded:
            hidden = self._output_lines - len(self._output)
            if hidden > 0:
                parts.append(
                    styled("    " + _("… +{count} (Ctrl-O shows all)", count=hidden), "dim")
                )
            parts += [verbatim(row, "dim") for row in self._output]
        for change in result._diffs[:MOST_DIFFS]:
            if change not in self._reviewed:
                parts += diff_rows(
                    change,
                    max(6, DIFF_ROWS // len(result._diffs)),
                    titled=not call or "path" not in call.args,
                )
        more = len(result._diffs) - MOST_DIFFS
        if more > 0:
            parts.append(
                styled("  " + _("… and {count} more files (/diff shows all)", count=more), "dim")
            )
        self._print(parts)
        self._screen.live(activity=_("Waiting for the model"))

    def _result(self, result: Result) -> None:
        self._end_reply()
        if result.answer and not self._answer_shown:
            self._live(Live("answer", result.answer))
            self._end_reply()
        self._answer_shown = False
        parts = [Text()]
        if result.error:
            colour = "yellow" if result.status == "interrupted" else "red"
            parts.append(styled(result.error, colour))
        if result.steps:
            parts += [styled(line, "dim") for line in summary(result)]
        self._print(parts)
