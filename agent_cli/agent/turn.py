"""One turn, from the user's request to the one `result` event."""

import asyncio
import traceback
from collections.abc import Iterable
from dataclasses import replace

from ..context.mentions import mentions
from ..core.errors import AgentError, Denied
from ..core.events import EXIT_CODES, Init, Live, Notice, Result, Status
from ..core.i18n import _
from ..core.text import one_line
from ..core.threads import in_thread
from ..history.entries import Assistant, Note, User
from ..workspace.diffs import counts
from ..workspace.undo.journal import TurnRecord, changed_files
from .check import Check
from .session import Session


class Turn:
    def __init__(self, session: Session, text: str, images: Iterable[str] = (), piped: str = "") -> None:
        """Piped text is data: nothing in it is expanded."""
        self.result = Result("interrupted", error=_("Interrupted."), _exit_code=EXIT_CODES["interrupted"])
        self.lesson = ""  # if the model reflected and then succeeded
        self._session, self._services = session, session.services
        self._request, self._piped = User(text, images=list(images), planning=session.settings.mode == "plan"), piped
        self._record = TurnRecord(session.id, one_line(text, 60))
        self._check = Check(session.settings.check)
        self._loop = session.agent.loop(self._record)
        self._usage_before = session.agent.stepper.usage

    async def run(self) -> Result:
        """Runs the turn. A failure is a result too; a cancel emits the result and is then passed on."""
        session = self._session
        self._services.emit(Init(session.id, session.endpoint.label, str(session.settings.workspace)))
        try:
            status = await self._work()
        except asyncio.CancelledError:
            self._close("interrupted", _("Interrupted."))
            raise
        except AgentError as error:
            return self._close("denied" if isinstance(error, Denied) else "error", str(error), error.exit_code)
        except Exception as error:
            if session.settings.verbose:
                self._services.emit(Live("wire", traceback.format_exc()))
            return self._close("error", _("Internal error: {reason}. Run with -v for details.", reason=repr(error)))
        return self._close(status, self._problem(status))

    async def _work(self) -> Status:
        session = self._session
        await session.prepare()
        # In a thread, because another process may hold the journal.
        for note in await in_thread(lambda: self._services.journal.take_notes(session.id)):
            session.conversation.add(Note(f"[{note}]"))
        words = self._read(self._request.text)
        await session.agent.take_request(self._record, self._request, "\n\n".join(filter(None, [words, self._piped])))
        self._loop = replace(session.agent.loop(self._record), reviews=[self._check], steer=self._steer)
        return await self._loop.run()

    def _read(self, text: str) -> str:
        """Notes the hosts that the user names, and puts a skill's text in place of `/SKILL`."""
        self._services.permissions.note_hosts(text)
        name, _space, arguments = text.removeprefix("/").partition(" ")
        skill = self._services.skills.get(name) if text.startswith("/") else None
        return skill.as_request(arguments) if skill else text

    async def _steer(self) -> bool:
        typed, agent = self._session.steering, self._session.agent
        any_typed = bool(typed)
        while typed:
            message = User(typed[0])
            context = await mentions(agent.scope(self._record), message)
            agent.conversation.add(User(self._read(typed.pop(0)), context, message.images))
        return any_typed

    def _problem(self, status: Status) -> str:
        if status == "check_failed":
            return _("The check still fails: {command}", command=self._session.settings.check)
        if status == "stuck" and self._loop.at_step_limit:
            return _("Stopped at the limit of {count} steps.", count=self._loop.steps)
        return _("Stopped: the same thing keeps happening.") if status == "stuck" else ""

    def _close(self, status: Status, problem: str, exit_code: int | None = None) -> Result:
        services, conversation, loop = self._services, self._session.conversation, self._loop
        files, lines = changed_files(self._record.changes), []
        try:
            lines = [f"{diff.path} {counts(diff)}" for diff in services.journal.diffs(self._record.changes, most=30)]
            if conversation.entries and not getattr(conversation.entries[-1], "answer", None):
                # Closing the exchange lets the next request extend this one, in place of merging into its last message.
                conversation.add(Assistant("", answer=f"(Stopped without an answer: {status}.)"))
            services.journal.end(self._record)
            if status == "done":
                secrets = services.secrets
                services.memory.add_task(secrets.mask_keys(self._request.text), secrets.mask(loop.answer), files)
        except (AgentError, OSError) as error:
            if str(error) != problem:
                services.emit(Notice(str(error)))
        if status == "done" and loop.reflections:
            self.lesson = loop.reflections[-1]
        self.result = Result(
            status=status,
            answer=loop.answer if status in ("done", "check_failed") else "",
            steps=loop.steps,
            files_changed=files,
            usage=self._session.agent.stepper.usage - self._usage_before,
            session=self._session.id,
            commands=self._record.commands,
            check_passed=self._check.passed,
            error=problem,
            _changes=tuple(lines or files),
            _at_step_limit=loop.at_step_limit,
            _exit_code=EXIT_CODES[status] if exit_code is None else exit_code,
        )
        services.emit(self.result)
        return self.result
