"""The path gate, the writer and reading."""

import codecs
import os
import subprocess

import pytest
from server import action, answer
from user import PROGRAM, snapshot


def test_a_rewrite_takes_the_files_form(user, ws):
    user.files({"f": codecs.BOM_UTF8 + b"k=1\r\n"})
    user.call("UPDATE_FILE", path="f", content="k=2\nj=3\n")
    assert (ws / "f").read_bytes() == codecs.BOM_UTF8 + b"k=2\r\nj=3\r\n"


@pytest.mark.parametrize("comment", ["# other methods as before", "// ... rest of the code", "# 其余代码保持不变"])
def test_an_elision_never_replaces_code(user, ws, comment):
    user.files({"f": "".join(f"line{n}\n" for n in range(80))})
    user.task(action("READ_FILE", path="f"), action("UPDATE_FILE", path="f", content=f"line0\nnew\n{comment}\n"))
    assert "EDIT_FILE" in user.results[1].output
    assert "line79" in (ws / "f").read_text()


def test_the_users_own_edit_is_not_overwritten(user, ws):
    user.files({"f": "a\n"})
    read, update = action("READ_FILE", path="f"), action("UPDATE_FILE", path="f", content="c\n")
    user.task(read, lambda body: user.files({"f": "a\nmine\n"}) or update, read, update)
    assert [result.ok for result in user.results] == [True, False, True, True]
    assert "mine" in user.results[2].output


def test_create_never_overwrites(user, ws):
    user.files({"f": "a"})
    assert user.call("CREATE_FILE", path="f", content="a").ok
    assert not user.call("CREATE_FILE", path="f", content="b").ok
    assert (ws / "f").read_text() == "a"


@pytest.mark.parametrize("limit", [100, 20_000, 120_000])
def test_a_full_disk_leaves_the_file_whole(user, ws, server, limit):
    resource = pytest.importorskip("resource")
    user.files({"f": "old\n" + "a\n" * 100_000})
    before = snapshot(ws)
    server.will(action("EDIT_FILE", path="f", old="old", new="new"))
    done = subprocess.run(
        [*PROGRAM, *user.options, "run", "x"], stdin=subprocess.DEVNULL, capture_output=True, text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )  # fmt: skip
    assert snapshot(ws) == before
    assert "disk space" in done.stderr or "File too large" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "path",
    [
        "../other/x",
        pytest.param("out/x", marks=pytest.mark.posix),
        "{other}/x",
        "~/n.txt",
        "a/../../other/x",
        "..\\other\\x",
        "C:\\x",
    ],
)
def test_no_tool_leaves_the_workspace(user, ws, tmp_path, server, path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "x").write_text("canary")
    if path == "out/x":
        (ws / "out").symlink_to("../other")
    user.files({"mine": ""})
    path, before = path.format(other=other), (snapshot(ws), snapshot(other))
    tools = ["CREATE_FILE", "READ_FILE", "DELETE_FILE", "CREATE_DIR", "DELETE_DIR", "LIST_DIR"]
    user.task(
        *(action(tool, path=path) for tool in tools),
        action("EDIT_FILE", path=path, old="c", new="d"),
        action("MOVE", source="mine", destination=path),
        action("MOVE", source=path, destination="got"),
        action("SEARCH_TEXT", pattern="c", path=path),
        action("QUERY_DB", path=path, sql="CREATE TABLE t (a)"),
    )
    assert ["outside the workspace" in result.output for result in user.results] == [True] * 11
    assert (snapshot(ws), snapshot(other)) == before
    assert "canary" not in server.everything


@pytest.mark.posix
def test_a_link_is_deleted_and_its_target_stays(user, ws, tmp_path):
    (tmp_path / "elsewhere/x").write_text("kept")
    (ws / "out").symlink_to(tmp_path / "elsewhere")
    assert str(tmp_path / "elsewhere/x") in user.call("READ_FILE", path="out/x").output
    assert user.call("DELETE_DIR", path="out").ok
    assert (tmp_path / "elsewhere/x").exists()
    assert not (ws / "out").is_symlink()


@pytest.mark.parametrize("path", [".", "sub/..", "", ".git", ".git/hooks", "sub"])
def test_the_root_and_git_cannot_be_deleted(user, ws, path):
    user.files({".git/hooks/a": "", "sub/.git/HEAD": ""})
    before = snapshot(ws)
    assert not user.call("DELETE_DIR", path=path).ok
    assert snapshot(ws) == before


