"""Getting the model's next reply: build the request, keep it inside the window, read what comes back."""

import json
import os
from dataclasses import dataclass, field

from .. import literals
from ..budget import Budget
from ..config.settings import Settings
from ..cursor import Malformed
from ..errors import ModelError, Overflow
from ..events import Live, Notice, Sink, Usage
from ..i18n import _
from ..messages import Assistant, Call, Entry, Note, User
from ..model.client import Model, Request
from ..model.reply import NativeCall, Reply
from ..protocol.examples import examples
from ..protocol.formats import Format, prompt
from ..protocol.grammar import grammar
from ..protocol.scanner import ACTION_IN_REASONING, Parsed, Scanner
from ..text import clip, tokens
from ..tools.toolbox import Toolbox
from ..workspace.gate import Workspace
from .compaction import compact, cost
from .conversation import Conversation
from .glances import unread_files
from .render import to_messages

_CUT = (
    "Your reply was cut off at the output limit, so nothing was run. Send less at a time: write a long file in parts."
)
_MENTIONS_A_CALL = ("<action>", "<tool_call>", "<function=")


@dataclass
class Asker:
    model: Model
    settings: Settings
    conversation: Conversation
    toolbox: Toolbox
    workspace: Workspace
    budget: Budget
    emit: Sink
    system: str = ""
    usage: Usage = field(default_factory=Usage)  # of the whole session, summaries included
    _warned_of_truncation: bool = False
    _grammar_hides_replies: bool = False
    _counts: tuple[int, int] = (0, 0)  # the endpoint's and ours, for the latest request

    @property
    def format(self) -> Format:
        return Format(self.settings.protocol)

    def _wanted(self, setting: bool | None) -> bool:
        return self.model.endpoint.small if setting is None else setting

    @property
    def shows_examples(self) -> bool:
        return self._wanted(self.settings.examples)

    def _examples(self) -> list[Entry]:
        return examples(self.budget.window) if self.shows_examples else []

    def _grammar(self) -> str:
        if self._grammar_hides_replies or not self._wanted(self.settings.grammar):
            return ""
        unread, request = unread_files(self.workspace, self.conversation.entries), self.conversation.requests[-1].text
        return grammar(self.format.name, self.toolbox.all, unread, request)

    def _preamble(self) -> list[Entry]:
        opening = [Note(self.conversation.opening)] if self.conversation.opening else []
        return [*self._examples(), *opening]

    def fixed_cost(self) -> int:
        schemas = self.format.schemas(self.toolbox.listed)
        return tokens(self.system) + cost(self._preamble()) + (tokens(json.dumps(schemas)) if schemas else 0)

    @property
    def room(self) -> int:
        return self.budget.request - self.fixed_cost()

    async def learn_window(self, again: bool = False) -> None:
        await self.model.learn(again)
        self.budget.known_window = self.budget.known_window or self.model.facts.window

    def refuse_if_too_long(self, request: User) -> None:
        if self.budget.known_window and tokens(request.text) > self.room:
            raise Overflow(
                "The request takes about {size} tokens, and the context window has room for {room}. "
                "Put long text in a file, or give the model a larger window.",
                size=tokens(request.text),
                room=max(0, self.room),
            )

    async def ask(self) -> tuple[Assistant, Parsed]:
        if self._wanted(self.settings.grammar):
            await self.learn_window()
        if cost(self.conversation.entries) > self.room:
            await self.compact()
        overflows = 0
        while True:
            try:
                return await self._request()
            except Overflow as overflow:
                before, overflows = cost(self.conversation.entries), overflows + 1
                self._believe(overflow, before + self.fixed_cost())
                await self.compact(with_model=False)  # a summary request could overflow too
                if overflows > 2 or cost(self.conversation.entries) >= before:
                    raise

    async def _request(self) -> tuple[Assistant, Parsed]:
        model, tools = self.model, self.toolbox.listed
        estimate = self.fixed_cost() + cost(self.conversation.entries)
        entries = [*self._preamble(), *self.conversation.entries]
        request = Request(
            to_messages(self.system, entries, self.format, model.identity, model.endpoint.provider.name),
            self.format.schemas(tools),
            self._grammar(),
            self.conversation.log.id,
            fixed_messages=1 + len(self._examples()),
        )

        def listen() -> Scanner:
            return Scanner(self.toolbox, lambda kind, text: self.emit(Live(kind, text)), self.format.native)

        reply, scanner = await model.complete(request, listen)
        parsed = scanner.finish()
        entry = self._entry(reply, parsed)
        # Where the template opens <think>, a grammar keeps the model from ever closing it.
        self._grammar_hides_replies |= bool(request.grammar and not parsed.text and any(reply.echo.values()))
        if parsed.calls and not self.budget.known_window:
            await self.learn_window()  # after the first reply: it costs the start nothing, and the model is loaded
        await self._account(reply, estimate, cost([entry]))
        return entry, parsed

    def _entry(self, reply: Reply, parsed: Parsed) -> Assistant:
        entry = Assistant(parsed.text, echo=reply.echo if self.format.native else {}, sender=self.model.identity)
        if reply.finish == "length":
            entry.text = clip(parsed.text, 200)
            parsed.calls, parsed.answer, parsed.problem = [], None, _CUT
        elif reply.calls and not parsed.calls:
            entry.native = True
            entry.text = parsed.text if parsed.answer is None else parsed.prose
            parsed.calls, parsed.answer, parsed.problem = list(map(_native_call, reply.calls)), None, ""
        elif reply.calls:  # both kinds at once: history must hold each call in one form only
            written = [self.toolbox.describe(call) for call in parsed.calls]
            extra = [call for call in map(_native_call, reply.calls) if self.toolbox.describe(call) not in written]
            entry.text = "\n".join([entry.text, *map(self.format.call, extra)])
            parsed.calls += extra
        elif not parsed.text and not parsed.problem and any(mark in str(reply.echo) for mark in _MENTIONS_A_CALL):
            parsed.problem = ACTION_IN_REASONING
        used = {c.id for other in self.conversation.entries if isinstance(other, Assistant) for c in other.calls}
        for call in parsed.calls:
            call.id = call.id if call.id and call.id not in used else os.urandom(5).hex()[:9]
            used.add(call.id)
        entry.calls, entry.answer = parsed.calls, parsed.answer
        return entry

    async def _account(self, reply: Reply, estimate: int, reply_estimate: int) -> None:
        budget, reported = self.budget, reply.usage.input_tokens if reply.usage else 0
        self.usage += reply.usage or Usage()
        (was_reported, was_estimated), self._counts = self._counts, (reported, estimate)
        stopped_growing = estimate - was_estimated > 500 and reported - was_reported < (estimate - was_estimated) / 5
        has_pictures = any(getattr(entry, "images", None) for entry in self.conversation.entries)  # their cost varies
        if reported >= estimate * 0.45 and not stopped_growing:
            budget.scale = min(max(reported / estimate, 0.7), 3)
        elif reported >= 1000 and not (self._warned_of_truncation or has_pictures):
            self._warned_of_truncation = True
            await self.learn_window(again=True)
            self.emit(Notice(_(
                "The server counted {reported} tokens of about {sent}: it seems to truncate the conversation. "
                "Raise its window (for Ollama, OLLAMA_CONTEXT_LENGTH) or set --context-window.",
                reported=reported, sent=estimate,
            )))  # fmt: skip
            window = 1 << (reported - 1).bit_length()
            if not budget.known_window and window >= 2048 and reported > window * 0.85:
                budget.known_window = window
        budget.used = int((estimate + reply_estimate) * budget.scale)

    def _believe(self, overflow: Overflow, estimate: int) -> None:
        """The refused request was too large, whatever was estimated."""
        budget = self.budget
        budget.known_window = overflow.window or int(min(budget.window, estimate * budget.scale) * 0.6)
        self.model.drop_default_cap()
        if estimate <= budget.request:
            budget.scale = min(4, budget.scale * budget.request / estimate * 1.1)

    async def compact(self, with_model: bool = True, fully: bool = False) -> None:
        conversation = self.conversation
        before = cost(conversation.entries)
        self.emit(Live("progress", _("Compacting the conversation")))
        entries = await compact(
            conversation.entries, self.room, conversation.kept, self._summarise if with_model else None, fully
        )
        if (after := cost(entries)) < before:
            conversation.compacted(entries)
            scale = self.budget.scale
            self.budget.used = int((after + self.fixed_cost()) * scale)
            self.emit(
                Notice(
                    _(
                        "Compacted the conversation from {before} to {after} tokens.",
                        before=int(before * scale),
                        after=int(after * scale),
                    )
                )
            )

    async def _summarise(self, transcript: str) -> str:
        """Empty if the model fails; compaction then does without."""
        messages = [{"role": "system", "content": prompt("summary")}, {"role": "user", "content": transcript}]
        try:
            request = Request(messages, most_characters=max(600, self.room))
            reply, scanner = await self.model.complete(request, lambda: Scanner(self.toolbox))
        except ModelError:
            return ""
        self.usage += reply.usage or Usage()
        parsed = scanner.finish()
        return parsed.answer or ("" if parsed.calls or parsed.problem else parsed.prose)


def _native_call(native: NativeCall) -> Call:
    call = Call(native.name, id=native.id, echo=native.echo)
    try:
        arguments = literals.parse("".join(native.arguments).strip() or "{}")
        if isinstance(arguments, str) and arguments.startswith("{"):  # some models encode twice
            arguments = literals.parse(arguments)
        if arguments is not None and not isinstance(arguments, dict):
            raise Malformed("They must be an object.")
        call.args = arguments or {}
    except Malformed as error:
        call.error = str(error)
    return call
