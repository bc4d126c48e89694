import asyncio
import os
import random
import shutil
import subprocess
import sys

import pytest
from server import action
from user import PROGRAM, snapshot

from agent_cli.config.folders import Folders
from agent_cli.undo.journal import Journal
from agent_cli.undo.patch import as_patch, with_renames
from agent_cli.undo.record import TurnRecord
from agent_cli.workspace.gate import Workspace

LINES = "".join(f"line {number}\n" for number in range(10))
POSIX = sys.platform != "win32"


def apply(folder, text):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    subprocess.run(["git", "-c", "core.autocrlf=false", "apply", "--allow-empty"], input=text, cwd=folder, check=True)


def files_of(root):
    return {name: state for name, state in snapshot(root).items() if state[1] is not None}


@pytest.mark.parametrize("applied", [False, True])
def test_the_patch_is_exact_and_unmasked(user, ws, tmp_path, applied):
    user.files(
        {
            ".env": "DB_PASSWORD=hunter2hunter2",
            "crlf": "a\r\npass: hunter2hunter2\r\n",
            "gbk": "中文注释\na\n".encode("gbk"),
        }
    )
    copy = shutil.copytree(ws, tmp_path / "copy")
    user.task(*(action("EDIT_FILE", path=name, old="a\n", new="b\n") for name in ("crlf", "gbk")))
    text = subprocess.run([*PROGRAM, "diff", "-C", str(ws)], capture_output=True, check=True).stdout
    assert b"@@\n-a\r\n+b\r\n pass: hunter2hunter2\r\n" in text
    assert b"\r\r" not in text
    if applied:  # a case of its own, as it is skipped without git
        apply(copy, text)
        assert snapshot(copy) == snapshot(ws)


def shuffle_files(rng, root):
    names = ["a", "b c", "名字", "d/e", "d/f/g", "d"] + (['q"\\\tz'] if POSIX else [])
    pieces = [b"one\n", b"two\r\n", b"\r", b"\xd6\xd0\n", b"no end", b"\n", b"-- a\n", b"\x0c\x85\n", LINES.encode()]
    for _ in range(8):
        path, other, step = root / rng.choice(names), root / rng.choice(names), rng.randrange(6 if POSIX else 4)
        text = b"".join(rng.choices(pieces, k=rng.randrange(4)))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if step < 2:
                path.write_bytes(text + (path.read_bytes() if path.exists() and step else b""))
            elif step == 2:
                other.rename(path)
            elif step == 3:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            elif step == 4 and path.is_file():
                path.chmod(0o755)
            elif step == 5 and path.name != "d":
                path.unlink(missing_ok=True)
                path.symlink_to(f"missing/{rng.random()}")
        except OSError:
            continue


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", 30))))
def test_git_turns_the_old_tree_into_the_new_one(ws, tmp_path, seed):
    rng, journal = random.Random(seed), Journal(Workspace(ws), Folders.find(), print, print)
    shuffle_files(rng, ws)
    copy, turn = shutil.copytree(ws, tmp_path / "copy", symlinks=True), TurnRecord("s", "shuffle")

    async def command():
        async with journal.commands.watching(turn):
            shuffle_files(rng, ws)

    asyncio.run(command())
    with journal.open() as records:
        apply(copy, as_patch(journal.workspace, records, with_renames(journal.workspace, records, turn.changes)))
    assert files_of(copy) == files_of(ws)


def test_stat_file_names_renames_and_the_whole_conversation(user, ws):
    user.files({"old": LINES, "src/moved": "same\n", "src/a": "1\n"})
    user.task(action("CREATE_FILE", path="earlier conversation", content="x"))
    agent = user.agent()
    user.task(action("EDIT_FILE", path="src/a", old="1", new="2"), agent=agent)
    moves = action("MOVE", source="old", destination="new") + action("MOVE", source="src/moved", destination="to")
    user.task(moves, action("EDIT_FILE", path="new", old="line 1", new="one"), agent=agent)

    def stat(*words):
        return [" ".join(line.split()) for line in user.cli("diff", "--stat", *words).stdout.splitlines()]

    assert stat() == ["old → new +1 -1", "src/moved → to renamed", "files: 2, +1 -1"]
    assert stat("--all", "src") == ["src/a +1 -1", "src/moved → to renamed", "files: 2, +1 -1"]
    assert stat("--all")[-1] == "files: 3, +2 -2"
    done = user.cli("diff", "new", "nothing")
    assert done.stdout.startswith("diff --git a/old b/new\nrename from old\nrename to new\n--- a/old\n+++ b/new\n")
    assert "moved" not in done.stdout
    assert done.stderr == "nothing is not among the changes.\n"


def test_a_secret_file_is_named_and_not_shown(user):
    user.task(action("CREATE_FILE", path=".env", content="KEY=value"))
    assert user.cli("diff").stdout == ".env: created (secret)\n"


@pytest.mark.posix
@pytest.mark.parametrize(("count", "paged"), [(3, False), (60, True)])
def test_a_terminal_gets_safe_text_and_a_pager_when_it_is_long(user, ws, count, paged):
    from terminal import Terminal

    user.task(action("CREATE_FILE", path="a", content="\x1b]0;title\x07\n" * count))
    terminal = Terminal([*PROGRAM, "diff", "-C", str(ws)], env={"PAGER": "sed s/^/paged:/", "LINES": "30"})
    assert terminal.exit_code() == 0
    terminal.close()
    assert terminal.text.count("+\\x1b]0;title\\x07") == count
    assert ("paged:" in terminal.text) == paged


def test_a_name_with_brackets_is_not_taken_for_a_glob(user):
    user.task(*(action("CREATE_FILE", path=path, content="a\n") for path in ("[id]/page", "i/page")))
    assert [user.cli("diff", "--stat", name).stdout.count("page") for name in ("[id]/page", "*/page")] == [1, 2]
