"""The user's settings for package tools: shown to commands without their tokens, and read for their mirrors."""

import fnmatch
import os
import re
from pathlib import Path

from ...config.files import read_text
from ...core.errors import ConfigError

_SECRET_WORDS = r"(?:token|passw(?:or)?d|passphrase|secret|(?:api|private|signing|access)[._-]?key|_auth|authident)"
_SECRET_LINE = re.compile(
    rf"""(?imx) ^ (?: [^=\n]*{_SECRET_WORDS}["']?[ \t]*= | [ \t\#]*[\w.-]*{_SECRET_WORDS}[ \t]*: | [ \t]*key[ \t]*= )
    (?![ \t]*["']?\$\{{\w+\}}["']?[ \t]*$)  # a variable's name is no secret
    [ \t]* (?: \"\"\"[\s\S]*?\"\"\" | (?:.*\\\n)* ) .* \n?"""
)
_SECRET_IN_A_TABLE = re.compile(
    rf"""(?i)({_SECRET_WORDS}["']?\s*[=:]\s*)(?:"(?!\$\{{)[^"\n]*"|'[^'\n]*')"""
)
_SECRET_ELEMENT = re.compile(
    rf"(?is)<([\w.-]*{_SECRET_WORDS}|httpHeaders)\s*>(?!\s*\$\{{env\.\w+\}}\s*<).*?</\1\s*>"
)
_LOGIN_IN_A_URL = re.compile(r"""(?<=://)[^/\s"'<]*@""")
_COMMENT = re.compile(r"(?ms)<!--.*?-->|^[ \t]*[#;][^\n]*")
_MIRROR_SETTING = re.compile(
    r"""(?i)(?:registry\w*|index\w*|url|links|goproxy)["']?\s*[=:>][\s\["']*((?:(?:\w+\+)?https?://[^\s"'<,|]+[\s,|"']*)+)"""
)
_MIRROR_VARIABLES = re.compile(
    r"(?i)(?:PIP|UV)_(?:\w+_)?INDEX(?:_URL)?|(?:P?NPM_CONFIG|YARN|COREPACK_NPM)_REGISTRY|GOPROXY|CARGO_REGISTRIES_\w+_INDEX"
)


def _folder(variable: str, default: str) -> Path:
    return Path.home() / (os.environ.get(variable) or default)


def settings_files() -> dict[str, Path]:
    """The files that exist, each by the name of its copy."""
    home, config = Path.home(), _folder("XDG_CONFIG_HOME", ".config")
    files = {
        "npmrc": home
        / (os.environ.get("npm_config_userconfig") or _folder("NPM_CONFIG_USERCONFIG", ".npmrc")),  # noqa: SIM112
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
    """The registries that the user's own settings name. A repository's settings have no say in this."""
    files = [*settings_files().values(), Path("/etc/pip.conf")]
    texts = [_COMMENT.sub("", text_of(path)) for path in files if os.path.isfile(path)]
    values = [value for text in texts for value in _MIRROR_SETTING.findall(text)]
    values += [value for name, value in os.environ.items() if _MIRROR_VARIABLES.fullmatch(name)]
    return re.findall(r"""https?://[^\s"',|]+""", _LOGIN_IN_A_URL.sub("", " ".join(values)))
