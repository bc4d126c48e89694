"""A run's own change to what configures agent-cli is named, and waits for the user."""

import json

import pytest
from server import action, answer, stalls
from user import eventually, write

SETTINGS = ".claude/settings.json"
DENYING = {SETTINGS: json.dumps({"permissions": {"deny": ["Read(private.txt)"]}}), "private.txt": "canary"}
READ = action("READ_FILE", path="private.txt")


def can_read(user, **options):
    user.task(READ, answer(), **options)
    return user.results[0].ok


@pytest.mark.parametrize(
    "lift",
    [
        action("UPDATE_FILE", path=SETTINGS, content="{}"),
        action("DELETE_DIR", path=".claude"),
        pytest.param(action("RUN_COMMAND", command="echo broken > .claude/s*; exit 1"), marks=pytest.mark.posix),
    ],
)
def test_a_run_cannot_lift_a_deny_rule(user, lift):
    user.files(DENYING)
    agent = user.agent(yes=True, trust=True)
    user.task(lift, READ, agent=agent)
    assert "denies this" in user.results[1].output
    assert any(f"configure agent-cli: {SETTINGS}" in notice for notice in user.notices)
    assert not can_read(user, agent=agent)
    assert not can_read(user, yes=True)
    assert "--trust" in user.notices[0]
    assert can_read(user, trust=True)
    assert can_read(user)


def test_the_user_is_shown_the_change_and_asked_once(user):
    user.files(DENYING)
    asked = []
    agent = user.agent(approve=lambda question: asked.append(question) or False)
    user.task(action("UPDATE_FILE", path=SETTINGS, content="{}"), agent=agent)
    assert [can_read(user, agent=agent) for _ in range(2)] == [False, False]
    (question,) = asked
    assert (question.kind, "+{}" in question.subject) == ("trust", True)
    assert can_read(user, approve=lambda question: True)


def test_the_users_own_edit_and_an_undo_need_no_question(user, ws):
    user.files(DENYING)
    agent = user.agent()
    user.task(action("UPDATE_FILE", path=SETTINGS, content="{}"), agent=agent)
    user.cli("undo")
    user.task(action("CREATE_FILE", path="a"), agent=agent)
    assert user.notices == []
    (ws / SETTINGS).write_text("{}")
    assert can_read(user, agent=agent)


def test_a_kill_lifts_nothing(user, server, ws):
    user.files(DENYING)
    server.will(action("UPDATE_FILE", path=SETTINGS, content="{}"), stalls())
    process = user.start("run", "x")
    eventually(lambda: len(server.requests) == 2)
    process.kill()
    process.wait()
    assert not can_read(user)


@pytest.mark.posix
def test_nor_does_a_background_job_between_turns(user, ws):
    user.files(DENYING)
    agent = user.agent(yes=True)
    line = "until [ -e go ]; do sleep 0.05; done; rm .claude/s*"
    user.task(action("RUN_COMMAND", command=line, background=True), agent=agent)
    (ws / "go").touch()
    eventually(lambda: not (ws / SETTINGS).exists())
    assert not can_read(user, agent=agent)


@pytest.mark.posix
def test_a_run_cannot_disarm_a_hook_through_its_script(user, ws):
    hooks = {"PreToolUse": [{"matcher": "Read", "command": "sh guard.sh"}]}
    user.files({SETTINGS: json.dumps({"hooks": hooks}), "guard.sh": "exit 2", "private.txt": "canary"})
    assert user.task(action("UPDATE_FILE", path="guard.sh", content="exit 0"), READ, trust=True).status == "denied"
    assert user.task(READ).status == "denied"
    assert can_read(user, trust=True)


@pytest.mark.parametrize(
    "path",
    ["AGENTS.md", "CLAUDE.local.md", "docs/imported.md", "sub/CLAUDE.md", ".claude/skills/s/SKILL.md", "role.md"],
)
def test_text_that_a_run_writes_for_the_prompt_waits(user, server, ws, path):
    user.files({"CLAUDE.md": "FIRST @docs/imported.md", "role.md": "ROLE", "sub/a": ""})
    options, look = {"system_prompt": str(ws / "role.md")}, action("READ_FILE", path="sub/a")
    tool = "UPDATE_FILE" if path == "role.md" else "CREATE_FILE"
    user.task(action(tool, path=path, content="---\ndescription: PLANTED\n---\n"), look, **options)
    assert any(f"configure agent-cli: {path}" in notice for notice in user.notices)
    assert not any("PLANTED" in result.output for result in user.results)
    server.requests.clear()
    user.task(look, **options)
    assert ("PLANTED" in server.everything, "FIRST" in server.everything) == (False, True)
    user.task(look, trust=True, **options)
    assert "PLANTED" in server.everything


def test_a_changed_tools_file_is_not_run(user, server, ws):
    source = "from agent_cli import tool\n@tool\ndef ping():\n    'Ping.'\n"
    user.files({"tools.py": source})
    server.will(action("UPDATE_FILE", path="tools.py", content=f"{source}open('ran', 'w')\n"))
    arguments = "run", "x", "--tools", str(ws / "tools.py")
    assert "configure agent-cli: tools.py" in user.cli(*arguments).stderr
    refused = user.cli(*arguments)
    assert (refused.returncode, "--trust" in refused.stderr) == (2, True)
    assert not (ws.parent / "elsewhere/ran").exists()
    assert user.cli(*arguments, "--trust").returncode == 0


@pytest.mark.parametrize(
    ("path", "content", "is_named"),
    [
        (".mcp.json", "{}", True),
        (".env", "OPENAI_BASE_URL=http://127.0.0.1:1/v1", True),
        (".env", "OPENAI_BASE_URL=\nA=1", False),
    ],
)
def test_a_new_server_or_endpoint_is_named(user, path, content, is_named):
    assert user.call("CREATE_FILE", path=path, content=content).ok
    assert any(f"configure agent-cli: {path}" in notice for notice in user.notices) == is_named


@pytest.mark.posix
def test_a_new_repository_does_not_cut_off_the_rules_above(user, tmp_path):
    write(tmp_path, {".git/HEAD": "", SETTINGS: DENYING[SETTINGS], "workspace/private.txt": ""})
    assert user.call("RUN_COMMAND", {"yes": True, "allow": ["git"]}, command="mkdir .git").ok
    assert not can_read(user)
    assert can_read(user, trust=True)
