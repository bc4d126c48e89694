"""`@path` in a request attaches that file or folder."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...extension import Extension


def setup(app: "Extension") -> None:
    from .mentions import mentions

    app.on_request(mentions)
