import pytest
from server import action
from user import eventually, snapshot, write

from agent_cli.core.errors import ConfigError
from agent_cli.workspace.gate import Workspace


@pytest.fixture
def library(tmp_path):
    write(tmp_path, {"library/a": "one\n", "library/b": "one\n", "library/.env": "A=1", "library/.git/config": ""})
    return tmp_path / "library"


def test_changes_there_are_undone_later_without_the_flag(user, ws, library):
    before = snapshot(library)
    result = user.task(
        action("EDIT_FILE", path="../library/a", old="one", new="two"),
        action("MOVE", source=str(library / "b"), destination="b"),
        action("RUN_COMMAND", command="echo new> ../library/c"),
        add_dir=["../library"],
        sandbox="off",
        yes=True,
    )
    assert result.files_changed == [*((library / name).as_posix() for name in "abc"), "b"]
    assert user.cli("undo").returncode == 0
    assert (snapshot(library), snapshot(ws)) == (before, {})


@pytest.mark.parametrize(
    ("tool", "path", "reason"),
    [
        ("READ_FILE", "../library/.env", "secret"),
        ("CREATE_FILE", "../library/.git/hooks/x", "cannot change .git"),
        ("DELETE_DIR", "../library", "workspace itself"),
        ("CREATE_FILE", "../library-two/x", "outside the workspace"),
    ],
)
def test_the_same_gate_holds_there(user, library, tool, path, reason):
    assert reason in user.call(tool, {"add_dir": [str(library)]}, path=path).output


@pytest.mark.parametrize("folder", ["../missing", "../library/a", "", "..", "../library/.git", "../home", "a\0b"])
def test_a_bad_folder_is_refused(ws, library, tmp_path, folder):
    workspace = Workspace(ws, [tmp_path / "home"])
    with pytest.raises(ConfigError):
        workspace.add(folder)
    assert workspace.roots == (ws,)


@pytest.mark.posix
def test_another_instances_folder_is_not_credited_to_a_running_command(user, ws, library, server):
    server.will(action("RUN_COMMAND", command="touch started; until [ -e go ]; do sleep 0.05; done"))
    process = user.start("run", "x", "-y", "--output-format", "json")
    eventually((ws / "started").exists)
    user.task(action("RUN_COMMAND", command="touch ../library/c"), add_dir=[str(library)], sandbox="off", yes=True)
    user.files({"go": ""})
    assert '"files_changed": ["go", "started"]' in process.communicate()[0]


def test_the_values_of_its_dotenv_file_are_masked(user, library):
    write(library, {".env": "API_TOKEN=zz91-kq77", "a": "zz91-kq77\n"})
    assert user.call("READ_FILE", {"add_dir": ["../library"]}, path="../library/a").output == "1→[secret]\n"
