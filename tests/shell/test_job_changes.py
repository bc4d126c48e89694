"""What a background job changes is recorded, and what others change meanwhile is not taken for its work."""

import threading
import time

import pytest
from server import action, answer
from user import eventually, python_command, snapshot

UNTIL_TOLD = "until [ -e go ]; do sleep 0.05; done"


@pytest.fixture
def agent(user, sandbox):
    user.files({"a": "old", "b": "old"})
    return user.agent(sandbox=sandbox)


def job(line):
    return action("RUN_COMMAND", command=line, background=True)


def wait_until_a_command_sleeps(user):
    """Its pulse file says so once it has stayed the same for a few beats."""

    def stays_the_same():
        first = [path.read_text() for path in user.own.glob("undo/*/*.pulse")]
        time.sleep(0.5)
        return first and all(first) and first == [path.read_text() for path in user.own.glob("undo/*/*.pulse")]

    eventually(stays_the_same)


def test_a_jobs_changes_are_its_turns(user, ws, agent):
    def once_it_has_worked(body):
        user.files({"go": ""})
        eventually((ws / "c").exists)
        return answer()

    before = snapshot(ws)
    line = f"{UNTIL_TOLD}; rm go; sed -i s/old/new/ a; rm b; touch c; sleep 600"
    result = user.task(job(line), once_it_has_worked, agent=agent)
    assert result.files_changed == ["a", "b", "c"]
    assert user.cli("undo").returncode == 0
    assert snapshot(ws) == before


@pytest.mark.parametrize("ending", ["exit", "sleep 600"])
def test_what_a_job_destroys_after_its_turn_is_undone(user, ws, agent, ending):
    user.task(job(f"{UNTIL_TOLD}; echo new > a; rm go b; {ending}"), agent=agent)
    user.files({"go": ""})
    eventually(lambda: not (ws / "b").exists())
    assert user.cli("undo").returncode == 0
    assert [(ws / name).read_text() for name in "ab"] == ["old", "old"]


def test_what_a_lasting_job_overwrites_between_turns_is_named_and_can_be_restored(user, ws, agent):
    user.task(job(f"{UNTIL_TOLD}; sed -i s/old/new/ a; sleep 600"), agent=agent)
    user.files({"go": ""})
    eventually(lambda: (ws / "a").read_text() == "new")
    assert "a changed between turns, by you or by a job" in user.cli("undo").stderr
    assert user.cli("restore", "a").returncode == 0
    assert (ws / "a").read_text() == "old"


def test_a_job_goes_on_being_recorded_after_its_turn_is_undone(user, ws, agent):
    user.task(job(f"touch c; {UNTIL_TOLD}; rm b; sleep 600"), agent=agent)
    user.cli("undo")
    user.files({"go": ""})
    eventually(lambda: not (ws / "b").exists())
    user.cli("undo")
    assert (ws / "b").read_text() == "old"


@pytest.mark.parametrize("line", ["sleep 600", UNTIL_TOLD], ids=["asleep", "busy"])
def test_the_users_saves_beside_a_job_outlive_undo(user, ws, agent, line):
    user.task(job(line), action("EDIT_FILE", path="a", old="old", new="new"), agent=agent)
    user.files({"b": "mine", "c": "mine"})
    assert user.task(agent=agent).files_changed == []
    assert user.cli("undo").returncode == 0
    assert [(ws / name).read_text() for name in "abc"] == ["old", "mine", "mine"]


def test_a_command_does_not_claim_what_another_conversation_does_meanwhile(user, ws, server, agent, sandbox):
    user.files({"mine.sh": "touch started; exec sleep 600", "other.sh": "echo new > b"})
    server.will(action("RUN_COMMAND", command="sh mine.sh"))
    results = []
    first = threading.Thread(target=lambda: results.append(agent.run("Wait.")))
    first.start()
    eventually((ws / "started").exists)
    wait_until_a_command_sleeps(user)
    edit, script = action("EDIT_FILE", path="a", old="old", new="new"), action("RUN_COMMAND", command="sh other.sh")
    second = user.task(edit, script, sandbox=sandbox)
    agent.cancel()
    first.join()
    assert results[0].files_changed == ["started"]
    assert second.files_changed == ["a", "b"]


SWAPPING = """
import contextlib, os
os.mkdir("folder")
while True:
    for move in ("folder", "d"), ("d", "folder"), ("link", "d"), ("d", "link"):
        with contextlib.suppress(OSError):
            os.rename(*move)
    if os.path.isdir("d") and not os.path.islink("d"):  # a file tool made it while the name was free
        os.rename("d", f"made-{os.urandom(4).hex()}")
    open("swapped", "w").close()
"""


def test_a_job_that_keeps_swapping_a_link_gets_no_file_tool_to_write_outside(user, ws, agent, tmp_path):
    outside = tmp_path / "elsewhere"
    (ws / "link").symlink_to(outside)
    user.files({"swap.py": SWAPPING})
    user.task(job(python_command("import swap")), agent=agent)
    eventually((ws / "swapped").exists)
    outcomes = []
    for number in range(80):
        user.task(action("CREATE_FILE", path=f"d/{number}", content="x"), agent=agent)
        outcomes.append(user.results[0].ok)
    (ws / "swapped").unlink()
    eventually((ws / "swapped").exists, lambda: "the job has stopped swapping")
    assert list(outside.iterdir()) == []
    assert set(outcomes) == {True, False}
