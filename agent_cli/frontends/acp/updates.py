"""One conversation's events and questions, as an editor wants them."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Iterable
from typing import Any

import acp
from acp import schema

from ...config.settings import Settings
from ...core.events import Decision, Event, FileDiff, Live, Notice, Question, Result, Step, ToolResult, ToolUse
from ...core.i18n import _
from ...history.entries import Assistant, Entry, Observation, User
from ...tools.toolbox import Toolbox
from ..reporting import write
from ..wording import call_title, summary

_KINDS: dict[str, Any] = {
    **dict.fromkeys(["READ_FILE", "LIST_DIR", "SKILL"], "read"),
    **dict.fromkeys(["CREATE_FILE", "UPDATE_FILE", "EDIT_FILE", "CREATE_DIR"], "edit"),
    **dict.fromkeys(["DELETE_FILE", "DELETE_DIR"], "delete"),
    **dict.fromkeys(["SEARCH_FILE", "SEARCH_TEXT", "RECALL"], "search"),
    **dict.fromkeys(["RUN_COMMAND", "JOB", "CHECK"], "execute"),
    **dict.fromkeys(["WEB_SEARCH", "FETCH_URL"], "fetch"),
    "MOVE": "move",
}


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text.encode(errors="replace").decode())


def _content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(type="content", content=_text(text))


class Updates:
    def __init__(self, client: acp.Client, settings: Settings) -> None:
        self.session_id = ""
        self._client, self._settings = client, settings
        self._queue: list[Any] = []
        self._sender: asyncio.Task[None] | None = None
        self._streamed = self._answer_streamed = False

    def _send(self, update: Any) -> None:
        """Queues an update. Events come from plain calls, and must go out in order."""

        async def drain() -> None:
            while self._queue:
                with contextlib.suppress(ConnectionError):
                    await self._client.session_update(self.session_id, self._queue.pop(0))

        self._queue.append(update)
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(drain())

    async def sent(self) -> None:
        if self._sender:
            await asyncio.shield(self._sender)

    def _message(self, text: str) -> None:
        self._send(schema.AgentMessageChunk(content=_text(text)))

    def _diff(self, change: FileDiff) -> Any:
        if change.note:
            return _content(f"{change.path}: {change.note}")
        old, new = (side and _text(side).text for side in (change.old, change.new))
        return schema.FileEditToolCallContent(
            type="diff", path=str(self._settings.workspace / change.path), old_text=old, new_text=new or ""
        )

    def __call__(self, event: Event | Live) -> None:
        match event:
            case Live("answer" | "prose") if event.kind == "answer" or self._settings.protocol == "native":
                self._streamed = True
                self._message(event.text)
            case Live("thought" | "reasoning" | "prose"):
                self._send(schema.AgentThoughtChunk(content=_text(event.text)))
            case Live("wire"):
                write(event.text, sys.stderr)
            case Step():
                self._answer_streamed, self._streamed = self._streamed, False
            case Notice():
                self._message(f"\n\n> {event.text}\n\n")
            case ToolUse():
                self._start_call(event)
            case ToolResult():
                content = [*map(self._diff, event._diffs), _content(event.output)]
                self._send(
                    schema.ToolCallProgress(
                        tool_call_id=event.id, status="completed" if event.ok else "failed", content=content
                    )
                )
            case Result():
                if event.answer and not self._answer_streamed:
                    self._message(event.answer)
                if event._changes or event.commands or event.status in ("stuck", "check_failed"):
                    self._message("\n\n" + "".join(f"> {line}  \n" for line in [*summary(event), event.error] if line))

    def _start_call(self, call: ToolUse) -> None:
        paths = [call.args.get(name) for name in ("path", "source", "destination")]
        places = [
            schema.ToolCallLocation(path=str(self._settings.workspace / path))
            for path in paths
            if isinstance(path, str)
        ]
        kind = _KINDS.get(call.tool, "other")
        self._send(
            schema.ToolCallStart(
                tool_call_id=call.id,
                title=call_title(call),
                kind=kind,
                status="in_progress",
                locations=places,
                raw_input=call.args,
            )
        )

    async def approve(self, question: Question) -> Decision:
        options = [schema.PermissionOption(option_id="yes", name=_("yes"), kind="allow_once")]
        if question.always:
            options.append(
                schema.PermissionOption(
                    option_id="always", name=_("always: {scope}", scope=question.always), kind="allow_always"
                )
            )
        options.append(schema.PermissionOption(option_id="no", name=_("no"), kind="reject_once"))
        content = (
            [self._diff(question._change)]
            if question._change
            else [_content(f"{question.subject}\n\n{question.reason}".strip())]
        )
        call = schema.ToolCallUpdate(
            tool_call_id=question._call or os.urandom(4).hex(), title=question.subject[:200], content=content
        )
        await self.sent()
        outcome = (await self._client.request_permission(self.session_id, call, options)).outcome
        chosen = getattr(outcome, "option_id", "no")
        return Decision(chosen in ("yes", "always"), always=chosen == "always")

    def replay(self, entries: Iterable[Entry], toolbox: Toolbox) -> None:
        for entry in entries:
            if isinstance(entry, User):
                self._send(schema.UserMessageChunk(content=_text(entry.text)))
            elif isinstance(entry, Observation):
                self(ToolResult(entry.call_id, entry.ok, entry.output))
            elif isinstance(entry, Assistant):
                for call in entry.calls:
                    self._start_call(ToolUse(call.id, *toolbox.describe(call)))
                if entry.answer:
                    self._message(entry.answer)
