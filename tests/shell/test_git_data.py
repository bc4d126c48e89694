"""Which repository a command may write to, and commits in the sandbox."""

import os
import shutil
import subprocess

import pytest
from user import git, repository, snapshot, write

COMMIT = "git -c user.name=a -c user.email=a@example.com commit --allow-empty -m second"


@pytest.fixture
def other(tmp_path):
    repository(tmp_path / "other", {"a": "1"})
    return tmp_path / "other"


def test_a_worktree_of_a_bare_clone_commits(run, other, ws, tmp_path):
    git(tmp_path, "clone", "--bare", "other", "bare.git")
    git(tmp_path / "bare.git", "worktree", "add", str(ws), "main")
    assert "first" in run("git status && git log").output
    assert run(COMMIT, allow=["git"]).ok
    assert "second" in git(tmp_path / "bare.git", "log")


def test_a_submodule_commits(run, user, other, ws):
    repository(ws, {"a": "1"})
    git(ws, "-c", "protocol.file.allow=always", "submodule", "add", str(other), "sub")
    user.ws = ws / "sub"
    assert run(f"{COMMIT} && ! touch ../.git/planted", allow=["git"]).ok


@pytest.mark.parametrize("target", ["logs", "", "worktrees/theirs", "link", "commondir"])
def test_a_planted_git_file_opens_no_other_repository(run, other, ws, tmp_path, target):
    git(other, "worktree", "add", str(tmp_path / "theirs"))
    if target == "link":
        os.symlink(other / ".git", ws / ".git")
    elif target == "commondir":
        own = {"HEAD": "ref: refs/heads/main", "gitdir": str(ws / ".git"), "commondir": str(other / ".git")}
        write(ws / "worktrees/x", own)
        write(ws, {".git": "gitdir: worktrees/x"})
    else:
        write(ws, {".git": f"gitdir: {other}/.git/{target}\n"})
    before = snapshot(other)
    assert "ran" in run(f"touch {other}/.git/hooks/x {other}/.git/{target}/x; echo ran", allow=["git"]).output
    assert snapshot(other) == before


def test_a_planted_link_uncovers_nothing(commands, ws, bubblewrap):
    os.symlink("/proc", ws / ".git")
    assert commands(f"test -e /proc/{os.getpid()}/status") == ["[Exit code 1.]"]


def test_a_repository_inside_under_another_name_is_shielded(commands, other, ws, bubblewrap):
    git(ws, "clone", "--bare", str(other), ".bare")
    write(ws, {".git": "gitdir: ./.bare"})
    assert "Read-only" in commands("touch .bare/hooks/x")[0]


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
def test_a_commit_that_needs_a_signing_key_says_what_to_do(run, user, ws):
    repository(ws, {"a": "1"})
    (user.home / ".ssh").mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", user.home / ".ssh/key"], check=True)
    for name, value in {
        "gpg.format": "ssh",
        "commit.gpgsign": "true",
        "user.signingkey": user.home / ".ssh/key",
    }.items():
        git(ws, "config", name, str(value))
    assert "hides the signing key" in run(COMMIT, allow=["git"]).output
    assert any("your own terminal" in notice for notice in user.notices)


def test_a_rebase_can_be_continued(run, user, ws):
    write(user.home, {".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n"})
    repository(ws, {"a": "1\n"})
    for branch in ("theirs", "ours"):
        git(ws, "checkout", "-b", branch, "main")
        user.files({"a": f"{branch}\n"})
        git(ws, "commit", "-am", branch)
    assert run("git rebase theirs; echo both > a; git add a; git rebase --continue", allow=["git"]).ok
    assert git(ws, "log", "--format=%s").split() == ["ours", "theirs", "first"]


def test_git_status_with_lfs_needs_no_grant(run, user, ws):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    git(ws, "lfs", "install", "--skip-repo")
    repository(ws, {".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "one"})
    user.files({"a.bin": "two"})
    assert run("git status --short").output == " M a.bin\n[Exit code 0.]"
