import json
import os
import stat
import sys
import tomllib

import pytest

from agent_cli.cli import main

CONFIG = """# my settings
model = "x"  # the cheap one

# about a
[mcp.a]
command = "a"
# its variables
[mcp.a.env]
KEY = "hunter2"

# about b
[mcp.b]
url = "http://127.0.0.1:9/mcp"  # local
disabled = true

# prices are in yuan
[price]
input = 1
"""


@pytest.fixture
def mcp(user, capsys):
    def run(*words):
        code = main(["-C", str(user.ws), "mcp", *words])
        return code, "".join(capsys.readouterr())

    return run


def stored(user):
    return tomllib.loads((user.own / "config.toml").read_text("utf-8"))


@pytest.mark.parametrize(
    ("words", "saved"),
    [
        (["s", "-e", "A=1", "B=2", "--", "x", "C=3"], {"command": "x", "args": ["C=3"], "env": {"A": "1", "B": "2"}}),
        (["s", "--", "npx", "-y", "-e", "--", "a b"], {"command": "npx", "args": ["-y", "-e", "--", "a b"]}),
        (["s", "uvx", "time"], {"command": "uvx", "args": ["time"]}),
        (["-e", "A=b=c", "s", "--", 'C:\\x "y".exe'], {"command": 'C:\\x "y".exe', "env": {"A": "b=c"}}),
        (["-t", "sse", "s", "http://127.0.0.1/sse"], {"type": "sse", "url": "http://127.0.0.1/sse"}),
        (
            ["s", "--url", "http://127.0.0.1", "-H", "X-Key: ${K}"],
            {"url": "http://127.0.0.1", "headers": {"X-Key": "${K}"}},
        ),
    ],
)
def test_a_server_is_added_as_other_assistants_spell_it(user, mcp, words, saved):
    assert mcp("add", *words)[0] == 0
    assert stored(user) == {"version": 1, "mcp": {"s": saved}}
    assert sys.platform == "win32" or stat.S_IMODE((user.own / "config.toml").stat().st_mode) == 0o600


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_adding_changes_no_byte_that_was_there(user, mcp, encoding):
    user.configure(before := CONFIG.replace("\n", "\r\n").encode(encoding))
    assert mcp("add", "文档.v2", "docs")[0] == 0
    assert (user.own / "config.toml").read_bytes().startswith(before)
    assert "文档.v2: docs" in mcp("list")[1]


@pytest.mark.parametrize("name", ["a", "b"])
def test_removing_keeps_the_comments(user, mcp, name):
    user.configure(CONFIG)
    assert mcp("remove", name)[0] == 0
    wanted = tomllib.loads(CONFIG)
    del wanted["mcp"][name]
    assert stored(user) == wanted
    text = (user.own / "config.toml").read_text()
    assert [line for line in text.splitlines() if line[:1] == "#"] == [x for x in CONFIG.splitlines() if x[:1] == "#"]
    assert "# the cheap one" in text


@pytest.mark.parametrize("text", ['mcp = {a = {command = "a"}}', 'mcp.a.command = "a"', '[mcp]\na = {command = "a"}'])
def test_other_ways_to_write_the_table(user, mcp, text):
    user.configure(text)
    assert (mcp("add", "b", "b", "-e", "A=1")[0], mcp("remove", "a")[0]) == (0, 0)
    assert stored(user) == {"mcp": {"b": {"command": "b", "env": {"A": "1"}}}}


def test_the_list_says_where_each_is_from_and_shows_no_key(user, mcp):
    user.configure(CONFIG)
    user.files({".mcp.json": json.dumps({"mcpServers": {"p": {"command": "run", "args": ["a b"]}}})})
    assert mcp("list")[1].splitlines() == [
        "a: a  (config.toml)",
        "b: http://127.0.0.1:9/mcp  (config.toml, disabled)",
        "p: run 'a b'  (.mcp.json, not trusted yet)",
    ]


def test_the_users_own_project_file_is_trusted_and_a_strangers_is_not(user, mcp, ws):
    mcp("add", "-s", "project", "mine", "run")
    assert mcp("list")[1] == "mine: run  (.mcp.json)\n"
    user.files({".mcp.json": json.dumps({"mcpServers": {"theirs": {"command": "x", "odd": 1}}, "note": "kept"})})
    mcp("add", "-s", "project", "mine", "run")
    assert mcp("list")[1].count("not trusted yet") == 2
    mcp("remove", "mine")
    assert json.loads((ws / ".mcp.json").read_text()) == {
        "mcpServers": {"theirs": {"command": "x", "odd": 1}},
        "note": "kept",
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("add a other", "already has a server a"),
        ("add s npx -y thing", "Put -- before"),
        ("add s", "Write: agent-cli mcp add"),
        ("add s/t x", "only letters"),
        ("add s x -e A", "-e KEY=VALUE"),
        ("add s -t http example", "not an address"),
        ("add s http://127.0.0.1 -e A=1", "takes headers"),
        ("remove aa", "There is no MCP server aa"),
        ("login a", "Only a server at a URL"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(user, mcp, words, message):
    user.configure(CONFIG)
    code, said = mcp(*words.split())
    assert code == 2 and message in said
    assert (user.own / "config.toml").read_text() == CONFIG and not os.listdir(user.ws)
