"""What a command destroys comes back, or the user was asked first."""

import os
import random

import pytest
from server import action
from user import as_an_ordinary_user, git, repository, snapshot

from agent_cli import Decision, tool

LARGE = random.Random(0).randbytes(1 << 20) * 22
CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def stored_bytes(user):
    return sum(path.stat().st_size for path in (user.own / "undo").rglob("*"))


@pytest.fixture
def no_room(user, monkeypatch):
    """A workspace with a file that undo has no room for."""
    monkeypatch.setattr("agent_cli.undo.saving.MAX_LARGE_BYTES", 1 << 20)
    user.files({"data/big.bin": LARGE})


@pytest.mark.parametrize("command", ["rm big.bin", "echo x | dd of=big.bin conv=notrunc; chmod 600 big.bin"])
def test_a_large_file_comes_back(user, ws, run, command):
    user.files({"big.bin": LARGE})
    before = snapshot(ws)
    assert run(command).ok
    after = snapshot(ws)
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before
    assert user.cli("redo").returncode == 0
    assert snapshot(ws) == after


def test_a_file_tool_deletes_a_large_file_with_no_question_and_it_comes_back(user, ws):
    user.files({"big.bin": LARGE})
    assert user.call("DELETE_FILE", path="big.bin").ok
    assert "big.bin: deleted (binary or large)" in user.cli("diff").stdout
    user.cli("undo")
    assert (ws / "big.bin").read_bytes() == LARGE


def test_the_holes_of_a_sparse_file_take_no_room(user, ws, run):
    user.files({"disk": "start"})
    os.truncate(ws / "disk", 20 << 30)
    run("rm disk")
    assert stored_bytes(user) < 8 << 20
    assert user.cli("undo").returncode == 0
    assert (ws / "disk").stat().st_size == 20 << 30


def test_a_damaged_copy_of_a_large_file_is_not_believed(user, ws, run):
    user.files({"big.bin": LARGE})
    run("echo small > big.bin")
    next(user.own.glob("undo/*/pieces/*")).write_bytes(b"rot")
    assert "its saved copy is damaged" in user.cli("undo").stderr
    assert (ws / "big.bin").read_text() == "small\n"


@pytest.mark.parametrize("command", ["git clean -fdx", "mv out results"])
def test_ignored_results_come_back_whatever_their_folder_is_called(user, ws, run, command):
    folders = ["out", "build", "dist", "target", "vendor", "node_modules", ".tox", "__pycache__"]
    repository(ws, {".gitignore": "\n".join(folders)})
    user.files({f"{folder}/results.csv": f"{folder},1" for folder in folders})
    before = snapshot(ws)
    assert run(command).ok
    assert not (ws / "out").exists()
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before


def test_what_a_tool_can_make_again_is_not_copied_and_a_move_of_it_is_undone(user, ws, run):
    user.files({"crates/CACHEDIR.TAG": CACHE_TAG, "env/pyvenv.cfg": "", "deps/.package-lock.json": ""})
    user.files({f"{folder}/lib/blob": os.urandom(2 << 20) for folder in ("crates", "env", "deps")})
    before = snapshot(ws)
    run("mkdir old && mv crates env deps old")
    assert stored_bytes(user) < 1 << 20
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before


@pytest.mark.parametrize("command", ["rm -r data", "sh tidy.sh", "echo > data/big.bin", "cat $(rm data/*)", "make"])
def test_a_command_that_could_destroy_what_is_not_saved_is_asked_about(user, ws, no_room, sandbox, command):
    user.files({"tidy.sh": "rm data/big.bin", "Makefile": "all:\n\tsh tidy.sh\n"})
    result = user.task(action("RUN_COMMAND", command=command), sandbox=sandbox)
    assert result.status == "denied"
    assert "Undo cannot bring back: data/big.bin" in result.error
    assert (ws / "data/big.bin").read_bytes() == LARGE


def test_reading_is_not_asked_about_and_everyday_work_or_any_line_only_once(no_room, sandbox, commands, answering):
    asked = answering(Decision(True))
    everyday = "false && npm run build && cargo test && CI=1 uv run python -m pytest -q tests > log"
    lines = ["wc -c data/big.bin | cut -c1", "false && make", everyday, "sh train.sh", "sh train.sh"]
    commands(*lines, sandbox=sandbox, approve=asked)
    assert [question.subject for question in asked] == ["false && make", "sh train.sh"]


