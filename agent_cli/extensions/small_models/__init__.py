"""Help for models of a few billion parameters, which need to be shown more and asked less."""

from typing import TYPE_CHECKING

from ...declarations import Declarations

if TYPE_CHECKING:
    from ...extension import Extension


def declare(app: Declarations) -> None:
    # Unless they are set, both are on for a small model.
    app.setting("examples", bool)  # also turns on the reading ahead and the closer checks
    app.setting("grammar", bool)


def setup(app: "Extension") -> None:
    from ...tools.formats import REWRITE_CHECKS
    from . import fitting, prefetch

    app.on_model(fitting.fit_to_model)
    app.after_call(prefetch.note_what_was_shown)
    app.provide(REWRITE_CHECKS, fitting.check_rewrite)
    if app.has("checks"):
        from . import checking

        checking.setup(app)  # its failure helps to choose what is shown
    else:
        app.on_request(prefetch.prefetch)
