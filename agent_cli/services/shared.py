"""The services of one workspace, built once."""

import asyncio
import contextlib

from ..config.endpoint import Endpoint
from ..config.grants import Grants
from ..config.settings import Settings
from ..core.events import Approver, Decision, Live, Notice, Question, Sink
from ..core.i18n import _
from ..core.threads import on_loop
from ..llm.client import Model
from ..llm.profile import Profile
from ..safety.masking import Secrets
from ..safety.permissions import Permissions
from ..workspace.gate import Workspace
from ..workspace.undo.journal import Journal
from .mcp.servers import Servers
from .memory.search import Recall
from .memory.store import Memory
from .runner import Runner
from .setup.in_force import Setup


def _one_at_a_time(approver: Approver) -> Approver:
    """Calls that run side by side take turns to ask."""
    lock = asyncio.Lock()

    async def ask(question: Question) -> Decision:
        async with lock:
            return await approver(question)

    return ask


class Services:
    def __init__(self, settings: Settings, emit: Sink, approver: Approver | None = None) -> None:
        root, folders = settings.workspace, settings.folders
        self.settings, self.emit = settings, emit
        self.notices: list[str] = []  # from the start-up, until a front end can show them
        self.workspace = Workspace(root, folders.all, settings.allow_secrets, settings.writable)
        for folder in settings.add_dir:
            self.workspace.add(folder)
        self.secrets = Secrets(self.workspace)
        self.permissions = Permissions(settings, Grants(folders, root), approver and _one_at_a_time(approver))
        self.journal = Journal(self.workspace, folders, self._warn, self._show_progress)
        self.runner = Runner(self.journal, self.permissions, self.secrets)
        self.servers = Servers(self.permissions, emit, self.workspace)
        self.memory = Memory(folders, root)
        self.recall = Recall(self.memory, settings, self._warn, self._show_progress)
        self.setup = Setup(self.workspace, self.permissions, self._tell, self.secrets, self.runner)
        self.skills = self.setup.skills
        self._models: dict[Endpoint, Model] = {}
        self._cost_of_closed_models = 0.0
        self._emit_from_any_thread: Sink = emit

    def refresh(self) -> None:
        """Gets ready for a turn: the event loop may be another by now, and `.env` may have changed."""
        self._emit_from_any_thread = on_loop(self.emit)
        self.secrets.refresh()
        self.flush_notices()

    def flush_notices(self) -> None:
        while self.notices:
            self.emit(Notice(self.notices.pop(0)))

    def _tell(self, text: str) -> None:
        self.emit(Notice(text))

    def _warn(self, text: str) -> None:
        self._emit_from_any_thread(Notice(text))

    def _show_progress(self, text: str) -> None:
        self._emit_from_any_thread(Live("progress", text))

    def model(self, profile: Profile) -> Model:
        """The connection to a profile's model. Agents with the same endpoint share it."""
        if profile.endpoint not in self._models:
            self._models[profile.endpoint] = Model(profile, self.settings, self.emit)
        return self._models[profile.endpoint]

    @property
    def cost(self) -> float:
        """What all replies so far have cost, as far as prices are known."""
        return self._cost_of_closed_models + sum(model.cost or 0 for model in self._models.values())

    def remember(self, text: str, everywhere: bool = False) -> bool:
        """Saves a fact and tells the user. Returns whether it is new."""
        is_new = self.memory.add_fact(text, everywhere)
        self.emit(
            Notice(_("Remembered everywhere: {text}", text=text) if everywhere else _("Remembered: {text}", text=text))
        )
        return is_new

    async def close_models(self) -> None:
        while self._models:
            model = self._models.popitem()[1]
            self._cost_of_closed_models += model.cost or 0
            await model.close()

    async def close(self) -> None:
        await asyncio.gather(self.runner.close(), self.servers.close(), self.close_models())
        with contextlib.suppress(OSError):  # the next start does it then
            self.setup.settle()
