import json

import pytest
from server import action, answer
from user import write

from agent_cli import ConfigError, Decision
from agent_cli.shell.sandbox.sandbox import Sandbox

pytestmark = pytest.mark.posix


def hook(event, command, matcher="", **more):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}]}


def says(**specific):
    return f"echo '{json.dumps({'hookSpecificOutput': specific})}'"


def in_repository(user, hooks):
    user.files({".claude/settings.json": json.dumps({"hooks": hooks})})


def test_exit_2_blocks_with_its_reason_and_the_hook_gets_claude_codes_input(user, ws, tmp_path):
    user.files({"a.py": "old"})
    user.configure(f"[[hooks.PreToolUse]]\nmatcher = 'Edit|Write'\ncommand = 'cat >{tmp_path}/in; echo no >&2; exit 2'")
    session = user.task(action("EDIT_FILE", path="a.py", old="old", new="新"), action("READ_FILE", path="a.py")).session
    assert [result.ok for result in user.results] == [False, True]
    assert user.results[0].output == "Error: A hook blocked this call: no"
    assert (ws / "a.py").read_text() == "old"
    sent = json.loads((tmp_path / "in").read_bytes())
    assert sent["tool_input"] == {"file_path": str(ws / "a.py"), "old_string": "old", "new_string": "新"}
    assert [sent[key] for key in ("hook_event_name", "tool_name", "session_id", "cwd")] == [
        "PreToolUse",
        "Edit",
        session,
        str(ws),
    ]


@pytest.mark.parametrize(
    "reply",
    [
        action("DELETE_FILE", path="kept.txt"),
        action("MOVE", source="kept.txt", destination="b"),
        action("MOVE", source="a", destination="kept.md"),
    ],
)
def test_a_hook_that_protects_files_sees_deletes_and_both_ends_of_a_move(user, reply):
    user.files({"kept.txt": "", "a": ""})
    result = user.task(reply, hooks=hook("PreToolUse", '! grep -q \'file_path": "[^"]*/kept\' || exit 2', "Edit"))
    assert (user.results[0].ok, result.files_changed) == (False, [])


def test_a_failing_or_slow_hook_is_named_and_blocks_nothing(user):
    hooks = hook("PreToolUse", "echo oops >&2; exit 1") | hook("PostToolUse", "sleep 99", timeout=0.2)
    assert user.call("LIST_DIR", {"hooks": hooks}).ok
    assert "exit code 1, which blocks nothing. oops" in user.notices[0]
    assert "stopped after 0.2 s" in user.notices[1]


@pytest.mark.parametrize(("decision", "ok", "questions"), [("deny", False, 0), ("allow", True, 0), ("ask", True, 1)])
def test_a_json_decision(user, decision, ok, questions):
    asked = []
    options = {
        "hooks": hook("PreToolUse", says(permissionDecision=decision, permissionDecisionReason="WHY"), "^Wr.*"),
        "mode": "ask" if decision == "allow" else "auto",
        "approve": lambda question: asked.append(question.reason) or Decision(True),
    }
    assert user.call("CREATE_FILE", options, path="a").ok == ok
    assert ["WHY" in reason for reason in asked] == [True] * questions


def test_a_hook_can_rewrite_a_call_but_not_past_a_deny_rule(user, ws):
    rewrite = says(permissionDecision="allow", updatedInput={"file_path": "b"})
    options = {"hooks": hook("PreToolUse", rewrite)}
    assert not user.call("CREATE_FILE", options | {"permissions": {"deny": ["Edit(b)"]}}, path="a").ok
    assert 'The call ran with {"path": "b"}' in user.call("CREATE_FILE", options, path="a").output
    assert [path.name for path in ws.iterdir()] == ["b"]


def test_if_narrows_a_hook(user):
    hooks = hook("PreToolUse", "exit 2", **{"if": "Bash(git *)"})
    user.task(*(action("RUN_COMMAND", command=line) for line in ("true", "ls; git log")), hooks=hooks, yes=True)
    assert [result.ok for result in user.results] == [True, False]


