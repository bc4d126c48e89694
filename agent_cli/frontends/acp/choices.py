"""What an editor lets the user pick: the mode, the model and the effort."""

from typing import Any

from acp import schema

from ...agent.session import Session
from ...config.settings import EFFORTS
from ...core.i18n import _, later

MODES = {
    "plan": later("Changes nothing"),
    "ask": later("Asks before each change or command"),
    "auto": later("Asks only for what cannot be contained or undone"),
}
EFFORT_CHOICES = ("default", *EFFORTS)


def modes(session: Session) -> schema.SessionModeState:
    available = [
        schema.SessionMode(id=name, name=name.title(), description=_(text))
        for name, text in MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=session.settings.mode, available_modes=available)


def config_options(session: Session, models: list[str]) -> list[Any]:
    def select(
        key: str, name: str, category: str, current: str, values: dict[str, str | None]
    ) -> Any:
        options = [
            schema.SessionConfigSelectOption(value=value, name=value, description=text)
            for value, text in values.items()
        ]
        return schema.SessionConfigOptionSelect(
            type="select",
            id=key,
            name=name,
            category=category,
            current_value=current,
            options=options,
        )

    settings = session.settings
    model = session.endpoint.label
    return [
        select(
            "mode",
            _("Mode"),
            "mode",
            settings.mode,
            {name: _(text) for name, text in MODES.items()},
        ),
        select("model", _("Model"), "model", model, dict.fromkeys([model, *models])),
        select(
            "effort",
            _("Effort"),
            "thought_level",
            settings.effort or "default",
            dict.fromkeys(EFFORT_CHOICES),
        ),
    ]


async def offered_models(session: Session) -> list[str]:
    """The model in use, the fallbacks, and those that the endpoint lists, named as for `/model`."""
    listed = await session.agent.stepper.model.names()
    label = session.endpoint.label
    prefix = f"{session.endpoint.provider.name}/"
    named = [
        prefix + name if label.startswith(prefix) else name
        for name in listed
        if "embed" not in name
    ]
    return [label, *session.settings.fallback_models, *named]
