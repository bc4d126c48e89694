"""Do the added and changed tests fail on the old code?"""

import posixpath
import re

from ...copies import Version
from ...core.i18n import _
from ...workspace import language_of
from .cases import Case
from .change import ChangedFile, SortedChange
from .findings import Answer, named, not_told_of_new_tests
from .runners import Run, Selection, Tested
from .trials import Trials

_NOT_CODE = Version("file", 0o644, b"(this is not code\n")
# What a plain script prints when one of its assertions fails.
_AN_ASSERTION = re.compile(r"(?i)\bassert")


class NewTests:
    def __init__(self, change: SortedChange) -> None:
        self._change = change
        self.changed: list[Case] = []
        self.added: list[str] = []
        self._files: list[ChangedFile] = []
        for file in (file for file in change.tests if file.new):
            old, new = file.old_cases.by_id, file.new_cases.by_id
            tables = file.old_cases.tables
            grown = {
                name
                for name, rows in file.new_cases.tables.items()
                if tables.get(name, rows) != rows
            }
            changed = [
                case
                for key, case in new.items()
                if case != old.get(key) or any(table in case.shape for table in grown)
            ]
            self.changed += changed
            self.added += [case.name for key, case in new.items() if key not in old]
            self._files += [file] if changed else []
        self._files = self._files or [file for file in change.tests if _may_hold_new_tests(file)]

    @property
    def exist(self) -> bool:
        return bool(self._files)

    @property
    def selection(self) -> Selection:
        """A helper or a file of data may serve any test."""
        if not all(file.new_cases.by_id for file in self._files):
            return Selection()
        names = tuple(dict.fromkeys(case.name for case in self.changed))
        return Selection(tuple(file.path for file in self._files), names)

    @property
    def empty(self) -> list[str]:
        return [case.name for case in self.changed if case.asserts_nothing]

    async def on_the_old_code(self, trials: Trials) -> Answer:
        old_code = {file.path: file.old for file in self._change.source}
        run = await trials.run(old_code, self.selection)
        answer = self._read(run)
        if answer:
            return answer
        # The runner names nothing. If it does not miss the tests' files, it has never run them.
        broken = await trials.run({file.path: _NOT_CODE for file in self._files}, self.selection)
        if broken.passed:
            return not_told_of_new_tests(_("the check was not seen to run them."))
        return self._pass_on_both([case.name for case in self.changed])

    def _read(self, run: Run) -> Answer | None:
        if run.exit_code is None:
            return not_told_of_new_tests(_("they do not end on the old code."))
        own = list(filter(self._is_new, run.tests))
        failed = {self._name(test) for test in own if test.outcome == "failed"}
        passed = {self._name(test) for test in own if test.outcome == "passed"} - failed
        unloaded = [test for test in run.having("unloaded") if test in own or not test.file]
        if failed:
            line = _("New tests fail on the old code: {names}.", names=named(sorted(failed)))
            if passed:
                line += " " + _("These pass there too: {names}.", names=named(sorted(passed)))
            if unloaded:
                line += " " + _("Others cannot be loaded there.")
            return Answer(True, line)
        if unloaded:
            line = _("New tests cannot be loaded on the old code, so no assertion was tried there.")
            return Answer(None, line)
        if passed:
            return self._pass_on_both(sorted(passed))
        if run.is_itemised or own:
            return not_told_of_new_tests(_("the check was not seen to run them."))
        if run.passed:
            return None
        if not run.tests and _AN_ASSERTION.search(run.output):
            return Answer(True, _("New tests fail on the old code: {names}.", names=self._paths))
        return not_told_of_new_tests(_("the check fails there, but names none of them."))

    def _pass_on_both(self, names: list[str]) -> Answer:
        is_surely_a_test = self.changed or any(_is_a_new_script(file) for file in self._files)
        if not is_surely_a_test:
            return Answer(None, _("No test was added, and the edited ones pass on the old code."))
        helpers = [file for file in self._change.tests if _is_edited_code_without_tests(file)]
        if helpers:  # it may be what they test, in a folder that is only named like one for tests
            return not_told_of_new_tests(_("they may test {path}.", path=helpers[0].path))
        line = _("New tests PASS on the old code too: {names}.", names=named(names) or self._paths)
        added = [name for name in self.added if name in names]
        scripts = [file.path for file in self._files if _is_a_new_script(file)]
        return Answer(False, line, added if self.changed else scripts)

    @property
    def _paths(self) -> str:
        return named([file.path for file in self._files])

    def _is_new(self, test: Tested) -> bool:
        """An old test that fails on the old code says nothing of the new ones."""
        if not self.changed or any(test.is_called(case.name) for case in self.changed):
            return not (test.file and self.selection.files) or self._is_in_the_files(test)
        known = [case for file in self._files for case in file.new_cases.by_id.values()]
        has_a_made_name = not any(test.is_called(case.name) for case in known)  # as by `it.each`
        is_a_whole_file = not test.name
        may_be_made = is_a_whole_file or any(_is_a_pattern(case.name) for case in self.changed)
        return self._is_in_the_files(test) and has_a_made_name and may_be_made

    def _is_in_the_files(self, test: Tested) -> bool:
        is_inherited = test.file.endswith(".py") and bool(test.name) and not self.changed
        return is_inherited or any(test.is_in(file.path) for file in self._files)

    def _name(self, test: Tested) -> str:
        fitting = (case.name for case in self.changed if test.is_called(case.name))
        return max(fitting, key=len, default=test.name or test.label)


def _is_edited_code_without_tests(file: ChangedFile) -> bool:
    has_tests = file.old_cases.by_id or file.new_cases.by_id
    return bool(file.old and file.new and language_of(file.path)) and not has_tests


def _is_a_pattern(title: str) -> bool:
    return any(sign in title for sign in "%$\\")


def _may_hold_new_tests(file: ChangedFile) -> bool:
    """Such as by more rows in a table that a test goes through."""
    is_only_shorter = set(file.new_cases.rest) < set(file.old_cases.rest)
    has_changed = file.new_cases.rest != file.old_cases.rest
    return bool(file.new_text.strip()) and has_changed and not is_only_shorter


def _is_a_new_script(file: ChangedFile) -> bool:
    """A file of tests that are not functions, or are in another language."""
    stem = posixpath.basename(file.path).lower().partition(".")[0]
    is_named_so = stem.startswith("test") or stem.endswith(("test", "tests", "_spec"))
    return file.old is None and is_named_so and not stem.startswith(("testing", "testutil"))
