"""A profile in words, each part with its source."""

from ..core.i18n import _
from ..models import Profile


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
        (
            "temperature",
            "temperature",
            temperature if profile.sampling else _("not taken by this model"),
        ),
        ("pictures", _("pictures"), yes_or_no[profile.pictures]),
        ("small", _("small"), yes_or_no[profile.small]),
        (
            "price",
            "price",
            _("{prices} for a million tokens", prices=price) if price else _("unknown"),
        ),
    ]
    origins = profile.sources | {"small": "name"}
    if not profile.sampling:
        origins["temperature"] = "table"
    lines = []
    for part, name, value in parts:
        source = sources.get(origins.get(part, ""), _("default"))
        lines.append(f"{name} = {value}  ({source})")
    return lines
