"""Reading PDFs, and reading and editing Jupyter notebooks as cells."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...extension import Extension


def setup(app: "Extension") -> None:
    from ...tools.formats import BINARY_FORMATS, TEXT_VIEWS
    from .formats import PDF, NotebookView

    app.provide(BINARY_FORMATS, PDF)
    app.provide(TEXT_VIEWS, NotebookView())
