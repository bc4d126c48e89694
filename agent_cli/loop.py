"""One turn: ask, act, record, until there is an answer."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from .context.asking import Asker
from .errors import AgentError
from .events import Live, Notice, Sink, Status, Step, Thought, ToolResult, ToolUse
from .i18n import _
from .messages import Assistant, Call, Note, Observation, User
from .progress import REFLECT, Progress
from .protocol.scanner import Parsed
from .text import one_line
from .tools.base import Outcome

MAX_CHECK_FAILURES = 3


@dataclass
class Turn:
    asker: Asker
    run_tool: Callable[[Call], Awaitable[Outcome]]
    check: Callable[[], Awaitable[Outcome]] | None
    steering: deque[User]
    emit: Sink
    max_steps: int

    steps: int = 0
    answer: str = ""
    check_passed: bool | None = None
    reflections: list[str] = field(default_factory=list)
    _progress: Progress = field(default_factory=Progress)
    _check_failures: int = 0
    _prose_before: bool = False
    _reflecting: bool = False

    async def run(self) -> Status:
        conversation = self.asker.conversation
        while self.steps < self.max_steps and not self._progress.stuck:
            while self.steering:
                conversation.add(self.steering.popleft())
            used = self.asker.usage
            entry, parsed = await self.asker.ask()
            self.steps += 1
            self._accept_prose(entry, parsed)
            conversation.add(entry)
            self.emit(Step(self._well_formed(parsed), self.asker.usage - used))
            self._report_thoughts(entry, parsed)
            if entry.calls:
                await self._act(entry.calls)
            elif not entry.answer:
                self._correct(parsed)
            elif not self.steering and (status := await self._finish(entry.answer)):
                return status
        return "stuck"

    @property
    def at_step_limit(self) -> bool:
        return self.steps >= self.max_steps and not self._progress.stuck

    def _accept_prose(self, entry: Assistant, parsed: Parsed) -> None:
        """Bare prose is the answer under `native`, and otherwise when it comes twice in a row."""
        only_prose = bool(parsed.prose) and not (parsed.calls or parsed.answer or parsed.problem)
        if only_prose and (self._prose_before or self.asker.format.native or parsed.answer is not None):
            entry.answer = parsed.prose
        self._prose_before = only_prose and not entry.answer

    def _well_formed(self, parsed: Parsed) -> bool:
        if parsed.calls:
            return all(map(self.asker.toolbox.fits, parsed.calls))
        return bool(parsed.answer) or (self.asker.format.native and bool(parsed.prose) and not parsed.problem)

    def _report_thoughts(self, entry: Assistant, parsed: Parsed) -> None:
        remarks = [parsed.prose] if parsed.prose != entry.answer and parsed.prose.strip("`\n jsonxml") else []
        for text in filter(None, [*parsed.thoughts, *remarks]):
            if self._reflecting:
                self._reflecting = False
                self.reflections.append(one_line(text, 500))
                self.asker.conversation.keep("reflections", self.reflections[-1:])
                self.emit(Notice(_("Reflection: {text}", text=self.reflections[-1])))
            else:
                self.emit(Thought(text))
        self._reflecting = False

    def _correct(self, parsed: Parsed) -> None:
        if parsed.problem:
            self.emit(Live("restart"))
            self.emit(
                Notice(_("The reply could not be used, and the model is told why: {reason}", reason=parsed.problem))
            )
        problem = parsed.problem or ("Go on." if parsed.thoughts else "Your reply held no action and no final answer.")
        self._progress.note("reply", problem + "".join(parsed.thoughts), ok=False)
        self.asker.conversation.add(Note(f"<observation>{problem} {self.asker.format.reminder}</observation>"))

    async def _act(self, calls: list[Call]) -> None:
        toolbox = self.asker.toolbox
        for index, call in enumerate(calls):
            name, arguments = toolbox.describe(call)
            self.emit(ToolUse(call.id, name, arguments))
            try:
                outcome = await self.run_tool(call)
            except (asyncio.CancelledError, AgentError) as error:
                reason = error.english if isinstance(error, AgentError) else "The user interrupted this call."
                partial = "".join(getattr(error, "__notes__", []))
                self._record(call, Outcome(f"{partial}Error: {reason}", False, _("stopped")))
                self._skip(calls[index + 1 :])
                raise
            self._progress.note(f"{name}{arguments}", outcome.text, outcome.ok)
            if not outcome.ok:
                attempt = f"{name} {one_line(str(arguments), 100)}: {one_line(outcome.text[-160:], 160)}"
                self.asker.conversation.keep("failed", [attempt])
                if skipped := [toolbox.describe(later)[0] for later in calls[index + 1 :]]:
                    outcome.text += f"\n[Skipped because of this: {', '.join(skipped)}.]"
            if self._progress.needs_reflection:
                self._reflecting = True
                outcome.text += REFLECT if not outcome.ok else "\n[You have had this same result before.]" + REFLECT
            self._record(call, outcome)
            if not outcome.ok:
                self._skip(calls[index + 1 :])
                return

    def _record(self, call: Call, outcome: Outcome) -> None:
        self.emit(ToolResult(call.id, outcome.ok, outcome.text, outcome.summary, tuple(outcome.diffs)))
        self.asker.conversation.add(Observation(call.id, call.name, outcome.ok, outcome.text, outcome.images))

    def _skip(self, calls: list[Call]) -> None:
        for call in calls:
            self.asker.conversation.add(Observation(call.id, call.name, False, f"{call.name} was skipped."))

    async def _finish(self, answer: str) -> Status | None:
        """None where the check fails and the model gets another try."""
        self.answer = answer
        if self.check is None:
            return "done"
        outcome = await self.check()
        self.check_passed = outcome.ok
        if outcome.ok:
            return "done"
        self._check_failures += 1
        self._reflecting = True
        report = f"Your answer is not accepted yet, because the check fails:\n{outcome.text}{REFLECT}"
        self.asker.conversation.add(Note(f"<observation>{report}</observation>"))
        return "check_failed" if self._check_failures >= MAX_CHECK_FAILURES else None