def test_what_a_function_of_the_users_destroys_comes_back(user, ws):
    @tool
    def tidy() -> None:
        (ws / "notes").unlink()

    user.files({"notes": "mine"})
    assert user.task(action("tidy"), tools=[tidy]).files_changed == ["notes"]
    assert user.cli("undo").returncode == 0
    assert (ws / "notes").read_text() == "mine"


def test_a_chats_undo_leaves_what_another_chats_command_made(user, ws, sandbox):
    first = user.task(action("RUN_COMMAND", command="echo 1 > first"), sandbox=sandbox)
    second = user.task(action("RUN_COMMAND", command="echo 2 > second"), sandbox=sandbox)
    user.leave()
    assert (first.files_changed, second.files_changed) == (["first"], ["second"])
    user.cli("chat", "-r", first.session, stdin="/undo\n")
    assert list(snapshot(ws)) == ["second"]


def test_a_move_of_what_is_not_saved_is_undone(user, ws, no_room, run):
    before = snapshot(ws)
    run("mv data results", yes=True)
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before


def test_undo_leaves_what_may_be_the_only_copy(user, ws, no_room, run):
    user.files({"notes": "old"})
    run("mkdir packed && tail -c 99 data/big.bin > packed/part && rm data/big.bin && echo new > notes", yes=True)
    done = user.cli("undo")
    assert done.returncode == 1
    assert "packed/part (it may be the only copy of data/big.bin)" in done.stderr
    assert (ws / "packed/part").read_bytes() == LARGE[-99:]
    assert (ws / "notes").read_text() == "old"


def test_a_moved_file_stays_if_its_old_place_is_taken(user, ws, run):
    user.files({"a": "results"})
    run("mv a b")
    user.files({"a": "mine"})
    assert user.cli("undo").returncode == 1
    assert (ws / "b").read_text() == "results"


AGAINST_HISTORY = [
    "find . -mindepth 1 -delete",
    "grep -rl name . | xargs sed -i s/name/longer/",
    "rm -rf .git/objects/??",
    "mv .git history",
]


@pytest.mark.parametrize("command", AGAINST_HISTORY)
def test_the_history_outlives_a_sweeping_command_and_the_files_come_back(user, ws, run, command):
    repository(ws, {"name.txt": "name", "src/name.py": "name"})
    before = snapshot(ws)
    run(command)
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before


@pytest.mark.posix
@pytest.mark.parametrize("command", AGAINST_HISTORY)
def test_without_a_sandbox_undo_does_not_succeed_over_a_damaged_repository(user, ws, command):
    repository(ws, {"name.txt": "name"})
    user.call("RUN_COMMAND", {"sandbox": "off", "yes": True}, command=command)
    assert user.cli("undo").returncode == 1
    assert (ws / "name.txt").read_text() == "name"
    assert list(ws.glob("*/HEAD")) or "delete" in command


def test_everyday_git_is_not_taken_for_damage(user, ws):
    repository(ws, {"a": "1"})
    as_me = "git -c user.name=a -c user.email=a@example.com"
    for step in (f"{as_me} commit -qam more", "git gc -q", f"{as_me} commit -qam again && git repack -qad"):
        user.call("RUN_COMMAND", {"sandbox": "off", "yes": True}, command=f"echo x >> a && {step}")
        assert user.notices == []
    assert git(ws, "rev-list", "--count", "HEAD") == "3\n"


@pytest.mark.parametrize(
    "command",
    [
        "chmod -R 644 src",
        "echo new > src/deep/b; touch src/c; rm src/a; chmod 000 src/deep/b src/deep src",
        "chmod -R 777 .",
    ],
)
def test_modes_that_lock_the_user_out_are_undone(user, ws, server, sandbox, command):
    user.files({"src/a": "1", "src/deep/b": "2"})
    user.configure(f'sandbox = "{sandbox}"')
    before, own_mode = snapshot(ws), ws.stat().st_mode
    server.will(action("RUN_COMMAND", command=command))
    assert as_an_ordinary_user(user, "run", "x").returncode == 0
    done = as_an_ordinary_user(user, "undo")
    assert "Undid" in done.stdout
    assert done.returncode == 0, done.stderr
    assert snapshot(ws) == before
    assert ws.stat().st_mode == own_mode
