"""Interface language. Text for the model, tool names and JSON keys are never translated."""

import os
import sys

from .home import own_folders

_catalogue: dict[str, str] = {}


def _(message: str, /, **values: object) -> str:
    """The message in the interface language, with its `{fields}` filled in."""
    text = _catalogue.get(message, message)
    return text.format(**values) if values else text


def later(message: str) -> str:
    """Marks a message for the catalogue where it is defined; `_` translates it where it is shown."""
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


def configured_language() -> str:
    """It is needed before `--help`, so the settings are parsed only if they speak of it."""
    try:
        with open(os.path.join(own_folders()[0], "config.toml"), "rb") as file:
            if b"language" not in file.read(1 << 20).replace(b"\0", b""):
                return "auto"
    except OSError:
        return "auto"
    from .config.folders import Folders
    from .config.settings import read_config
    from .errors import ConfigError

    try:
        return str(read_config(Folders.find().config_file).get("language", "auto"))
    except ConfigError:  # reported when the settings are loaded
        return "auto"


def use_language(language: str) -> None:
    _catalogue.clear()
    if (system_language() if language == "auto" else language).lower().startswith("zh"):
        import polib

        entries = polib.pofile(os.path.join(os.path.dirname(__file__), "locale", "zh_CN.po"), encoding="utf-8")
        _catalogue.update({entry.msgid: entry.msgstr for entry in entries.translated_entries()})
