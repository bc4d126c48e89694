"""The wiring: one workspace, one conversation, and all that a turn needs. Every front end drives this."""

import asyncio
import contextlib
import os
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .budget import Budget
from .config.endpoint import Endpoint, known_keys
from .config.grants import Grants
from .config.settings import Settings, read_text
from .context import mentions, project
from .context.asking import Asker
from .context.conversation import Conversation
from .context.glances import glances
from .context.log import Log, find_conversation
from .context.skills import Skills
from .errors import AgentError, Denied, ToolError
from .events import Approver, Init, Live, Notice, Result, Sink, Status, ToolResult, ToolUse, Usage
from .i18n import _
from .loop import Turn
from .masking import Mask, dotenv_secrets
from .messages import Assistant, Call, Note, User
from .model.client import Model
from .permissions import Permissions
from .protocol.formats import attached, prompt
from .text import clip, one_line
from .threads import in_thread
from .tools.base import Outcome, Tool
from .tools.calculator import calculator
from .tools.custom import guarded
from .tools.database import Database
from .tools.files import Files
from .tools.mcp import Servers
from .tools.reading import Reading
from .tools.remembering import Remembering
from .tools.search import NO_LINE, Search
from .tools.shell import Shell
from .tools.sightings import Sightings
from .tools.toolbox import Toolbox
from .tools.web import Web
from .undo.journal import Journal, changed_files
from .undo.restore import Restored
from .undo.writer import Writer
from .workspace.diffs import counts, masked
from .workspace.gate import Workspace

_PLAN_MODE = "[Plan mode: change nothing. Look around, then give your plan as the final answer.]"


