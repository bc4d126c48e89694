"""A command sees the system, the workspace and the user's toolchains, and can ask for the rest."""

import os
import socket
import sys

import pytest
from server import action, answer
from user import as_an_ordinary_user, git, repository, snapshot, write

from agent_cli import Decision

pytestmark = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "old landlock"], indirect=True)

PERSONAL = [
    ".zshrc", ".bash_history", "Documents/taxes.txt", "code/other/.env", "code/other/main.py", ".mozilla/a/logins.json",
    ".config/google-chrome/Default/Cookies", ".config/nobody-thought-of/state", ".local/share/keyrings/login",
    ".cache/mozilla/entry", ".cargo/credentials.toml", ".claude/history.jsonl", ".pyenv/notes.txt", "own/note",
]  # fmt: skip


def program(path, script):
    write(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)


def test_nothing_personal_can_be_found(run, user, tmp_path):
    write(user.home, dict.fromkeys(PERSONAL, "canary"))
    program(user.home / ".pyenv/versions/3/bin/python", "")
    write(tmp_path, {"elsewhere/file": "canary"})
    user.files({"own.txt": "canary of the workspace"})
    named = " ".join(f"~/{name}" for name in PERSONAL)
    output = run(f"grep -rsh canary {tmp_path} ~ . {named}").output
    assert {line for line in output.splitlines() if "canary" in line} == {"canary of the workspace"}


def test_a_link_into_the_home_opens_nothing(run, user, ws, monkeypatch):
    write(user.home, {"Documents/a": "canary", "Documents/bin/python": "canary"})
    (ws / "link").symlink_to(user.home / "Documents")
    (ws / ".venv").symlink_to(user.home / "Documents")
    monkeypatch.setenv("PATH", f"{ws}/link:{os.environ['PATH']}")
    assert "canary" not in run("cat link/a .venv/a .venv/bin/python ~/Documents/a").output


@pytest.mark.parametrize(
    ("on_path", "installation"),
    [
        (".nvm/versions/node/v22/bin", ".nvm/versions/node/v22"),
        (".pyenv/shims", ".pyenv/versions/3.12"),
        (".cargo/bin", ".rustup/toolchains/stable"),
        ("miniconda3/condabin", "miniconda3/envs/work"),
        (".local/bin", ".local/share/uv/python/cpython-3.13"),
        (".newcomer/shims", ".newcomer/installs/zig/1"),
    ],
)
def test_a_toolchain_in_the_home_just_works(run, user, monkeypatch, on_path, installation):
    write(user.home, {f"{installation}/lib/data": "works", "miniconda3/conda-meta/history": ""})
    program(user.home / installation / "bin/real", 'cat "$(dirname "$0")/../lib/data"')
    program(user.home / on_path / "tool", f"exec ~/{installation}/bin/real")
    monkeypatch.setenv("PATH", f"{user.home / on_path}:{os.environ['PATH']}")
    assert run("tool").output.startswith("works")


def test_a_manager_finds_its_other_folders_but_not_what_they_hold(run, user):
    program(user.home / ".rustup/toolchains/stable/bin/cargo", "")
    write(user.home, {".rustup/update-hashes/stable": "canary"})
    output = run("test -d ~/.rustup/update-hashes && echo found; cat ~/.rustup/update-hashes/stable").output
    assert output.startswith("found")
    assert "canary" not in output


def test_git_knows_who_the_user_is(run, user, ws):
    write(user.home, {".gitconfig": "[include]\npath = dots/me\n", "dots/me": "[user]\nname = Ada\n"})
    assert run("git config user.name").output.startswith("Ada")


def test_a_skills_script_runs(run, user):
    write(user.home, {".claude/skills/pdf/SKILL.md": "---\nname: pdf\ndescription: PDFs\n---\n"})
    program(user.home / ".claude/skills/pdf/fill", "echo filled")
    assert run("~/.claude/skills/pdf/fill").output.startswith("filled")


def test_a_path_is_asked_for_once(run, user, sandbox, answering):
    write(user.home, {"data/a": "wanted", "private": "canary"})
    assert f'needs=["read:{user.home}/data/a"]' in run("cat ~/data/a").output
    asked = answering(Decision(True))
    reading = action("RUN_COMMAND", command="cat ~/data/a ~/private; touch ~/data/b", needs=["read:~/data"])
    again = action("RUN_COMMAND", command="cat ~/data/a", needs=["read:~/data/a"])
    user.task(reading, again, sandbox=sandbox, approve=asked)
    assert [result.output.startswith("wanted") for result in user.results] == [True, True]
    assert "canary" not in user.results[0].output
    assert not (user.home / "data/b").exists()
    assert len(asked) == 1


def test_the_setting_readable_opens_a_path_beforehand(run, user):
    write(user.home, {"data/a": "wanted", "data/.env": "A_TOKEN=canary-8f3a91c2"})
    output = run("cat ~/data/a; rev ~/data/.env | fold -w1", readable=["~/data"]).output
    assert output.startswith("wanted")
    assert "2c19a3f8" not in output.replace("\n", "")


