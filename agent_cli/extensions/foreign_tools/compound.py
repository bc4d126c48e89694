"""Foreign calls that are more than one of ours.

Every part is checked first, and then made by the real file tools.
"""

import os
import posixpath
from typing import Any

from ...agent.binding import bind
from ...agent.checkout import Access
from ...agent.scope import Scope
from ...agent.tool import Tool
from ...conversation.entries import Call
from ...core.errors import ToolError
from ...core.outcome import Outcome
from ...core.text import split_lines
from ...tools.files import load_text
from ...tools.formats import view_for
from ...workspace import changed_ranges, editing, fetch_unsaved_text
from . import patches

Step = tuple[str, dict[str, Any]]


class _Plan:
    """Calls to the file tools, and the texts that the files will have after them."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.steps: list[Step] = []
        self._texts: dict[str, str | None] = {}

    def _key(self, path: str) -> str:
        real = self.scope.workspace.resolve(path, "list")
        # A miss would quote the lines of a file that is denied.
        self.scope.checkout.require(Access("change", path))
        return os.path.normcase(real)

    def text(self, path: str) -> str:
        if self._key(path) not in self._texts:
            stored = load_text(self.scope, path)[1].text
            form = view_for(self.scope, path)
            return (form and form.view(stored)) or stored.replace("\r\n", "\n")
        text = self._texts[self._key(path)]
        if text is None:
            raise ToolError("{path} does not exist.", path=path)
        return text

    def edit(self, path: str, after: str) -> None:
        before = self.text(path)
        if before == after:
            return
        old, new = _as_one_edit(before, after)
        editing.refuse_elision(old, new)
        if self._key(path) not in self._texts:
            real, file = load_text(self.scope, path)
            if not view_for(self.scope, path):
                # The file's encoding may not hold the new text.
                editing.replace(file, old, new, False)
            if not real.stat().st_mode & 0o222:
                raise ToolError("{path} is read-only.", path=path)
        self._texts[self._key(path)] = after
        self.steps.append(("EDIT_FILE", {"path": path, "old": old, "new": new}))

    def _will_exist(self, path: str, exists_now: bool) -> bool:
        """Whether the file is there after the steps so far."""
        key = self._key(path)
        if key in self._texts:
            return self._texts[key] is not None
        return exists_now

    def _arrive(self, path: str, text: str) -> None:
        real = self.scope.workspace.resolve(path, "create")
        if self._will_exist(path, exists_now=os.path.lexists(real)):
            raise ToolError("{path} already exists.", path=path)
        file = next((folder for folder in real.parents if folder.is_file()), None)
        if file:
            raise ToolError(
                "{path} is a file, not a folder.", path=self.scope.workspace.relative(file)
            )
        self._texts[self._key(path)] = text

    def create(self, path: str, content: str) -> None:
        self._arrive(path, content)
        self.steps.append(("CREATE_FILE", {"path": path, "content": content}))

    def delete(self, path: str) -> None:
        real = self.scope.workspace.resolve(path, "remove")
        if not self._will_exist(path, exists_now=real.is_file()):
            raise ToolError("{path} does not exist.", path=path)
        self._texts[self._key(path)] = None
        self.steps.append(("DELETE_FILE", {"path": path}))

    def move(self, source: str, destination: str) -> None:
        self._arrive(destination, self.text(source))
        self._texts[self._key(source)] = None
        self.steps.append(("MOVE", {"source": source, "destination": destination}))

    async def carry_out(self) -> Outcome:
        """Runs the steps. If one is refused after all, the result says which were not made."""
        if not self.steps:
            raise ToolError("old and new are the same, so nothing would change.")
        tools = [self.scope.toolbox.find(name) for name, _arguments in self.steps]
        done: list[Outcome] = []
        for tool, (_name, arguments) in zip(tools, self.steps, strict=True):
            try:
                done.append(await self.scope.run(tool, arguments, announce=False))
            except BaseException as stop:
                stop.add_note("".join(f"{outcome.text}\n" for outcome in done))
                raise
            if not done[-1].ok:
                break
        last = done[-1]
        text = "\n".join(outcome.text for outcome in done)
        if not last.ok and len(self.steps) > 1:
            made = len(done) - 1
            left = ", ".join(
                f"{name} {next(iter(given.values()))}" for name, given in self.steps[made:]
            )
            text += f"\n[Only {made} of the {len(self.steps)} changes were made. Not made: {left}.]"
        summary = ", ".join(outcome.summary for outcome in done)
        diffs = [diff for outcome in done for diff in outcome.diffs]
        return Outcome(text, last.ok, summary, diffs, declined=last.declined and len(done) == 1)


def _as_one_edit(before: str, after: str) -> tuple[str, str]:
    """The `old` and `new` with which EDIT_FILE turns one text into the other.

    They have as little context as will do.
    """
    old, new = split_lines(before), split_lines(after)
    ranges = list(changed_ranges(old, new))
    for context in (0, 3, 30, len(old)):
        start = max(0, ranges[0][0] - context)
        kept = max(0, len(old) - ranges[-1][1] - context)
        pair = "".join(old[start : len(old) - kept]), "".join(new[start : len(new) - kept])
        try:
            if patches.edited(before, *pair)[0] == after:
                return pair
        except ToolError:
            continue
    raise ToolError("The parts cannot be made as one change. Send each as an EDIT_FILE.")


def _nothing_changed(error: ToolError, part: str) -> ToolError:
    error.english = f"Nothing was changed. {part}: {error.english}"
    return error


def _one_edit(
    old: str, new: str, all: bool = False, expected_replacements: int = 0
) -> tuple[str, str, bool, int]:
    return (
        old.replace("\r\n", "\n"),
        new.replace("\r\n", "\n"),
        all or expected_replacements > 1,
        expected_replacements,
    )


async def multi_edit(scope: Scope, path: str, edits: list[Any]) -> Outcome:
    plan = _Plan(scope)
    edit = Tool.of(_one_edit)
    edit.name = "an edit"
    text = plan.text(path)
    for number, given in enumerate(edits, 1):
        try:
            call = Call(edit.name, given if isinstance(given, dict) else {})
            old, new, every, expected = edit(**bind(edit, call))
            text, count = patches.edited(text, old, new, every)
            if expected and count != expected:
                raise ToolError(
                    "old matches {count} places, not {expected}.", count=count, expected=expected
                )
        except ToolError as error:
            raise _nothing_changed(error, f"Edit {number}") from None
    plan.edit(path, text)
    return await plan.carry_out()


async def insert_lines(scope: Scope, path: str, after: int, text: str) -> Outcome:
    plan = _Plan(scope)
    lines = split_lines(plan.text(path))
    if not 0 <= after <= len(lines):
        raise ToolError("The file ends before line {start}.", start=after)
    real, file = load_text(scope, path)
    # If the file has changed, the line's number is out of date too.
    if scope.conversation.reads.is_stale(scope.workspace.relative(real), file.raw):
        raise ToolError("{path} has changed since you last saw it. Read it again first.", path=path)
    above = "".join(lines[:after])
    added = text.replace("\r\n", "\n").removesuffix("\n")
    added = f"\n{added}" if above and not above.endswith("\n") else f"{added}\n"
    plan.edit(path, above + added + "".join(lines[after:]))
    return await plan.carry_out()


async def apply_patch(scope: Scope, patch: str, folder: str = ".") -> Outcome:
    plan = _Plan(scope)
    folder = posixpath.normpath(folder)

    def inside(path: str) -> str:
        return path if folder == "." else posixpath.join(folder, path)

    for part in patches.parse(patch):
        path = inside(part.path)
        await fetch_unsaved_text(scope.workspace, path)
        try:
            if part.action == "Add":
                plan.create(path, part.hunks[0].new)
            elif part.action == "Delete":
                plan.delete(path)
            else:
                plan.edit(path, patches.patched(plan.text(path), part.hunks))
                if part.move_to and part.move_to != part.path:
                    plan.move(path, inside(part.move_to))
        except ToolError as error:
            raise _nothing_changed(error, path) from None
    return await plan.carry_out()


# The guards see the calls that these make.
COMPOUND_TOOLS = {
    function.__name__.upper(): Tool.of(function, kind="edit", internal=True)
    for function in (multi_edit, insert_lines, apply_patch)
}
