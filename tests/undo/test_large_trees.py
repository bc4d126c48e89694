"""The pack and inotify, which only large trees use, must cover what a plain scan does."""

import asyncio
import contextlib
import os
import random
import shutil
import sys
import time

import pytest
from user import snapshot, write

from agent_cli.config.folders import Folders
from agent_cli.undo import pack, scan
from agent_cli.undo.journal import Journal
from agent_cli.undo.record import TurnRecord, changed_files
from agent_cli.workspace.gate import Workspace

FILES = {"a": "1", "d/b": "22", "d/e/c": "333", "f/g": ""}


@pytest.fixture
def journal(ws, monkeypatch):
    monkeypatch.setattr(scan, "WATCHED_FROM", 0)
    monkeypatch.setattr(pack, "PACKED_FROM", 0)
    write(ws, FILES)
    time.sleep(0.06)  # a file that has only just been written is not packed
    return Journal(Workspace(ws), Folders.find(), print, print)


def command(journal, work=lambda: None):
    turn = TurnRecord("s", "command")

    async def watch():
        async with journal.commands.watching(turn):
            work()

    asyncio.run(watch())
    return changed_files(turn.changes)


def stir(rng, root, odd=False):
    names = [
        "a",
        "d",
        "d/b",
        "d/e",
        "d/e/c",
        "f",
        "f/g",
        "f/e",
        "h",
        *(["d/node_modules", "f/pyvenv.cfg"] if odd else []),
    ]
    for _ in range(rng.randrange(5)):
        path, other = root / rng.choice(names), root / rng.choice(names)
        with contextlib.suppress(OSError):
            match rng.choice(["write", "write", "move", "delete", "folder", "mode", "link" if odd else "write"]):
                case "write":
                    path.write_text(str(rng.randrange(100)))
                case "move":
                    path.rename(other)
                case "delete":
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
                case "folder":
                    path.mkdir(parents=True)
                case "mode":
                    path.chmod(rng.choice([0o700, 0o755]))
                case "link":
                    os.link(other, root / f"link{rng.random()}")


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", 10))))
def test_undo_gives_back_the_tree_that_the_user_had_left(journal, ws, seed):
    rng = random.Random(seed)
    for _ in range(6):
        before = snapshot(ws)
        command(journal, lambda: stir(rng, ws))
        if (after := snapshot(ws)) != before:
            assert not journal.undo().left
            assert snapshot(ws) == before
            journal.redo()
            assert snapshot(ws) == after
        stir(rng, ws)
    assert list(journal.store.folder.glob("*.pack"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", 10))))
def test_a_watched_scan_is_the_same_as_a_fresh_one(journal, ws, seed):
    rng, scanner = random.Random(seed), scan.TreeScanner(journal.workspace)
    for _ in range(40):
        assert scanner.scan() == scan.TreeScanner(journal.workspace).scan()
        stir(rng, ws, odd=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_a_watched_tree_is_not_read_again_until_events_are_lost(journal, ws, monkeypatch):
    command(journal)
    with monkeypatch.context() as patch:
        patch.delattr(scan.TreeScanner, "_list")
        assert command(journal, lambda: write(ws, {"d/e/c": "new"})) == ["d/e/c"]

    def flood():
        with open("/proc/sys/fs/inotify/max_queued_events") as limit:
            for _ in range(int(limit.read()) // 2 + 1):
                os.utime(ws / "a"), os.utime(ws / "d/b")
        write(ws, {"f/g": "after the flood"})

    assert command(journal, flood) == ["f/g"]


def test_a_pack_that_was_lost_is_made_again_and_a_damaged_one_is_not_believed(journal, ws):
    command(journal)
    (file,) = journal.store.folder.glob("*.pack")
    file.write_bytes(b"")
    command(journal, (ws / "a").unlink)
    assert journal.undo().done == ["a"]
    file.write_bytes(bytes(file.stat().st_size))
    command(journal, (ws / "d/b").unlink)
    assert journal.undo().left == {"d/b": "gone, and undo cannot bring it back"}


def test_the_smallest_files_are_packed_first(journal, ws, monkeypatch):
    monkeypatch.setattr(pack, "MAX_BASELINE_BYTES", 4)
    command(journal, lambda: write(ws, dict.fromkeys(FILES, "lost")))
    assert list(journal.undo().left) == ["d/e/c"]
    assert [(ws / name).read_text() for name in FILES] == ["1", "22", "lost", ""]


def test_files_can_be_edited_while_another_instance_saves_its_baseline(user, journal, monkeypatch):
    edits = []

    def edit_meanwhile(*arguments):
        edits.append(user.call("EDIT_FILE", path="a", old="1", new="2").ok)
        return pack.write_pack(*arguments)

    monkeypatch.setattr("agent_cli.undo.tree.write_pack", edit_meanwhile)
    assert (command(journal), edits) == ([], [True])
