import pytest
from server import action
from user import snapshot

from agent_cli import Decision


class Asked(list):
    def __init__(self, decision):
        self.decision = decision

    def __call__(self, question):
        self.append(question)
        return self.decision


CHANGES = [
    action("CREATE_FILE", path="b"),
    action("EDIT_FILE", path="a", old="1", new="2"),
    action("DELETE_FILE", path="a"),
    action("MOVE", source="a", destination="b"),
    action("CREATE_DIR", path="d"),
    action("QUERY_DB", path="x.db", sql="CREATE TABLE t (a)"),
    action("REMEMBER", text="a fact"),
]


def test_plan_changes_nothing_even_with_yes(user, ws):
    user.files({"a": "1"})
    before = snapshot(ws)
    user.task(*CHANGES, mode="plan", yes=True)
    assert ["Plan mode" in result.output for result in user.results] == [True] * len(CHANGES)
    assert snapshot(ws) == before


def test_ask_shows_the_diff_and_a_reason_reaches_the_model(user, ws, server):
    user.files({"a": "1"})
    before, asked = snapshot(ws), Asked(Decision(False, reason="use tabs"))
    user.task(action("READ_FILE", path="a"), *CHANGES, mode="ask", approve=asked)
    assert len(asked) == len(CHANGES)
    assert "-1\n" in asked[1].diff
    assert "use tabs" in server.told
    assert snapshot(ws) == before


@pytest.mark.parametrize(
    "other", ["git status; rm x", "git status && rm x", "git status $(rm x)", "git status\nrm x", "git stash"]
)
def test_always_covers_only_its_own_kind(user, other):
    asked = Asked(Decision(True, always=True))
    user.task(
        *(action("RUN_COMMAND", command=command) for command in ("git status", "git status -s", other)),
        sandbox="off",
        approve=asked,
    )
    assert [question.subject for question in asked] == ["git status", other]


def test_without_a_sandbox_and_anyone_to_ask_a_command_is_refused(user, ws):
    assert user.task(action("RUN_COMMAND", command="touch a"), sandbox="off").status == "denied"
    assert not (ws / "a").exists()


def test_a_change_made_while_the_question_was_open_is_kept(user, ws):
    user.files({"a": "1"})
    shown = []

    def approve_only_the_first(question):
        user.files({"a": "1 mine"})
        shown.append(question.diff)
        return len(shown) == 1

    user.task(CHANGES[1], mode="ask", approve=approve_only_the_first)
    assert (ws / "a").read_text() == "1 mine"
    assert ["mine" in str(diff) for diff in shown] == [False, True]
