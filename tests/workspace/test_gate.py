"""The gate against the kernel's own answer. FUZZ_ROUNDS=5000 makes the property test a long one."""

import contextlib
import os
import random

import pytest
from server import action
from user import snapshot, write

from agent_cli.core.errors import ToolError
from agent_cli.workspace.gate import Workspace

pytestmark = pytest.mark.posix
NAMES = ["a", "b", "c", "loop"]


def random_path(rng, top):
    path = "/".join(rng.choices([*NAMES * 3, "..", "..", ".", "ws", "out", "new"], k=rng.randint(1, 4)))
    return rng.choice(["", "", "", "", f"{top}/ws/", f"{top}/out/"]) + path


def random_tree(rng, top):
    folders = [top / "ws", top / "out"]
    for folder in folders:
        folder.mkdir(parents=True)
    (top / "ws/loop").symlink_to("loop")
    for _ in range(14):
        place, kind = rng.choice(folders) / rng.choice(NAMES), rng.choice(["folder", "file", "link", "link"])
        if os.path.lexists(place):
            continue
        if kind == "link":
            place.symlink_to(random_path(rng, top))
        elif kind == "file":
            place.touch()
        else:
            place.mkdir()
            folders.append(place)


def identity(path, follow):
    with contextlib.suppress(OSError):
        return os.stat(path, follow_symlinks=follow).st_ino
    return None


@pytest.mark.parametrize("part", range(4))
def test_what_passes_is_inside_and_is_what_the_kernel_finds(tmp_path, part):
    passed = 0
    for seed in range(part, int(os.environ.get("FUZZ_ROUNDS", 24)), 4):
        rng, top = random.Random(seed), tmp_path / str(seed) / "1/2/3/4"
        random_tree(rng, top)
        gate = Workspace(root := top / "ws")
        inside = {path.lstat().st_ino for path in root.rglob("*")}
        for _ in range(60):
            given, use = random_path(rng, top), rng.choice(["read", "create", "remove"])
            found = identity(root / given, follow=use != "remove")
            try:
                real = gate.resolve(given, use)
            except ToolError:
                assert found not in inside, (seed, given, use)
                continue
            passed += 1
            assert ".." not in real.parts and real.is_relative_to(root), (seed, given, use)
            assert not any(map(os.path.islink, [*real.parents, *([] if use == "remove" else [real])])), (seed, given)
            # The kernel refuses `file/.`, which a link may hold; to the gate that is the file.
            assert identity(real, follow=False) == found or (found is None and real.is_file()), (seed, given, use)
    assert passed


@pytest.mark.parametrize("path", ["loop/../o/x", "missing/../o/x", "file/../o/x", "via/x"])
def test_a_path_that_cannot_be_followed_is_refused(user, ws, tmp_path, path):
    write(tmp_path, {"other/x": "outside", "workspace/file": ""})
    for name, target in {"loop": "loop", "o": tmp_path / "other", "via": "loop/../o"}.items():
        (ws / name).symlink_to(target)
    user.task(action("READ_FILE", path=path), action("DELETE_FILE", path=path), action("CREATE_FILE", path=f"{path}2"))
    assert ["cannot be followed" in result.output for result in user.results] == [True] * 3
    assert snapshot(tmp_path / "other").keys() == {"x"}


@pytest.mark.parametrize("path", [".env", "conf/local.txt", "alias", "app/.env.local", "app/chain", "plain"])
def test_every_name_of_a_linked_secret_is_judged(user, ws, path):
    user.files({"conf/local.txt": "hidden words", "app/other.txt": "other words", "id_rsa": "hidden words"})
    links = {".env": "conf/local.txt", "alias": "conf/local.txt", "app/.env.local": "other.txt", "plain": "id_rsa"}
    for name, target in (links | {"app/chain": ".env.local"}).items():
        (ws / name).symlink_to(target)
    user.task(action("READ_FILE", path=path), action("SEARCH_TEXT", pattern="hidden"))
    assert "is a secret file" in user.results[0].output
    assert "hidden words" not in user.results[1].output


def test_an_allowed_secret_is_read_through_its_link(user, ws):
    user.files({"conf/local.txt": "words"})
    (ws / ".env").symlink_to("conf/local.txt")
    assert "words" in user.call("READ_FILE", {"allow_secrets": [".env"]}, path=".env").output


@pytest.mark.parametrize("folder", ["vendor", "node_modules/package", "src/__pycache__"])
def test_a_repository_in_a_folder_that_undo_skips_is_neither_deleted_nor_moved(user, ws, folder):
    user.files({".gitignore": "vendor\n", f"{folder}/.git/HEAD": "ref: refs/heads/main"})
    before, top = snapshot(ws), folder.partition("/")[0]
    user.task(action("DELETE_DIR", path=top), action("MOVE", source=top, destination="moved"), yes=True)
    assert [f"there is one at {folder}/.git" in result.output for result in user.results] == [True, True]
    assert snapshot(ws) == before


def test_a_linked_secret_folder_is_secret_under_its_own_name(user, ws):
    user.files({"keys/config": "canary", "keys2/config": "open"})
    (ws / ".ssh").symlink_to("keys")
    assert "secret file" in user.call("READ_FILE", path="keys/config").output
    assert "canary" not in user.call("SEARCH_TEXT", pattern="can.ry").output
    assert user.call("READ_FILE", path="keys2/config").ok
