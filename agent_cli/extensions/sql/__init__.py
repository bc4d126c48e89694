"""SQL on the workspace's SQLite files."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...extension import Extension


def setup(app: "Extension") -> None:
    from ...tools.formats import BINARY_FORMATS
    from .database import SQLITE, may_write, query_db

    app.tool(query_db, changes=may_write)
    app.provide(BINARY_FORMATS, SQLITE)
