"""Variables that lead package tools through the proxy, and keep them from waiting in vain."""

import os
from pathlib import Path

from .tool_settings import settings_files, text_of

# Left alone, these tools would try a refused connection again for minutes.
NO_RETRIES = dict.fromkeys(
    [
        "PIP_RETRIES",
        "UV_HTTP_RETRIES",
        "CARGO_NET_RETRY",
        "npm_config_fetch_retries",
        "pnpm_config_fetch_retries",
    ],
    "0",
)
# And these would give up while the user reads the question.
LONG_TIMEOUTS = {
    **dict.fromkeys(
        ["PIP_DEFAULT_TIMEOUT", "UV_HTTP_TIMEOUT", "UV_HTTP_CONNECT_TIMEOUT", "CARGO_HTTP_TIMEOUT"],
        "600",
    ),
    **dict.fromkeys(["npm_config_fetch_timeout", "pnpm_config_fetch_timeout"], "600000"),
}
_JAVA_OPTIONS = ("MAVEN_OPTS", "GRADLE_OPTS")


def through_proxy(port: int) -> dict[str, str]:
    url = f"http://127.0.0.1:{port}"
    usual = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], url)
    usual["no_proxy"] = "localhost,127.0.0.1,::1,0.0.0.0"
    variables = usual | {name.upper(): value for name, value in usual.items()}
    variables["NODE_USE_ENV_PROXY"] = "1"
    java = [
        f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"
        for scheme in ("http", "https")
    ]
    java.append("-Daether.connector.http.useSystemProperties=true")
    variables |= dict.fromkeys(_JAVA_OPTIONS, " ".join(java))
    if _tools_name_a_proxy():
        # That one would outrank the usual variables, and is out of the sandbox's reach.
        variables |= dict.fromkeys(
            ["npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY", "CARGO_HTTP_PROXY"], url
        )
        given_count = os.environ.get("GIT_CONFIG_COUNT", "")
        count = int(given_count) if given_count.isdecimal() else 0
        variables |= {f"GIT_CONFIG_KEY_{count}": "http.proxy", f"GIT_CONFIG_VALUE_{count}": url}
        variables["GIT_CONFIG_COUNT"] = str(count + 1)
    return variables


def _tools_name_a_proxy() -> bool:
    files = [
        *settings_files().values(),
        Path.home() / ".gitconfig",
        Path.home() / ".config/git/config",
    ]
    names = [
        line.partition("=")[0].strip() for path in files for line in text_of(path).splitlines()
    ]
    return not {"proxy", "https-proxy"}.isdisjoint(names)


def for_older_pnpm(variables: dict[str, str]) -> dict[str, str]:
    """The variable that leads pnpm to its store up to version 10, which reads npm's variables.

    npm warns of this one, so it is set only where pnpm is used.
    """
    return {"npm_config_store_dir": variables["pnpm_config_store_dir"]}


def merged(*layers: dict[str, str]) -> dict[str, str]:
    """A later value replaces an earlier one, but options for Java add up."""
    variables = {name: value for layer in layers for name, value in layer.items()}
    for name in variables.keys() & _JAVA_OPTIONS:
        variables[name] = " ".join(layer[name] for layer in layers if name in layer)
    return variables
