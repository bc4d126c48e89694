"""The files that configure agent-cli. A run's change to one counts only once it is accepted."""

import os
from collections.abc import Callable
from pathlib import Path

from ..config.run_changes import absolute
from ..config.trust import note_work
from ..core.events import FileDiff, Notice
from ..core.i18n import _
from ..models import run_changes_in
from ..shell import Shell
from ..workspace import Secrets, Workspace, looks_secret, masked, repository_root, unified
from .project import Project


class SetupFiles:
    def __init__(
        self,
        project: Project,
        workspace: Workspace,
        secrets: Secrets,
        shell: Shell,
        listed: Callable[[], list[Path]],
        appearing: Callable[[], list[Path]],
    ) -> None:
        """`listed` names such files. `appearing` finds those whose names are not known before."""
        settings = project.settings
        self.changes = run_changes_in(settings.folders, workspace.root)
        self._project = project
        self._workspace = workspace
        self._secrets = secrets
        self._shell = shell
        self._listed = listed
        self._appearing = appearing
        self._own = [workspace.root / ".env", settings.dotenv_folder / ".env"]
        if settings.system_prompt:
            self._own.append(absolute(settings.system_prompt))
        self._reported: set[tuple[Path, str | None]] = set()

    @property
    def top(self) -> Path:
        """The repository's root. A `.git` that a run has made does not cut off the files above."""
        root = self._workspace.root
        if self.changes.read_if_usable(root / ".git"):
            return root
        return repository_root(root.parent) or root

    @property
    def folders(self) -> list[Path]:
        """From the repository's root down to the workspace."""
        root = self._workspace.root
        path = [*reversed(root.parents), root]
        return path[path.index(self.top) :]

    def watch(self) -> None:
        """Saves the accepted texts, before something runs that could change them."""
        for added in self._workspace.roots[1:]:
            note_work(self._project.settings.folders, added)
        if not self.changes.watching:
            self.changes.watch(self._to_watch())

    def renew_watch(self) -> None:
        """A background job may have kept the watch going, while other files came to count."""
        if self.changes.watching:
            self.changes.watch(self._to_watch())

    def settle(self) -> None:
        """Ends the watch, unless a background job could still change something."""
        if self.changes.watching:
            # One that has no entry yet did not exist before the run.
            self.changes.hold(dict.fromkeys(self._within_reach(self._appearing())))
        if not (self.changes.watching and self._shell.running):
            self.changes.settle()

    async def offer_all(self) -> None:
        self.changes.reload()
        self.settle()
        await self.offer(self.changes.changed())
        self._not_reported_yet()

    async def offer(self, paths: list[Path]) -> bool:
        """Asks whether a run's changes to these files may take effect."""
        if not paths:
            return True
        texts = {path: self.changes.on_disk(path) for path in paths}
        names = ", ".join(map(self.changes.name, paths))
        shown = "\n".join(self._as_diff(path, text) for path, text in texts.items())
        reason = _(
            "These files configure agent-cli, and changed while it was working: {paths}",
            paths=names,
        )
        if await self._project.trust.ask(repr(texts), shown, reason):
            self.changes.accept(texts)
            return True
        self._project.say_once(
            _(
                "A run's change to {paths} is not in effect. To accept it, pass --trust.",
                paths=names,
            )
        )
        return False

    def end_turn(self) -> None:
        self.settle()
        names = [self.changes.name(path) for path in self._not_reported_yet()]
        if names:
            self.report(names)

    def report(self, names: list[str]) -> None:
        message = _(
            "This run changed files that configure agent-cli: {paths}. "
            "That takes effect only once you accept it.",
            paths=", ".join(names),
        )
        self._project.emit(Notice(message))

    def _as_diff(self, path: Path, text: str | None) -> str:
        change = FileDiff(self.changes.name(path), self.changes.read(path), text)
        return unified(masked(change, self._secrets.mask)) or change.path

    def _not_reported_yet(self) -> list[Path]:
        """The changed files whose present text the user has not heard of. From now on they have."""
        texts = {path: self.changes.on_disk(path) for path in self.changes.changed()}
        new = [path for path, text in texts.items() if (path, text) not in self._reported]
        self._reported = set(texts.items())
        return new

    def _to_watch(self) -> list[Path]:
        files = [*self._own, *self._listed(), *self._appearing()]
        if self.top != self._workspace.root:
            files.append(self._workspace.root / ".git")
        return self._within_reach(files)

    def _within_reach(self, files: list[Path]) -> list[Path]:
        """Those that a run can change. A change to any other is the user's."""
        writable = [Path(name).expanduser().resolve() for name in self._project.settings.writable]
        places = [*self._workspace.roots, *writable]

        def is_within(path: Path) -> bool:
            return any(map(path.is_relative_to, places))

        return [
            file for file in files if is_within(file) or is_within(Path(os.path.realpath(file)))
        ]


def may_load(path: Path, boundary: Path | None) -> bool:
    """Whether a file may be used. It may be a link, but not out of bounds or to a secret."""
    real = Path(os.path.realpath(path))
    if looks_secret(real.as_posix()) or looks_secret(path.as_posix()):
        return False
    if boundary is None:
        return True
    return real.is_relative_to(boundary) and ".git" not in real.relative_to(boundary).parts
