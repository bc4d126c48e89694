"""Keeping from commands what file tools withhold.

Commands read stand-ins, until the user lets them have the secrets.
"""

from pathlib import Path

from ...workspace import Content, Secrets, stamp_of
from .. import needs
from . import tracked
from .confinement import Confinement
from .policy import Openness, Policy
from .stand_ins import StandIns


class Withholding:
    def __init__(self, secrets: Secrets, confinement: Confinement) -> None:
        self._secrets = secrets
        self._sandbox = confinement.sandbox
        self._workspace = confinement.workspace
        self._stand_ins = StandIns(confinement.folder / "stand-ins")
        self._stamps: dict[Path, object] = {}  # of the secret files, when a command last started

    def apply(self, policy: Policy, allowed: set[str]) -> None:
        found, contents = self._secrets.look(
            policy.searched, _closed(policy), git_settings=policy.git_settings
        )
        self._stamps = {path: stamp_of(path) for path in found.secret} | self._stamps
        if needs.SECRETS not in allowed:
            if needs.GIT in allowed:
                # Git rewrites its settings, and needs the token in them to push.
                contents = {
                    path: content
                    for path, content in contents.items()
                    if path not in found.git_settings
                }
            denied = {path for path in found.denied - contents.keys() if stamp_of(path)}
            wholly_secret = dict.fromkeys(denied, Content(is_secret_as_a_whole=True))
            self._withhold(policy, contents | wholly_secret, found.denied)
        policy.stand_in_values = [value.encode() for value in self._stand_ins.values]
        self._secrets.mask_too(self._stand_ins.real_of)

    def _withhold(self, policy: Policy, contents: dict[Path, Content], denied: set[Path]) -> None:
        files = [
            path for path in contents if policy.can_read(path) and path not in policy.without_tokens
        ]
        blobs = tracked.blobs_of(files, policy.projects)
        for path in files:
            name = self._workspace.relative(path)
            may_be_a_fixture = path in blobs and path not in denied
            if may_be_a_fixture and tracked.is_a_committed_fixture(path, name, blobs[path]):
                continue
            if self._sandbox.can_stand_in:
                policy.stand_ins[path] = self._stand_ins.file_for(path, contents[path])
            elif contents[path].is_secret_as_a_whole and path not in blobs:
                policy.close(path)
        policy.real_for_git = blobs.keys() & policy.stand_ins.keys()

    def after(self, policy: Policy) -> None:
        """Takes the stand-ins out of the secret files that a command wrote.

        What the command wrote into one is then masked in its output.
        """
        found = self._secrets.finder.find(policy.projects, _closed(policy))
        changed = [path for path in found.secret if self._stamps.pop(path, None) != stamp_of(path)]
        for path in changed:
            if self._stand_ins.values and policy.access(path) is Openness.WRITE:
                self._stand_ins.put_back(path)
        if changed:
            self._secrets.look(policy.projects, _closed(policy))


def _closed(policy: Policy) -> list[Path]:
    return [*policy.having(Openness.CLOSED, Openness.SCRATCH), *policy.layers]