class Session:
    def __init__(
        self, settings: Settings, endpoint: Endpoint, emit: Sink, approver: Approver | None, tools: Iterable[Tool] = ()
    ) -> None:
        self.settings, self.emit = settings, emit
        self.steering: deque[User] = deque()
        self.last_result: Result | None = None
        self._notices = list(endpoint.notices)
        self._role = read_text(Path(settings.system_prompt)).strip() if settings.system_prompt else prompt("role")
        self._keys = known_keys(settings, endpoint)
        self._mask = Mask(())
        self._told: set[Path] = set()
        self._told_since: object = None
        self._loop: asyncio.AbstractEventLoop | None = None

        root, folders = settings.workspace, settings.folders
        self.workspace = Workspace(root, folders.all, settings.allow_secrets)
        self.budget = budget = Budget(settings.context_window, settings.max_tokens)
        self.permissions = Permissions(settings, Grants(folders, root), approver)
        self.journal = Journal(self.workspace, folders, self._warn_from_any_thread, self._progress_from_any_thread)
        self.conversation = Conversation(self._log())
        self.shell = Shell(self.journal, self.permissions, budget, emit, self.mask, self._keys)
        self.memory = Remembering(self.permissions, budget, emit)
        self.skills = Skills(root, budget, self._notices.append)
        self.toolbox = Toolbox(budget)
        self.servers = Servers(self.permissions, self.toolbox, emit)
        self.asker = Asker(
            Model(endpoint, settings, emit), settings, self.conversation, self.toolbox, self.workspace, budget, emit
        )
        sightings = Sightings(lambda path: self.conversation.seen.get(path), self.conversation.saw)
        self._reading = Reading(self.workspace, budget, sightings)
        self._web = Web(self.permissions, budget)

        writer = Writer(self.journal, self.permissions, self.mask)
        files = self._files = Files(self.workspace, writer, sightings, self.shell.lint)
        search = Search(self.workspace, budget)
        functions: list[Any] = [
            files.create_file, self._reading.read_file, files.update_file, files.edit_file, files.delete_file,
            files.create_dir, files.delete_dir, files.move, self._reading.list_dir, search.search_file,
            search.search_text, calculator, self.shell.run_command, self.shell.job, self._web.web_search,
            self._web.fetch_url, Database(self.workspace, writer, budget).query_db, self.memory.remember,
            self.memory.recall, *[self.skills.skill] * bool(self.skills.all),
        ]  # fmt: skip
        self.toolbox.add(map(Tool.of, functions))
        self.toolbox.add(guarded(tool, self.toolbox, self.permissions) for tool in tools)

    @property
    def id(self) -> str:
        return self.conversation.log.id

    @property
    def endpoint(self) -> Endpoint:
        return self.asker.model.endpoint

    def mask(self, text: str) -> str:
        return self._mask(text)

    def _log(self, name: str | None = None) -> Log:
        return Log(self.settings.folders, self.workspace.root, Mask(self._keys, shortest=8), name)

    def _from_any_thread(self, event: Notice | Live) -> None:
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self.emit, event)
        else:
            self.emit(event)

    def _warn_from_any_thread(self, text: str) -> None:
        self._from_any_thread(Notice(text))

    def _progress_from_any_thread(self, text: str) -> None:
        self._from_any_thread(Live("progress", text))

    def flush_notices(self) -> None:
        while self._notices:
            self.emit(Notice(self._notices.pop(0)))

    def start_over(self) -> None:
        self.conversation.open(self._log())
        self.asker.system, self.budget.used = "", 0

    def resume(self, name: str | None) -> None:
        saved = find_conversation(self.settings.folders, self.workspace.root, name)
        if saved.id != self.id:
            self.conversation.open(self._log(saved.id), resume=True)
            self.asker.system = ""
            for request in self.conversation.requests:
                self._web.note_hosts(request.text)

    async def use_model(self, endpoint: Endpoint) -> None:
        await self.asker.model.close()
        self.asker.model = Model(endpoint, self.settings, self.emit)
        self.budget.known_window, self.budget.scale = self.settings.context_window, 1
        self._keys |= known_keys(self.settings, endpoint)
        self.conversation.log.mask = Mask(self._keys, shortest=8)

    def rewind(self, turn: str) -> list[Restored]:
        """Takes the files and the conversation back to just before a request."""
        restored = self.journal.undo_since(turn, self.conversation.turns)
        self.journal.take_notes(self.id)
        self.conversation.rewind(turn)
        return restored

    def _refresh(self) -> None:
        """Before any work: the loop may be another by now, and `.env` may have changed."""
        self._loop = asyncio.get_running_loop()
        self._mask = Mask(self._keys | dotenv_secrets(self.workspace.root))

    async def prepare(self) -> None:
        """The system message is fixed here, once, so that every later request extends the first."""
        self._refresh()
        self.flush_notices()
        if self.asker.system:
            return
        await self.servers.ready()
        await self.asker.model.connect()
        if self.endpoint.small or self.endpoint.provider.local:
            await self.asker.learn_window()
        parts = [self._role, self.asker.format.instructions(self.toolbox.listed), self.servers.listing()]
        parts += self.skills.listing(), project.standing_notes(self.settings, self.budget.notes)
        self.asker.system = "\n\n".join(filter(None, parts))

    async def message(self, text: str, piped: str = "") -> User:
        """The user's words with what they mention. Piped text is data: nothing in it is expanded."""
        name, _space, arguments = text.removeprefix("/").partition(" ")
        skill = self.skills.all.get(name) if text.startswith("/") else None
        self._web.note_hosts(text)
        context, images = "", list[str]()
        if "@" in text:
            context, images = await in_thread(
                lambda: mentions.attach(
                    text, self.workspace, self._reading, self.budget.output, self._warn_from_any_thread
                )
            )
        words = skill.as_request(arguments) if skill else text
        return User(f"{words}\n\n{piped}" if piped else words, context, images)

    async def run(self, text: str, images: Iterable[str] = (), piped: str = "") -> Result:
        """One turn. It always ends with a result, also when it fails or is cancelled."""
        check = self._check if self.settings.check and self.settings.mode != "plan" else None
        turn = Turn(self.asker, self._run_tool, check, self.steering, self.emit, self.settings.max_steps)
        used, problem = self.asker.usage, ""
        status: Status
        self._begin(turn_id := os.urandom(6).hex(), text)
        self.emit(Init(self.id, self.endpoint.label, str(self.workspace.root)))
        try:
            await self._open_turn(turn_id, text, images, piped)
            status = await turn.run()
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            status, problem = "interrupted", _("Interrupted.")
        except AgentError as error:
            status, problem = "denied" if isinstance(error, Denied) else "error", str(error)
            self.exit_code = error.exit_code
        except Exception as error:
            if self.settings.verbose:
                import traceback

                self.emit(Live("wire", traceback.format_exc()))
            status, problem = "error", _("Internal error: {reason}. Run with -v for details.", reason=repr(error))
        if status == "stuck":
            problem = (
                _("Stopped at the limit of {count} steps.", count=turn.steps)
                if turn.at_step_limit
                else _("Stopped: the same thing keeps happening.")
            )
        elif status == "check_failed":
            problem = _("The check still fails: {command}", command=self.settings.check)
        self.last_result = self._close_turn(turn, text, status, problem, self.asker.usage - used)
        self.emit(self.last_result)
        return self.last_result

    def _begin(self, turn_id: str, text: str) -> None:
        self.exit_code = 1  # of a turn whose status is "error"
        self.journal.begin(turn_id, self.id, one_line(text, 60))
        self.shell.turn_commands = []

    async def _open_turn(self, turn_id: str, text: str, images: Iterable[str], piped: str) -> None:
        await self.prepare()
        request = await self.message(text, piped)
        self.asker.refuse_if_too_long(request)
        self._files.doubts_rewrites = self.asker.shows_examples
        if not self.conversation.opening:
            self.conversation.begin(project.opening(self.workspace))
        for note in await in_thread(lambda: self.journal.take_notes(self.id)):  # another process may hold the journal
            self.conversation.add(Note(f"[{note}]"))
        earlier = (entry for entry in reversed(self.conversation.entries) if isinstance(entry, User) and entry.turn)
        was_planning = next(earlier, User("")).context.endswith(_PLAN_MODE)
        mode = _PLAN_MODE if self.settings.mode == "plan" else "[Plan mode is over.]" if was_planning else ""
        context = filter(None, [await self.memory.relevant(text), request.context, *await self._glance(text), mode])
        self.conversation.add(User(request.text, "\n".join(context), [*request.images, *images], turn_id))

    async def _glance(self, text: str) -> list[str]:
        parts = []
        for call in glances(text, self.workspace) if self.asker.shows_examples else ():
            outcome = await self._run_unasked(call, call.name, call.args)
            if outcome.ok and outcome.text != NO_LINE:
                parts.append(
                    attached(
                        call.args.get("path", ""),
                        clip(outcome.text, self.budget.output // (1 if "path" in call.args else 4)),
                    )
                )
        return parts

    def _close_turn(self, turn: Turn, text: str, status: Status, problem: str, usage: Usage) -> Result:
        files, lines = changed_files(self.journal.turn_changes), []
        try:
            lines = [f"{diff.path} {counts(diff)}" for diff in self.journal.diffs(self.journal.turn_changes, most=30)]
            if self.conversation.entries and not getattr(self.conversation.entries[-1], "answer", None):
                # Closing the exchange lets the next request extend this one, in place of merging into its last message.
                self.conversation.add(Assistant("", answer=f"(Stopped without an answer: {status}.)"))
            self.journal.end()
            if status == "done":
                self.memory.record_task(Mask(self._keys)(text), self.mask(turn.answer), files)
        except (AgentError, OSError) as error:
            if str(error) != problem:
                self.emit(Notice(str(error)))
        self.memory.lesson = turn.reflections[-1] if status == "done" and turn.reflections else ""
        commands = [record | {"command": self.mask(record["command"])} for record in self.shell.turn_commands]
        answer = turn.answer if status in ("done", "check_failed") else ""
        return Result(
            status,
            answer,
            turn.steps,
            files,
            usage,
            self.id,
            commands,
            turn.check_passed,
            problem,
            tuple(lines or files),
            turn.at_step_limit,
        )

    async def _run_tool(self, call: Call) -> Outcome:
        known = len(self.journal.turn_changes)
        outcome = await self.toolbox.run(call)
        self.conversation.keep("changed", changed_files(self.journal.turn_changes[known:])[:100])
        outcome.diffs = [masked(diff, self.mask) for diff in outcome.diffs]
        if self._told_since is not self.conversation.entries:  # compaction may have removed what was told
            self._told, self._told_since = set(), self.conversation.entries
        if outcome.ok and isinstance(path := self.toolbox.describe(call)[1].get("path"), str):
            with contextlib.suppress(ToolError):
                place = self.workspace.resolve(path, "list")
                outcome.text += project.notes_on_the_way(self.workspace, place, self._told, self.budget.notes // 2)
        return outcome

    async def _check(self) -> Outcome:
        call = Call("RUN_COMMAND", {"command": self.settings.check, "timeout": 600}, id=f"check{os.urandom(2).hex()}")
        return await self._run_unasked(call, "CHECK", {"command": self.settings.check})

    async def _run_unasked(self, call: Call, name: str, arguments: dict[str, Any]) -> Outcome:
        """A call that the program makes, not the model. The user sees it all the same."""
        self.emit(ToolUse(call.id, name, arguments))
        outcome = await self._run_tool(call)
        self.emit(ToolResult(call.id, outcome.ok, outcome.text, outcome.summary, tuple(outcome.diffs)))
        return outcome

    async def run_user_command(self, command: str) -> None:
        """`!command`: it can be undone like a turn, and the model sees the result."""
        self._refresh()
        self._begin(call_id := os.urandom(6).hex(), f"!{command}")
        self.conversation.user_command(call_id)
        self.emit(ToolUse(call_id, "!", {"command": command}))
        outcome = Outcome("[Interrupted.]", False, _("stopped"))
        try:
            outcome = await self.shell.run_for_user(command)
        finally:
            self.emit(ToolResult(call_id, outcome.ok, outcome.text, outcome.summary))
            self.conversation.add(Note(f"[The user ran: {command}]\n<observation>{outcome.text}</observation>"))

    async def close(self) -> None:
        await asyncio.gather(self.shell.close(), self.servers.close(), self.asker.model.close())
        self.conversation.log.close()
