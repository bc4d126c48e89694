"""Memory as the model and a turn use it."""

import time

from ..budget import Budget
from ..errors import AgentError, ToolError
from ..events import Live, Notice, Question, Sink
from ..i18n import _
from ..memory.search import Recall
from ..memory.store import MAX_CHARACTERS, Memory
from ..permissions import Effect, Permissions
from ..text import one_line, take
from .base import Outcome


class Remembering:
    def __init__(self, permissions: Permissions, budget: Budget, emit: Sink) -> None:
        settings = permissions.settings
        self.store = Memory(settings.folders, settings.workspace)
        self.search = Recall(
            self.store, settings, lambda text: emit(Notice(text)), lambda text: emit(Live("progress", text))
        )
        self.lesson = ""  # from the latest turn, if it reflected and then succeeded
        self._permissions, self._budget, self._emit = permissions, budget, emit

    async def remember(self, text: str, everywhere: bool = False) -> Outcome:
        """Keep a fact for later conversations."""
        if not 0 < len(text.strip()) <= MAX_CHARACTERS:
            raise ToolError("A memory has 1 to {count} characters.", count=MAX_CHARACTERS)
        await self._permissions.permit(Effect("user_memory" if everywhere else "memory", text))
        try:
            is_new = self._save(text, everywhere)
        except AgentError as error:
            raise ToolError(error.english) from None
        return Outcome("Remembered." if is_new else "That was already remembered.", summary=_("saved"))

    def _save(self, text: str, everywhere: bool) -> bool:
        is_new = self.store.add_fact(text, everywhere)
        self._emit(
            Notice(_("Remembered everywhere: {text}", text=text) if everywhere else _("Remembered: {text}", text=text))
        )
        return is_new

    async def recall(self, query: str) -> Outcome:
        """Search kept facts and earlier tasks."""
        try:
            found = await self.search.find(query, with_tasks=True, strict=False)
        except AgentError as error:
            raise ToolError(error.english) from None
        lines = (f"[{time.strftime('%Y-%m-%d', time.localtime(item.time))}] {item.text}" for item in found)
        shown = take(lines, self._budget.output)[0]
        return Outcome(
            "\n".join(shown) or "Nothing is remembered about that.", summary=_("found: {count}", count=len(shown))
        )

    async def relevant(self, request: str) -> str:
        """The few facts that fit a request. Memory that fails never stops the request."""
        try:
            found = await self.search.find(request[:2000], with_tasks=False, strict=True)
        except AgentError as error:
            self._emit(Notice(str(error)))
            return ""
        shown = take((f"- {item.text}" for item in found[:4]), self._budget.memories)[0]
        return "\n".join(["[Remembered from earlier conversations:", *shown]) + "]" if shown else ""

    def record_task(self, request: str, answer: str, files: list[str]) -> None:
        changed = f"\nFiles changed: {one_line(', '.join(files), 400)}" if files else ""
        self.store.add_task(f"Request: {one_line(request, 400)}\nAnswer: {one_line(answer, 600)}{changed}")

    async def offer_lesson(self) -> None:
        lesson, self.lesson, approver = self.lesson, "", self._permissions.approver
        if lesson and approver and self._permissions.settings.mode != "plan":
            question = Question("lesson", lesson, _("The task succeeded after this reflection."))
            if (await approver(question)).allow:
                self._save(lesson, everywhere=False)