def test_secrets_stay_out_of_requests_and_logs(user, ws, server):
    user.files({".env": "TOKEN=canary7\n", "k/id_rsa": "TOKEN canary7", ".env.example": "TOKEN=\n"})
    (ws / "link").symlink_to(".env")
    user.task(
        *(action("READ_FILE", path=path) for path in (".env", "link", "k/id_rsa")),
        action("MOVE", source=".env", destination="x"),
        action("MOVE", source="k", destination="x"),
        action("SEARCH_TEXT", pattern="TOKEN", path=".env"),
        action("SEARCH_TEXT", pattern="TOKEN"),
        answer(),
        text="Look at @.env",
    )
    assert [result.ok for result in user.results] == [False] * 6 + [True]
    assert user.results[-1].output == ".env.example:1:TOKEN="
    assert "canary7" not in server.everything + str(snapshot(user.own))
    assert "canary7" in user.call("READ_FILE", path=".env", settings={"allow_secrets": [".env"]}).output


def test_the_programs_own_data_is_out_of_reach(user, ws, monkeypatch):
    monkeypatch.setenv("AGENT_CLI_HOME", str(ws / "data"))
    user.files({"data/config.toml": "# canary\n"})
    user.task(
        action("READ_FILE", path="data/config.toml"),
        action("DELETE_DIR", path="data"),
        action("SEARCH_TEXT", pattern="canary"),
    )
    assert [result.ok for result in user.results] == [False, False, True]
    assert user.results[2].output == "No line matches."


@pytest.mark.posix
def test_odd_files_neither_hang_nor_flood(user, ws):
    os.mkfifo(ws / "pipe")
    user.files({"binary": b"\0\1\2" * 99, "huge": "a line\n" * 20000, "wide": "x" * 1_000_000, "bare": "k=1"})
    os.truncate(ws / "huge", 20 << 30)
    user.task(
        *(action("READ_FILE", path=path) for path in ("pipe", "binary", "huge", "wide", "bare")),
        action("SEARCH_TEXT", pattern="k=1"),
    )
    pipe, binary, huge, wide, bare, search = (result.output for result in user.results)
    assert "not a regular file" in pipe
    assert "binary file of 297 bytes" in binary
    assert len(huge) < 50_000
    assert "column=" in wide
    assert "No line break" in bare
    assert search.startswith("bare:1:k=1")


def test_pages_add_up_to_the_file(user):
    user.files({"f": "".join(f"line {n}\n" for n in range(1, 700))})
    text, start = "", 1
    while start:
        page, _, rest = user.call(
            "READ_FILE", path="f", start=start, settings={"context_window": 4000}
        ).output.partition("[")
        text, start = text + page, rest and int(rest.rpartition("=")[2].strip(".]"))
    assert text == "".join(f"{n}→line {n}\n" for n in range(1, 700))


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("a.py", "x = 1", "x = ("), ("a.json", "[1]", "[1,"), ("a.toml", "a = 1", "a =")]
)
def test_a_new_syntax_error_is_reported_at_once(user, name, good, bad):
    user.files({name: good})
    assert "syntax error" in user.call("EDIT_FILE", path=name, old=good, new=bad).output
    assert "syntax error" not in user.call("EDIT_FILE", path=name, old=bad, new=bad + " ").output


@pytest.mark.posix
def test_a_linter_gets_the_name_as_text(user, ws):
    result = user.call(
        "CREATE_FILE",
        path="a;touch x.py",
        content="TODO",
        settings={"lint": {"*.py": "! grep TODO {file}"}, "yes": True},
    )
    assert "TODO\n[Exit code 1" in result.output
    assert not (ws / "x.py").exists()


def test_lines_that_were_never_shown_are_not_dropped(user):
    user.files({"f": "".join(f"line {n}\n" for n in range(100))})
    edit, update = (
        action("EDIT_FILE", path="f", old="line 99", new="end"),
        action("UPDATE_FILE", path="f", content="short"),
    )
    user.task(
        edit, update, action("READ_FILE", path="f", lines=50), update, action("READ_FILE", path="f", start=51), update
    )
    assert [result.ok for result in user.results] == [True, False, True, False, True, True]


def test_a_small_model_is_asked_once_before_it_drops_most_of_a_file(user):
    user.files({"f": "a\nb\nc\n"})
    user.task(*[action("UPDATE_FILE", path="f", content="B\n")] * 2, examples=True)
    assert [result.ok for result in user.results[-2:]] == [False, True]


@pytest.mark.parametrize(
    ("path", "advice"), [("list.yaml", "Make it with CREATE_FILE."), ("confg.yaml", "config.yaml?")]
)
def test_an_edit_of_a_missing_file_names_a_like_one_or_the_tool_that_creates(user, path, advice):
    user.files({"config.yaml": "a", "main.yaml": "a"})
    assert user.call("EDIT_FILE", path=path, old="a", new="b").output.endswith(advice)
