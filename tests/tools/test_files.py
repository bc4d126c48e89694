"""The path gate, the writer and reading."""

import codecs
import os
import random
import resource
import subprocess

import pytest
from server import action, answer
from user import PROGRAM, snapshot

from agent_cli.core.encoding import decode
from agent_cli.core.errors import ToolError
from agent_cli.workspace.editing import replace

CHINESE = "# 这是一个用来计算总价的函数，请不要修改\n"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc", "a\nb", "x\ny", b"x\r\ny\r\nc"),
        (b"a\r\nb\nc\r\n", "b", "b\nb2", b"a\r\nb\nb2\nc\r\n"),
        (b"a\rb\rc", "a\nb", "x\ny", b"x\ry\rc"),
        (b"k=1", "k=1", "k=1\n", b"k=1\n"),
        (b"k=1", "k=1\n", "k=2\n", b"k=2"),
        (codecs.BOM_UTF8 + b"k=1", "k=1", "k=2", codecs.BOM_UTF8 + b"k=2"),
        (b"# caf\xe9\nn=1", "n=1", "n=2", b"# caf\xe9\nn=2"),
        (b"# \xc4\xe3\nn=1", "n=1", "n=2", b"# \xc4\xe3\nn=2"),
        ((CHINESE + "n=1").encode("gbk"), "总价", "单价", (CHINESE.replace("总价", "单价") + "n=1").encode("gbk")),
        ("a=1\r\n".encode("utf-16"), "a=1\n", "a='你'\nb\n", "a='你'\r\nb\r\n".encode("utf-16")),
        (b"n=1\n", "1", "'你'", "n='你'\n".encode()),
        (
            b"def f():\n\tif a:\n\t\treturn 1\n",
            "    if a:\n        return 1\n",
            "    if b:\n        return 2\n",
            b"def f():\n\tif b:\n\t\treturn 2\n",
        ),
        (b"def f():\n    a = 1\n", "a = 1\n", "a = 1\nb = 2\n", b"def f():\n    a = 1\nb = 2\n"),
        (b"a,\nb,\nc,\n", "a,\nb,\nc,\n", "...rest,\n", b"...rest,\n"),
        (b"a = get_user(1)\n", "get_user\n", "fetch\n", b"a = fetch(1)\n"),
    ],
)
def test_an_edit_changes_no_other_byte(user, ws, before, old, new, after):
    user.files({"f": before})
    (ws / "f").chmod(0o755)
    assert user.call("EDIT_FILE", path="f", old=old, new=new).ok
    assert (ws / "f").read_bytes() == after
    assert (ws / "f").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "gbk", "latin-1"])
def test_random_edits_keep_everything_around_them(codec):
    rng = random.Random(codec)
    words = ["value", " = ", "\n", "\r\n", "\t", "café " if codec == "latin-1" else "这是一个文件的内容"]
    for _ in range(60):
        front, back = ("".join(rng.choices(words, k=rng.randrange(30))) for _ in range(2))
        edited = replace(decode(f"{front}OLD{back}".encode(codec)), "OLD", "the new text", every=False)
        assert edited == f"{front}the new text{back}".encode(codec)


def test_an_edit_of_arbitrary_bytes_is_exact_or_refused():
    rng, done = random.Random(1), 0
    for _ in range(200):
        front, back = (bytes(rng.choices(range(1, 256), k=rng.randrange(20))) for _ in range(2))
        try:
            edited = replace(decode(front + b"\n old \n" + back), "old", "new!", every=False)
        except ToolError:
            continue
        assert edited == front + b"\n new! \n" + back
        done += 1
    assert done > 150


@pytest.mark.parametrize(
    ("before", "old", "new", "told"),
    [
        (b"x\ny\nx\n", "x", "z", "lines 1, 3"),
        (b"total = price * count\n", "total = prise * count", "z", "total = price * count"),
        (b"  a  b\n a b \n", "a\tb", "z", "2 places"),
        ("# le café est très agréable\nn=1".encode("latin-1"), "n=1", "n='你'", "cannot hold"),
        (b"a\0b\1\2", "a", "c", "binary"),
    ],
)
def test_a_doubtful_edit_is_refused(user, ws, before, old, new, told):
    user.files({"f": before})
    assert told in user.call("EDIT_FILE", path="f", old=old, new=new).output
    assert (ws / "f").read_bytes() == before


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
    "path", ["../other/x", "out/x", "{other}/x", "~/n.txt", "a/../../other/x", "..\\other\\x", "C:\\x"]
)
def test_no_tool_leaves_the_workspace(user, ws, tmp_path, server, path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "x").write_text("canary")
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
    assert text == "".join(f"line {n}\n" for n in range(1, 700))


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("a.py", "x = 1", "x = ("), ("a.json", "[1]", "[1,"), ("a.toml", "a = 1", "a =")]
)
def test_a_new_syntax_error_is_reported_at_once(user, name, good, bad):
    user.files({name: good})
    assert "syntax error" in user.call("EDIT_FILE", path=name, old=good, new=bad).output
    assert "syntax error" not in user.call("EDIT_FILE", path=name, old=bad, new=bad + " ").output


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
    assert [result.ok for result in user.results] == [False, True]
