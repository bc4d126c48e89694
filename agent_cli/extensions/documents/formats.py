"""PDFs and notebooks, as the file tools take a format."""

from dataclasses import replace

from ...agent.scope import Scope
from ...core.errors import ToolError
from ...core.i18n import _
from ...core.outcome import Outcome
from ...tools.formats import BinaryFile, BinaryFormat, Window
from ...tools.reading import page_of_view
from ...workspace import NotFound, editing
from . import notebook, pdf


def _show_pdf(scope: Scope, file: BinaryFile, window: Window) -> Outcome:
    if file.size > len(file.start):
        raise ToolError(
            "{path} is a PDF of more than 20 MB, which is too large to read.", path=file.name
        )
    most_lines = scope.room // 4
    lines = window.lines or most_lines
    text = pdf.pdf_text(file.start, file.name, window.start + min(lines, most_lines))
    if text:
        return page_of_view(text, replace(window, lines=lines), scope.room)
    remark = f"{file.name} is a PDF with no text. Its pages may be scanned pictures."
    return Outcome(remark, summary=_("binary file"))


def _refuse_edit(path: str) -> ToolError:
    return ToolError("{path} is a binary file, which cannot be edited.", path=path)


PDF = BinaryFormat(pdf.SIGNATURE, _show_pdf, _refuse_edit)


class NotebookView:
    hint = "Edit the cells as shown. A new line `# %% [code]` or `# %% [markdown]` adds one."

    def fits(self, name: str) -> bool:
        return notebook.is_notebook(name)

    def view(self, stored: str, for_editing: bool = False) -> str | None:
        return notebook.as_cells(stored, outputs=not for_editing)

    def is_view(self, text: str) -> bool:
        return notebook.looks_like_cells(text)

    def store(self, stored: str, view: str) -> str:
        return notebook.with_cells(stored, view)

    def edit(self, stored: str, old: str, new: str, every: bool) -> str:
        """Edits the cells, with or without outputs, or else the JSON, which a search shows."""
        misses = []
        for view in filter(None, [self.view(stored, for_editing=True), self.view(stored)]):
            try:
                return self.store(stored, editing.replace_in_text(view, old, new, every))
            except NotFound as miss:
                misses.append(miss)
        if misses and old.replace("\r\n", "\n").strip() not in stored.replace("\r\n", "\n"):
            raise misses[0]
        return editing.replace_in_text(stored, old, new, every)

    def refuse_breakage(self, before: str, after: str) -> None:
        if self.view(after) is None and self.view(before) is not None:
            raise ToolError(
                "This would break the notebook. Change its cells as READ_FILE shows them."
            )
