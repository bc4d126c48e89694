"""Interface language. Text for the model, tool names and JSON keys are never translated."""

import os
import sys

_catalogue: dict[str, str] = {}


def _(message: str, /, **values: object) -> str:
    """The message in the interface language, with its `{fields}` filled in."""
    text = _catalogue.get(message, message)
    return text.format(**values) if values else text


def in_english() -> bool:
    """Whether text that was written for the model can stand in a message."""
    return not _catalogue


def later(message: str) -> str:
    """Marks a message for the catalogue. `_` translates it where it is shown."""
    return message


def system_language() -> str:
    for name in ("LC_ALL", "LC_MESSAGES", "LANG"):
        if value := os.environ.get(name):
            return value
    if sys.platform == "win32":
        import ctypes
        import locale

        return locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "en")
    return "en"


def use_language(language: str) -> None:
    _catalogue.clear()
    if (system_language() if language == "auto" else language).lower().startswith("zh"):
        import polib

        entries = polib.pofile(
            os.path.join(os.path.dirname(__file__), os.pardir, "locale", "zh_CN.po"),
            encoding="utf-8",
        )
        _catalogue.update({entry.msgid: entry.msgstr for entry in entries.translated_entries()})
