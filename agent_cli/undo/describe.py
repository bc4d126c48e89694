"""Recorded changes as diffs to show."""

from ..core.encoding import decode
from ..core.events import FileDiff
from ..core.i18n import _
from ..workspace import Workspace
from .states import NOT_RECORDED, Change, State, digest_of, is_file, is_kept, net
from .store import Records

MAX_SHOWN_BYTES = 2 << 20


def worth_listing(changes: list[Change]) -> list[Change]:
    """The net changes. A folder is listed only where nothing in it is."""
    changes = [change for change in net(changes) if change != NOT_RECORDED]
    parents = {change.path.rpartition("/")[0] for change in changes}
    return [change for change in changes if change.path not in parents or is_file(change)]


def describe_change(workspace: Workspace, records: Records, change: Change) -> FileDiff:
    path, before, after = change

    def described(note: str) -> FileDiff:
        return FileDiff(path, before and "", after and "", note)

    def text(state: State) -> str | None:
        content = records.content(state) if state else None
        return (
            None
            if content is None
            else "\0"
            if len(content) > MAX_SHOWN_BYTES
            else decode(content).text
        )

    what = _("created") if before is None else _("deleted") if after is None else _("changed")
    kinds = {state[0] for state in (before, after) if state}
    if not (is_kept(before) and is_kept(after)):
        return described(f"{what}, " + _("not covered by undo"))
    if before == after and "b" in kinds:
        return described(_("renamed"))
    if "b" in kinds:
        return described(f"{what} ({_('binary or large')})")
    if kinds != {"f"}:
        return described(
            f"{what} ({_('folder') if kinds == {'d'} else _('link') if 'l' in kinds else _('file')})"
        )
    if workspace.is_secret(path):
        return described(f"{what} ({_('secret')})")
    if before == after:
        return described(_("renamed"))
    if before and after and digest_of(before) == digest_of(after):
        return described(_("mode {old} → {new}", old=before.split(":")[1], new=after.split(":")[1]))
    old, new = text(before), text(after)
    if "\0" in (old or "") or "\0" in (new or ""):
        return described(f"{what} ({_('binary or large')})")
    return FileDiff(path, old, new)
