"""Without a sandbox, the commands that plainly only read."""

import os

import pytest
from user import git, repository, write

from agent_cli.shell.read_only import only_reads
from agent_cli.workspace.gate import Workspace

HARMLESS = [
    "git status", "git status -sb && git diff", "git diff HEAD~0 -- a.py", "git diff --stat --cached", "ls -la sub",
    "git log --oneline -5 | head -n 3", "git branch --show-current", 'cat "sub/b c.py"', "pwd", "wc -l a.py",
]  # fmt: skip
ASKED = [
    "git status; rm a.py", "git status > x", "git status & rm x", "git status || rm x", "git status\nrm x",
    "ls $(rm x)", "ls `rm x`", "cat %HOME%", "cat ~/x", "cat a=~/x", "cat *", "cat .env", 'cat ".e"nv',
    "cat ../other", "cat -- ../other", "ls /", "tail -f a.py", "wc --files0-from=a.py", "git -c core.pager=x log",
    "git -C .. status", "git stash", "git diff --output=x", "git diff --out=x", "git diff --ext-diff",
    "git diff --no-index a.py .env", "git diff a.py ../other", "git diff HEAD:.env HEAD:a.py", "git log -p",
    "git show HEAD:.env", "git branch new", "git branch -D main", "git status -v", "X=1 ls", "./ls", "git", "",
    "rm a.py", "find . -delete", "ls |",
]  # fmt: skip


@pytest.fixture
def reads(ws):
    repository(ws, {"a.py": "1", "sub/b c.py": "2", ".env": "A=1"})
    write(ws, {"a.py": "3", "../other": "4"})
    return lambda command: only_reads(command, Workspace(ws))


def test_only_plain_reads_pass(reads):
    assert [command for command in HARMLESS + ASKED if reads(command)] == HARMLESS


def test_they_run_with_nobody_to_ask_but_not_in_ask_mode(reads, commands, user):
    assert "a.py" in commands("git status", sandbox="off")[0]
    commands("git status", sandbox="off", mode="ask")
    assert user.events[-1].status == "denied"


def test_a_patch_with_a_secret_in_it_asks(reads, ws):
    write(ws, {".env": "A=2"})
    blobs = git(ws, "rev-parse", "HEAD:.env", "HEAD:a.py").split()
    commands = ["git diff", "git diff --stat -U3", "git diff --stat --check", f"git diff {' '.join(blobs)}"]
    assert [command for command in commands if reads(command)] == []
    assert reads("git diff --stat && git diff a.py")


@pytest.mark.parametrize("name", ["core.fsmonitor", "diff.external", "diff.x.textconv", "filter.x.clean"])
def test_a_repository_that_makes_git_run_a_program_asks(reads, ws, name):
    git(ws, "config", name, "touch ran")
    assert not reads("git status")
    assert not (ws / "ran").exists()


def test_a_hook_that_a_file_tool_could_write_asks(reads, ws):
    git(ws, "config", "core.hooksPath", ".husky")
    assert reads("git diff")
    write(ws, {".husky/post-index-change": ""})
    assert not reads("git diff")


def test_a_planted_program_or_bare_repository_asks(reads, ws, monkeypatch):
    write(ws, {"bin/ls": "", "sub/HEAD": "ref: refs/heads/x", "sub/objects/x": "", "sub/refs/x": ""})
    monkeypatch.setenv("PATH", f"{ws / 'bin'}{os.pathsep}{os.environ['PATH']}")
    assert not reads("ls")
    assert not only_reads("git log", Workspace(ws / "sub"))