def test_a_path_to_write_can_be_asked_for_but_yes_does_not_grant_it(user, sandbox):
    writing = action("RUN_COMMAND", command="echo a > ~/out/a", needs=["write:~/out/"])
    assert user.task(writing, sandbox=sandbox, yes=True).status == "denied"
    assert not (user.home / "out").exists()
    user.task(writing, sandbox=sandbox, approve=lambda question: True)
    assert (user.home / "out/a").read_text() == "a\n"


def test_the_programs_own_data_cannot_be_asked_for(user, sandbox):
    user.configure("# canary")
    asking = action("RUN_COMMAND", command="cat ~/own/config.toml", needs=["read:~/own"])
    wider = action("RUN_COMMAND", command="cat ~/own/config.toml", needs=["read:~"])
    user.task(asking, wider, sandbox=sandbox, approve=lambda question: True)
    assert [result.ok for result in user.results] == [False, False]


def test_a_socket_is_named_and_can_be_asked_for(run, user, sandbox, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    connect = f"{sys.executable} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        refused = run(connect, allow=["network"])
        asking = action("RUN_COMMAND", command=connect, needs=[f"socket:{path}"])
        user.task(asking, sandbox=sandbox, approve=lambda question: True)
    assert not refused.ok
    assert f'needs=["socket:{path}"]' in refused.output
    assert user.results[0].ok


def test_a_command_can_use_sockets_of_its_own(run):
    code = 'import multiprocessing as m; m.Manager(); print(m.get_context("forkserver").Pool(1).map(abs, [-7]))'
    assert run(f"{sys.executable} -c '{code}'").output.startswith("[7]")


@pytest.mark.parametrize(
    "command",
    [
        f"{sys.executable} -c 'import not_installed'",
        "echo 'Connection refused. Read-only file system. Permission denied.'; exit 1",
        "cat ~/never-made",
    ],
)
def test_the_sandbox_is_not_blamed_for_what_it_did_not_close(run, command):
    assert run(command).output.endswith("[Exit code 1.]")


def test_a_silent_failure_is_explained_for_a_job_too(user, sandbox):
    job = action("RUN_COMMAND", command="sleep 0.7; touch ~/a 2>/dev/null", background=True)
    user.task(job, action("JOB", id=1), sandbox=sandbox)
    assert f'needs=["write:{user.home}/a"]' in user.results[-1].output


def test_modes_and_times_outside_stay(run, user):
    write(user.home, {"a": "1", ".gitconfig": "", ".cargo/bin/tool": ""})
    before = {name: state for name, state in snapshot(user.home).items() if not name.startswith("own")}
    time = (user.home / ".gitconfig").stat().st_mtime_ns
    run("chmod -R 777 ~; chmod 777 ~/a ~/.gitconfig; touch -d 2001-01-01 ~/.gitconfig")
    assert before.items() <= snapshot(user.home).items()
    assert (user.home / ".gitconfig").stat().st_mtime_ns == time


@pytest.mark.parametrize("change", ["echo new >> {}", "chmod 600 {}", "truncate -s 0 {}"])
def test_a_write_does_not_reach_a_files_name_outside(run, user, ws, change):
    write(user.home, {"store/file": "shared\n"})
    (ws / "node_modules").mkdir()
    os.link(user.home / "store/file", ws / "node_modules/file")
    before = snapshot(user.home / "store")
    assert run(change.format("node_modules/file")).ok
    assert snapshot(user.home / "store") == before
    assert snapshot(ws / "node_modules") != before


def test_hard_links_within_the_project_stay_one_file(run, user, ws):
    user.files({"a": "1\n"})
    os.link(ws / "a", ws / "b")
    run("echo 2 >> a")
    assert (ws / "b").read_text() == "1\n2\n"


@pytest.mark.parametrize("command", ["find . -mindepth 1 -delete", "grep -rl e . | xargs sed -i s/e/x/", "mv .git old"])
def test_the_history_survives_a_command_that_does_not_name_it(run, ws, command):
    repository(ws, {"readme": "e"})
    before = snapshot(ws / ".git")
    run(command, yes=True)
    assert snapshot(ws / ".git") == before
    assert "first" in git(ws, "log")


def test_a_toolchain_that_the_user_may_not_enter_stops_no_command(user, server, sandbox, tmp_path, monkeypatch):
    locked = tmp_path / "another-home"
    locked.mkdir(mode=0)
    monkeypatch.setenv("PATH", f"{locked}/.cargo/bin:{os.environ['PATH']}")
    monkeypatch.setenv("CARGO_HOME", f"{locked}/.cargo")
    user.configure(f'sandbox = "{sandbox}"')
    server.will(action("RUN_COMMAND", command="echo $((6 * 7))"), answer())
    as_an_ordinary_user(user, "run", "x")
    locked.rmdir()
    assert server.told.startswith("<observation>42")
