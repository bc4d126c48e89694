"""Skills and saved commands, from `.claude` and `.agents`. Their text loads on demand."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...extension import Extension


def setup(app: "Extension") -> None:
    from ...agent.session import PROMPT_SOURCES
    from . import catalogue, tools

    app.on_open(catalogue.show_to_commands)
    app.before_turn(catalogue.look_again)
    app.on_model(tools.offer_tool)
    app.on_system(tools.skill_list)
    app.provide(PROMPT_SOURCES, tools.SkillPrompts())


def watch(app: "Extension") -> None:
    from .catalogue import all_files

    app.setup_files(all_files, may_appear=True)
