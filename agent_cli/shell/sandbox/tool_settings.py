"""The user's settings for package tools.

They are shown to commands without their tokens, and read for their mirrors.
"""

import fnmatch
import os
import re
from pathlib import Path

from ...config.files import read_text
from ...core.errors import ConfigError

_SECRET_WORDS = (
    r"(?:token|passw(?:or)?d|passphrase|secret|(?:api|private|signing|access)[._-]?key"
    r"|_auth|authident)"
)
# A whole setting such as `_authToken=abc` or `password: abc`, with the lines that continue it.
_SECRET_LINE = re.compile(
    rf"""(?imx) ^ (?: [^=\n]*{_SECRET_WORDS}["']?[ \t]*=
        | [ \t\#]*[\w.-]*{_SECRET_WORDS}[ \t]*:
        | [ \t]*key[ \t]*= )
    (?![ \t]*["']?\$\{{\w+\}}["']?[ \t]*$)  # a variable's name is no secret
    [ \t]* (?: \"\"\"[\s\S]*?\"\"\" | (?:.*\\\n)* ) .* \n?"""
)
# A quoted value within a line, as in `{ url = "…", token = "abc" }`.
_SECRET_IN_A_TABLE = re.compile(
    rf"""(?i)({_SECRET_WORDS}["']?\s*[=:]\s*)(?:"(?!\$\{{)[^"\n]*"|'[^'\n]*')"""
)
# An XML element such as `<password>abc</password>`, unless it only names a variable.
_SECRET_ELEMENT = re.compile(
    rf"(?is)<([\w.-]*{_SECRET_WORDS}|httpHeaders)\s*>(?!\s*\$\{{env\.\w+\}}\s*<).*?</\1\s*>"
)
# The `user:abc@` of `https://user:abc@example.com`.
_LOGIN_IN_A_URL = re.compile(r"""(?<=://)[^/\s"'<]*@""")
# An XML comment, or a line that starts with `#` or `;`.
_COMMENT = re.compile(r"(?ms)<!--.*?-->|^[ \t]*[#;][^\n]*")
# A setting such as `index-url = https://example.com/simple`. The group holds its URLs.
_MIRROR_SETTING = re.compile(
    r"""(?i)(?:registry\w*|index\w*|url|links|goproxy)["']?\s*[=:>][\s\["']*"""
    r"""((?:(?:\w+\+)?https?://[^\s"'<,|]+[\s,|"']*)+)"""
)
# A name such as `PIP_INDEX_URL` or `NPM_CONFIG_REGISTRY`.
_MIRROR_VARIABLES = re.compile(
    r"(?i)(?:PIP|UV)_(?:\w+_)?INDEX(?:_URL)?|(?:P?NPM_CONFIG|YARN|COREPACK_NPM)_REGISTRY"
    r"|GOPROXY|CARGO_REGISTRIES_\w+_INDEX"
)
# One URL of a list such as `https://a.example,https://b.example`.
_URL = re.compile(r"""https?://[^\s"',|]+""")


def _folder(variable: str, default: str) -> Path:
    return Path.home() / (os.environ.get(variable) or default)


def settings_files() -> dict[str, Path]:
    """The files that exist, each by the name of its copy."""
    home = Path.home()
    config = _folder("XDG_CONFIG_HOME", ".config")
    named_npmrc = os.environ.get("npm_config_userconfig")  # noqa: SIM112
    files = {
        "npmrc": home / (named_npmrc or _folder("NPM_CONFIG_USERCONFIG", ".npmrc")),
        "pnpm-rc": config / "pnpm/rc",
        "pip-old.conf": home / ".pip/pip.conf",
        "pip.conf": home / (os.environ.get("PIP_CONFIG_FILE") or config / "pip/pip.conf"),
        "uv.toml": config / "uv/uv.toml",
        "cargo-old.toml": _folder("CARGO_HOME", ".cargo") / "config",
        "cargo.toml": _folder("CARGO_HOME", ".cargo") / "config.toml",
        "go.env": config / "go/env",
        "maven.xml": home / ".m2/settings.xml",
        "gradle.properties": _folder("GRADLE_USER_HOME", ".gradle") / "gradle.properties",
        "yarnrc.yml": home / ".yarnrc.yml",
        "yarnrc": home / ".yarnrc",
        "bunfig.toml": home / ".bunfig.toml",
        "condarc": home / ".condarc",
        "mise.toml": config / "mise/config.toml",
        "poetry.toml": config / "pypoetry/config.toml",
        "ruff.toml": config / "ruff/ruff.toml",
    }
    return {name: path for name, path in files.items() if os.path.isfile(path)}


def is_allowed_whole(path: Path, allow_secrets: list[str]) -> bool:
    return any(
        fnmatch.fnmatch(str(path), os.path.expanduser(pattern))
        for pattern in allow_secrets
        if "/" in pattern
    )


def text_of(path: Path) -> str:
    try:
        return read_text(path)
    except ConfigError:
        return ""


def without_tokens(text: str) -> str:
    if text.lstrip().startswith("<"):
        text = _SECRET_ELEMENT.sub("", text)
    else:
        text = _SECRET_IN_A_TABLE.sub(r'\1""', _SECRET_LINE.sub("", text))
    return _LOGIN_IN_A_URL.sub("", text)


def mirror_urls() -> list[str]:
    """The registries that the user's own settings name. A repository's settings have no say."""
    files = [*settings_files().values(), Path("/etc/pip.conf")]
    texts = [_COMMENT.sub("", text_of(path)) for path in files if os.path.isfile(path)]
    values = [value for text in texts for value in _MIRROR_SETTING.findall(text)]
    values += [value for name, value in os.environ.items() if _MIRROR_VARIABLES.fullmatch(name)]
    return _URL.findall(_LOGIN_IN_A_URL.sub("", " ".join(values)))
