"""A profile in words, each part with its source."""

from ..core.i18n import _
from ..llm.profile import Profile


def profile_lines(profile: Profile) -> list[str]:
    sources = {
        "user": _("your settings"),
        "endpoint": _("the endpoint"),
        "table": _("the table of models"),
        "provider": _("usual for the provider"),
        "name": _("the model's name"),
    }
    left_open, yes_or_no = _("left to the provider"), {True: _("yes"), False: _("no")}
    temperature = left_open if profile.temperature is None else profile.temperature
    price = ", ".join(f"{name} {amount:g}" for name, amount in profile.price.items())
    parts = [
        ("wire", "api", profile.wire),
        ("protocol", "protocol", profile.protocol),
        ("window", "context_window", profile.window),
        ("cap", "max_tokens", profile.output_cap or profile.default_cap or left_open),
        ("effort", "effort", {"": left_open, "none": "off"}.get(profile.effort, profile.effort)),
        ("temperature", "temperature", temperature if profile.sampling else _("not taken by this model")),
        ("pictures", _("pictures"), yes_or_no[profile.pictures]),
        ("examples", "examples", yes_or_no[profile.examples]),
        ("grammar", "grammar", yes_or_no[profile.grammar]),
        ("price", "price", _("{prices} for a million tokens", prices=price) if price else _("unknown")),
    ]
    origins = profile.sources if profile.sampling else profile.sources | {"temperature": "table"}
    return [f"{name} = {value}  ({sources.get(origins.get(part, ''), _('default'))})" for part, name, value in parts]
