"""One workspace's sandbox: the policy and the variables that each command gets."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..config.settings import Settings
from ..core.threads import in_thread
from ..safety.process.git_rules import git_folders
from ..safety.process.policy import Policy, credentials
from ..safety.process.sandbox import Sandbox
from ..safety.process.tool_homes import ToolHomes
from ..safety.process.tool_settings import settings_files
from ..workspace.own_program import import_folders, program_paths, runs_at_start_up
from ..workspace.undo.journal import Journal

if TYPE_CHECKING:
    from ..safety.process.namespaces import Namespaces


class Confinement:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self.namespaces: Namespaces | None = None
        self._settings, self._journal, self._workspace = settings, journal, journal.workspace
        self._temporary: Path | None = None
        self._starting: asyncio.Task[None] | None = None

    @cached_property
    def sandbox(self) -> Sandbox:
        return Sandbox.find(self._settings.sandbox, *self._workspace.roots)

    @cached_property
    def _homes(self) -> ToolHomes:
        own_name = self._settings.folders.of_workspace("commands", self._workspace.root).name
        return ToolHomes(self._settings.folders.cache / "commands" / own_name, self._settings.allow_secrets)

    @property
    def _opened(self) -> list[Path]:
        return [path for name in self._settings.writable if (path := Path(name).expanduser().resolve()).exists()]

    @property
    def program(self) -> list[Path]:
        """The parts of the running agent-cli that lie where commands write."""
        paths = program_paths([*self._workspace.roots, *self._opened], self._settings.writable)
        return [path for path in (*paths, *self.start_up_modules()) if path.exists() and not path.is_symlink()]

    def start_up_modules(self) -> set[Path]:
        found: set[Path] = set()
        for folder in import_folders(self._workspace.roots):
            with contextlib.suppress(OSError):
                found.update(folder / name for name in os.listdir(folder) if runs_at_start_up(name))
        return found

    async def start(self) -> None:
        """Makes what commands share, once. Where that fails, each command has a network of its own."""
        if self.namespaces and not self.namespaces.is_alive:
            self.namespaces.close()
            self.namespaces = self._starting = None
        if self.sandbox.name == "bubblewrap":
            self._starting = self._starting or asyncio.create_task(in_thread(self._make_namespaces))
            await asyncio.shield(self._starting)

    def _make_namespaces(self) -> None:
        from ..safety.process.namespaces import Namespaces

        with contextlib.suppress(OSError):
            self.namespaces = Namespaces(self.sandbox.program, self._homes.layers_folder(), self._homes.to_layer())

    def for_inspection(self) -> tuple[Policy, dict[str, str]]:
        """Offline, with nothing writable but the temporary folder."""
        policy = self._base_policy()
        policy.hidden += [path.resolve() for path in settings_files().values()]
        return policy, self._temporary_variables(policy) | self._homes.passing(policy.temporary / "cache")

    def for_command(self, allowed: set[str], proxy_port: int = 0) -> tuple[Policy, dict[str, str]]:
        policy, roots = self._base_policy(), self._workspace.roots
        policy.network, policy.proxy_port = "network" in allowed, proxy_port
        policy.writable = [*(() if self._settings.mode == "plan" else roots), *self._opened]
        if "git" in allowed:
            policy.writable += [folder for root in roots for folder in git_folders(root)]
            policy.git_data = []
        if "program" not in allowed:
            policy.program = self.program
        if self.namespaces:
            policy.namespaces = self.namespaces.to_join(with_network=not policy.network)
            layers = self.namespaces.layers.items()
            policy.layers = {
                cache: view for cache, view in layers if not any(map(cache.is_relative_to, policy.writable))
            }
        can_mount = self.sandbox.name == "bubblewrap"
        projects = [root for root in roots if not Path.home().resolve().is_relative_to(root)]
        variables = self._homes.provide(policy, self._opened + projects, can_mount)
        return policy, self._temporary_variables(policy) | variables

    def _base_policy(self) -> Policy:
        self._temporary = self._temporary or Path(tempfile.mkdtemp(prefix="agent-cli-")).resolve()
        root, roots = self._workspace.root, self._workspace.roots
        entries = {*(top / ".git" for top in roots), *(root / path for path in self._journal.tree.repositories)}
        # Where a planted link leads out, there is nothing to shield, and mounting it could uncover something.
        inside = {real for entry in entries if self._workspace.root_of(real := Path(os.path.realpath(entry)))}
        folders = {folder for top in roots for folder in git_folders(top)}
        return Policy(
            root=root,
            temporary=self._temporary,
            visible=[*roots, *folders],
            git_data=sorted(path for path in inside | folders if path.exists()),
            hidden=[path for path in (*credentials(), *self._workspace.own_data) if not root.is_relative_to(path)],
        )

    @staticmethod
    def _temporary_variables(policy: Policy) -> dict[str, str]:
        return dict.fromkeys(["TMPDIR", "TMP", "TEMP"], str(policy.temporary))

    async def close(self) -> None:
        if self._starting:
            await asyncio.wait([self._starting])
        if self.namespaces:
            self.namespaces.close()
        if self._temporary:
            shutil.rmtree(self._temporary, ignore_errors=True)
        self.namespaces = self._starting = self._temporary = None