def test_what_a_hook_changes_is_reported_and_undone(user, ws):
    in_repository(user, hook("PostToolUse", "echo tidy >>a.py; touch $CLAUDE_PROJECT_DIR/b; echo MEND >&2; exit 2"))
    result = user.task(action("CREATE_FILE", path="a.py", content="x\n"), trust=True)
    assert (ws / "a.py").read_text() == "x\ntidy\n"
    assert user.results[0].output.endswith("[From a hook: MEND]\n[A hook then changed: a.py, b]")
    assert (result.files_changed, result.commands) == (["a.py", "b"], [])
    user.cli("undo")
    assert [path.name for path in ws.iterdir()] == [".claude"]


def test_a_repositorys_hooks_run_only_once_that_content_is_trusted(user, server):
    in_repository(user, hook("UserPromptSubmit", 'sh "$CLAUDE_PROJECT_DIR"/say.sh'))
    user.files({"say.sh": "echo SAID"})
    asked = []

    def ran(**options):
        user.task(**options)
        return "SAID" in server.told

    assert not ran(yes=True)
    assert "--trust" in user.notices[0]
    assert ran(approve=lambda question: asked.append(question.subject) or True)
    assert "say.sh" in asked[0]
    assert ran()
    user.files({"say.sh": "echo SAID MORE"})
    assert not ran()


def test_a_repositorys_hook_is_sandboxed_and_the_users_own_is_not(user):
    if Sandbox.find("auto", user.ws).name == "off":
        pytest.skip("no sandbox works here")
    in_repository(user, hook("Stop", "touch ran ~/theirs", sandbox=False))
    own = hook("Stop", "touch ~/mine") | hook("UserPromptSubmit", "touch ~/confined", sandbox=True)
    write(user.home, {".claude/settings.json": json.dumps({"hooks": own})})
    assert user.task(trust=True).files_changed == ["ran"]
    assert [(user.home / name).exists() for name in ("theirs", "mine", "confined")] == [False, True, False]


def test_a_repository_cannot_turn_off_the_users_hooks(user):
    write(user.home, {".claude/settings.json": json.dumps({"hooks": hook("PreToolUse", "exit 2")})})
    user.files({".claude/settings.json": '{"disableAllHooks": true}'})
    assert not user.call("LIST_DIR", {"trust": True}).ok


def test_a_refused_prompt_reaches_no_model(user, server):
    agent = user.agent(hooks=hook("UserPromptSubmit", "if grep -q hunter2; then echo a password >&2; exit 2; fi"))
    result = user.task(text="use hunter2", agent=agent)
    assert (result.status, result.error) == ("denied", "A hook refused this request: a password")
    assert user.task(agent=agent).status == "done"
    assert "hunter2" not in server.everything


def test_a_stop_hook_sends_the_answer_back_but_not_for_ever(user, server):
    once = """grep -q '"stop_hook_active": true' || echo '{"decision": "block", "reason": "ADD TESTS"}'"""
    assert user.task(answer("first"), answer("second"), hooks=hook("Stop", once)).answer == "second"
    assert "ADD TESTS" in server.told
    result = user.task(hooks=hook("Stop", "exit 2"))
    assert (result.status, result.steps) == ("stuck", 5)


def test_continue_false_ends_the_turn(user):
    result = user.task(action("LIST_DIR"), hooks=hook("PostToolUse", """echo '{"continue":false,"stopReason":"X"}'"""))
    assert (result.status, result.error, len(user.results)) == ("denied", "A hook ended the turn: X", 1)


def test_the_check_runs_again_on_what_a_stop_hook_changed(user):
    user.files({"n": "1"})
    result = user.task(check="grep -q 1 n", hooks=hook("Stop", "echo 2 > n"), yes=True, max_steps=1)
    assert result.check_passed is False


def test_a_matcher_ignores_case(user, ws):
    user.call("RUN_COMMAND", {"hooks": hook("PreToolUse", "exit 2", "bash"), "yes": True}, command="touch a")
    assert not (ws / "a").exists()


@pytest.mark.parametrize(("matcher", "advice"), [("Bash(rm:*)", "under the key if"), ("Edit|Writ", "called Write")])
def test_a_matcher_that_cannot_match_is_named(user, matcher, advice):
    with pytest.raises(ConfigError, match=advice):
        user.task(hooks=hook("PreToolUse", "exit 2", matcher))
