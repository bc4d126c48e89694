"""The caches and settings that package tools get in the sandbox."""

import shutil

import pytest
from user import snapshot, write

from agent_cli.shell.sandbox.tool_settings import without_tokens

CACHES = ["XDG_CACHE_HOME", "PRE_COMMIT_HOME", "PIP_CACHE_DIR", "npm_config_cache", "CARGO_HOME", "GOMODCACHE"]
FILL = "; ".join(f'mkdir -p "${name}" && echo kept > "${name}/entry"' for name in CACHES)
READ = "cat " + " ".join(f'"${name}/entry"' for name in CACHES)


@pytest.mark.parametrize("owned", [[], [".cache/other", ".cache/pip/entry", ".npm/a", ".cargo/a", "go/a"]])
def test_caches_last_and_are_not_the_users(run, user, owned, sandbox, tmp_path):
    write(user.home, dict.fromkeys(owned, "mine"))

    def home():
        return {name: state for name, state in snapshot(user.home).items() if not name.startswith("own")}

    before = home()
    assert run(FILL, allow=["network"]).ok
    user.leave()
    assert run(READ).output.count("kept") == len(CACHES)
    assert home() == before
    user.ws = tmp_path / "elsewhere"
    assert "kept" not in run(READ).output


def test_what_the_user_has_downloaded_is_there(run, user, sandbox):
    write(user.home, {".cargo/registry/crate": "mine\n", ".cache/pre-commit/hook": "mine\n"})
    output = run('cat "$CARGO_HOME/registry/crate" "$PRE_COMMIT_HOME/hook"').output
    assert output.count("mine") == (2 if sandbox == "bubblewrap" else 1)


def test_a_cache_shows_neither_credentials_nor_the_programs_data(run, user, monkeypatch):
    monkeypatch.setenv("AGENT_CLI_HOME", str(user.home / ".cache/own"))
    secrets = [".cache/huggingface/token", ".cargo/credentials.toml", ".cache/own/note"]
    write(user.home, dict.fromkeys(secrets, "canary"))
    output = run(f'{FILL}; {READ}; grep -rs canary ~ "$CARGO_HOME"', allow=["network"]).output
    assert output.count("kept") == len(CACHES)
    assert "canary" not in output


def test_two_conversations_fill_caches_side_by_side(commands, user, bubblewrap):
    write(user.home, {".cache/pip/a": "mine"})
    first = user.agent()
    commands("echo one > ~/.cache/pip/a", agent=first)
    assert commands("echo two > ~/.cache/pip/a; cat ~/.cache/pip/a")[0].startswith("two")
    assert commands("cat ~/.cache/pip/a", agent=first)[0].startswith("one")


def test_settings_are_shown_without_their_tokens(run, user, sandbox):
    write(
        user.home,
        {
            ".npmrc": "\ufeffregistry=https://npm.test/\r\n//npm.test/:_authToken=canary\r\n",
            ".config/pip/pip.conf": "[global]\nindex-url = https://me:canary@pip.test/simple\n",
            ".cargo/config.toml": '[registries.x]\nindex = "sparse+https://cargo.test/"\ntoken = "canary"\n',
            ".m2/settings.xml": "<settings><url>https://maven.test</url><password>canary</password></settings>",
        },
    )
    files = '"${npm_config_userconfig:-$HOME/.npmrc}" "${PIP_CONFIG_FILE:-$HOME/.config/pip/pip.conf}"'
    files += ' "$CARGO_HOME/config.toml" "$(grep -oP "user.home=\\K\\S+" <<<$MAVEN_OPTS)/.m2/settings.xml"'
    output = run(f"cat {files}; grep -rs canary ~").output
    assert [f"{tool}.test" in output for tool in ("npm", "pip", "cargo", "maven")] == [True] * 4
    assert "canary" not in output
    assert "canary" in run("cat ~/.npmrc", allow_secrets=["~/.npmrc"]).output
    if shutil.which("npm"):
        assert run("npm config get registry").output.startswith("https://npm.test/")


def test_a_planted_link_in_a_cache_is_not_written_through(run, user, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(user.home / "cargo"))
    write(user.home, {"cargo/config.toml": 'token = "x"\n[net]\n', "victim": "whole"})
    run('ln -sf ~/victim "$CARGO_HOME/config.toml"', allow=["network"])
    assert run('cat "$CARGO_HOME/config.toml"').output.startswith("[net]")
    assert (user.home / "victim").read_text() == "whole"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("//h/:_authToken=S\n//h/:_password = S\n_auth=S\nalways-auth=true\n", "always-auth=true\n"),
        ("//h/:_authToken=${NPM_TOKEN}\n", "//h/:_authToken=${NPM_TOKEN}\n"),
        ("# //h/:_authToken=S\nregistry=https://S@h/\n", "registry=https://h/\n"),
        ("@a:registry=https://h/@a/\n", "@a:registry=https://h/@a/\n"),
        ("index-url = https://me@corp:S@h/simple\n", "index-url = https://h/simple\n"),
        ('x = { index = "https://h/", token = "S" }\n', 'x = { index = "https://h/", token = "" }\n'),
        ('token = """\nS\n"""\n[net]\n', "[net]\n"),
        ("npmScopes:\n  a:\n    npmAuthToken: S\n", "npmScopes:\n  a:\n"),
        ("signingKey=S\\\nS\nossrhPassword: S\norg.gradle.daemon=false", "org.gradle.daemon=false"),
        ("<a><password>\nS</password><gpg.passphrase>S</gpg.passphrase><id>x</id></a>", "<a><id>x</id></a>"),
        ("<a><httpHeaders><value>S</value></httpHeaders></a>", "<a></a>"),
        ("<password>${env.PW}</password>", "<password>${env.PW}</password>"),
    ],
)
def test_tokens_go_and_all_else_stays(text, left):
    assert without_tokens(text) == left
