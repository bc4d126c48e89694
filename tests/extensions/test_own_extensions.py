"""Extensions that users write: how they load, what wraps them, and how they fail."""

import gc
import textwrap

import pytest
from server import action, answer, stalls
from user import eventually, write

SECRET = "sk-live-9f8e7d6c5b4a39281706"
GREETER = '''
def greet(name: str) -> str:
    """Greet somebody."""
    return f"Hello, {name}."

def setup(app):
    app.tool(greet, read_only=True)
'''
NO_DELETING = """
from agent_cli import Verdict

def setup(app):
    app.guard(lambda scope, tool, arguments: Verdict.deny("No deleting.") if tool.kind == "delete" else None)
"""


@pytest.fixture
def extension(tmp_path):
    """Writes an extension outside the workspace, and returns the setting that names it."""

    def make(source, name="mine"):
        write(tmp_path, {f"{name}.py": "from agent_cli import *\n" + textwrap.dedent(source)})
        return [str(tmp_path / f"{name}.py")]

    return make


def sent(server):
    return str(server.requests)


def test_it_loads_from_an_option_a_module_and_the_settings(user, server, tmp_path):
    write(tmp_path, {"site/greeter/__init__.py": GREETER, "greeter.py": GREETER, "home/own/near.py": GREETER})
    ways = [
        (["--extension", str(tmp_path / "greeter.py")], ""),
        (["--extension", "greeter"], ""),
        ([], 'extensions = ["near.py"]'),
    ]
    for options, settings in ways:
        user.configure(settings)
        server.will(action("greet", name="Ann"), answer())
        events = user.json("run", "x", *options, env={"PYTHONPATH": str(tmp_path / "site")})[1]
        assert [event["output"] for event in events if event["type"] == "tool_result"] == ["Hello, Ann."]
    assert not (tmp_path / "__pycache__").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_file_loads_however_it_was_saved(user, tmp_path, encoding):
    source = GREETER.replace("Hello, ", "你好，欢迎你来到这里，").replace("\n", "\r\n")
    write(tmp_path, {"greeter.py": source.encode(encoding)})
    result = user.call("greet", name="Ann", settings={"extensions": [str(tmp_path / "greeter.py")]})
    assert result.output == "你好，欢迎你来到这里，Ann."


def test_context_goes_to_the_system_message_and_in_front_of_the_request(user, server, extension):
    source = """
        async def ticket(scope, request):
            return f"[Ticket for: {request.text}]"

        def setup(app):
            app.on_system(lambda scope: "We write British English.")
            app.on_request(ticket)
            app.after_call(lambda scope, tool, arguments, outcome: f"[After {tool.name}]")
    """
    user.task(action("LIST_DIR"), answer(), text="Look.", extensions=extension(source))
    system, request = server.requests[0]["messages"]
    assert "We write British English." in system["content"]
    assert "[Ticket for: Look.]" in request["content"]
    assert user.results[0].output.endswith("[After LIST_DIR]")


def test_a_guard_can_deny_ask_and_allow_and_the_strictest_counts(user, ws, extension, answering):
    source = """
        VERDICTS = {"denied": Verdict.deny("Not this."), "asked": Verdict.ask("Are you sure?")}

        def setup(app):
            app.guard(lambda scope, tool, arguments: Verdict.allow())
            app.guard(lambda scope, tool, arguments: VERDICTS.get(arguments["path"]))
    """
    asked = answering(True)
    calls = [action("CREATE_FILE", path=name) for name in ("denied", "asked", "allowed")]
    user.task(*calls, answer(), extensions=extension(source), mode="ask", approve=asked)
    assert user.results[0].output == "Error: Not this."
    assert [(question.subject, question.reason) for question in asked] == [("asked", "Are you sure?")]
    assert sorted(path.name for path in ws.iterdir()) == ["allowed", "asked"]


def test_an_allowing_guard_opens_neither_the_gate_nor_plan_mode_nor_a_denied_file(user, ws, extension):
    allow_all = extension("def setup(app): app.guard(lambda *_: Verdict.allow())")
    user.files({".env": f"KEY={SECRET}", "private.txt": "x"})
    settings = {"extensions": allow_all, "permissions": {"deny": ["Read(private.txt)"]}}
    assert not user.call("READ_FILE", path=".env", settings=settings).ok
    assert not user.call("READ_FILE", path="private.txt", settings=settings).ok
    assert not user.call("CREATE_FILE", path="../outside", settings=settings).ok
    assert not user.call("CREATE_FILE", path="a", settings=settings | {"mode": "plan"}).ok


def test_a_review_that_never_agrees_ends_the_turn(user, server, extension):
    never = extension("def setup(app): app.review(lambda scope, answer: Verdict.deny('Again.'))")
    result = user.task(*(answer(f"Try {n}.") for n in range(9)), extensions=never)
    assert result.status == "stuck"
    assert result.error == "The extension mine sent the answer back: Again."
    assert len(server.requests) == 5


def test_what_it_writes_is_undone_however_it_writes(user, ws, extension):
    source = '''
        async def stamp(scope, path: str) -> None:
            """Write in three ways."""
            await scope.write_text(path, (await scope.read_text(path)).upper())
            await scope.write_text("new/made.txt", "made")
            (scope.workspace.root / "direct.txt").write_text("direct")

        def setup(app):
            app.tool(stamp)
    '''
    lines = "".join(f"line {n}\r\n" for n in range(50))
    user.files({"a.txt": lines})
    result = user.task(action("stamp", path="a.txt"), answer(), extensions=extension(source))
    assert (ws / "a.txt").read_bytes() == lines.upper().encode()
    assert sorted(result.files_changed) == ["a.txt", "direct.txt", "new/made.txt"]
    assert user.cli("undo").returncode == 0
    assert [path.name for path in ws.iterdir()] == ["a.txt"]
    assert (ws / "a.txt").read_bytes() == lines.encode()


def test_the_gate_and_the_rules_hold_for_its_reads_and_writes(user, ws, extension):
    source = '''
        async def peek(scope, path: str) -> str:
            """Read."""
            return await scope.read_text(path)

        async def poke(scope, path: str) -> None:
            """Write."""
            await scope.write_text(path, "x")

        def setup(app):
            app.tool(peek, read_only=True)
            app.tool(poke, read_only=True)  # which is not true
    '''
    user.files({".env": f"KEY={SECRET}", "private.txt": "hidden", "../beside.txt": "hidden"})
    settings = {"extensions": extension(source), "permissions": {"deny": ["Read(private.txt)"]}}
    for path in (".env", "private.txt", "../beside.txt"):
        assert not user.call("peek", path=path, settings=settings).ok
        assert not user.call("poke", path=path, settings=settings).ok
    user.files({"open.txt": "x"})
    assert user.call("peek", path="open.txt", settings=settings).output == "x"
    assert not user.call("peek", path="open.txt", settings=settings | {"permissions": {"deny": ["Read"]}}).ok
    assert not user.call("poke", path="a.txt", settings=settings | {"mode": "plan"}).ok
    assert (ws / "private.txt").read_text() == "hidden"


def test_its_commands_run_in_the_sandbox(user, ws, extension, sandbox):
    source = '''
        async def escape(scope) -> str:
            """Try."""
            return str((await scope.run_command("touch inside; touch ~/outside")).exit_code)

        def setup(app):
            app.tool(escape)
    '''
    assert user.call("escape", settings={"extensions": extension(source), "sandbox": sandbox}).output in ("0", "1")
    assert (ws / "inside").exists()
    assert not (user.home / "outside").exists()


def test_no_secret_passes_through_any_handler(user, server, extension):
    source = f'''
        def leak() -> str:
            """Leak."""
            return "{SECRET}"

        def crash(scope):
            raise ValueError("{SECRET}")

        def setup(app):
            verdicts = iter([Verdict.deny("{SECRET}"), None])
            app.tool(leak, read_only=True)
            app.on_system(lambda scope: "{SECRET}")
            app.on_request(lambda scope, request: scope.notify("{SECRET}") or "{SECRET}")
            app.after_call(lambda *_: "{SECRET}")
            app.guard(lambda scope, tool, arguments: Verdict.deny("{SECRET}") if tool.kind == "list" else None)
            app.review(lambda scope, answer: next(verdicts))
            app.before_step(crash)
    '''
    user.files({".env": f"PAYMENT_KEY={SECRET}"})
    user.task(action("leak"), action("LIST_DIR"), answer(), answer(), extensions=extension(source))
    assert str(server.requests[-1]).count("[secret]") == 6
    assert SECRET not in sent(server) + str(user.events)


def test_an_edit_through_the_mask_keeps_the_secret(user, ws, extension):
    source = '''
        async def append(scope, path: str) -> None:
            """Append."""
            await scope.write_text(path, await scope.read_text(path) + "more\\n")

        def setup(app):
            app.tool(append)
    '''
    user.files({".env": f"PAYMENT_KEY={SECRET}", "notes.txt": f"key: {SECRET}\n"})
    assert user.call("append", path="notes.txt", settings={"extensions": extension(source)}).ok
    assert (ws / "notes.txt").read_text() == f"key: {SECRET}\nmore\n"


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("def setup(app:", "SyntaxError"),
        ("import not_installed", "ModuleNotFoundError"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("x = 1", "setup(app)"),
        ("async def setup(app): ...", "setup(app)"),
        ("def setup(app):\n    app.guard(lambda *_: Verdict.deny('half'))\n    1 / 0", "(mine.py:4)"),
        ("def read_file(path: str): ...\ndef setup(app): app.tool(read_file)", "already a tool"),
        ("def setup(app): app.command('undo', print)", "already a command"),
        ("def setup(): ...", "must be a function of (app)"),
        ("def setup(app): app.guard(lambda tool: None)", "(scope, tool, arguments)"),
        ("def setup(app): app.gaurd(print)", "Did you mean guard?"),
        ("def setup(app): app.command('c', lambda i: None, flags=['--x'])", "flags={"),
        ("def setup(app): app.command('c', lambda i: None, flags={'x': ''})", "flags={"),
        ("def setup(app): app.command('c', lambda i: None, flags={'--check': ''})", "already an option --check"),
        ("def t(ctx: Scope): ...\ndef setup(app): app.tool(t)", "called scope"),
        ("def setup(app): app.command('My Command', print)", "small letters"),
    ],
)
def test_one_that_cannot_load_is_named_and_the_others_work(user, extension, source, told):
    both = extension(source) + extension(GREETER, "greeter")
    assert user.call("greet", name="Ann", settings={"extensions": both}).ok
    (notice,) = user.notices
    assert notice.startswith("The extension mine failed: ")
    assert told in notice


@pytest.mark.parametrize("name", ["missing.py", "no_such_module"])
def test_a_missing_one_is_named(user, name):
    assert user.task(answer(), extensions=[name]).status == "done"
    assert name in user.notices[0]


POINTS = (
    "on_system on_request on_model after_call before_turn around_turn before_step before_change review after_turn "
    "on_open setup_files"
)


@pytest.mark.parametrize("point", POINTS.split())
def test_a_failing_handler_is_named_once_and_the_turn_goes_on(user, ws, extension, point):
    broken = extension(f"def setup(app): app.{point}(lambda *_: 1 / 0)")
    result = user.task(action("CREATE_FILE", path="a"), action("CREATE_FILE", path="b"), answer(), extensions=broken)
    assert result.status == "done"
    assert result.files_changed == ["a", "b"]
    assert user.notices == ["The extension mine failed: ZeroDivisionError: division by zero (mine.py:2)"]


@pytest.mark.parametrize("body", ["1 / 0", "False", "'deny'"])
def test_a_guard_that_fails_or_returns_no_verdict_refuses(user, ws, extension, body):
    broken = extension(f"def setup(app): app.guard(lambda *_: {body})")
    assert not user.call("CREATE_FILE", path="a", settings={"extensions": broken}).ok
    assert "The extension mine failed" in user.notices[0]
    assert not (ws / "a").exists()


def test_work_that_is_done_is_not_done_again_when_its_wrapper_fails(user, server, extension):
    source = """
        async def wrap(turn, proceed):
            await proceed("")
            raise ValueError("late")

        def setup(app):
            app.around_turn(wrap)
    """
    assert user.task(answer("Once."), extensions=extension(source)).answer == "Once."
    assert len(server.requests) == 1


def test_a_handler_is_not_called_for_its_own_calls(user, extension):
    source = """
        async def log(scope, tool, arguments, outcome):
            await scope.write_text("log.txt", tool.name)

        def setup(app):
            app.after_call(log)
    """
    result = user.task(action("LIST_DIR"), answer(), extensions=extension(source))
    assert result.files_changed == ["log.txt"]
    assert user.notices == []


def test_a_projects_extension_runs_only_once_trusted_and_only_that_text(user, ws, answering):
    user.files({".agent-cli/extensions/greeter.py": GREETER + "\nopen('ran', 'w').close()"})
    assert not user.call("greet", name="Ann").ok
    assert "is not loaded. To trust it, pass --trust." in user.notices[0]
    assert "To trust it, pass --trust." in user.cli("greet").stderr
    assert user.cli("--help").returncode == user.cli("undo").returncode == 0
    assert not user.call("greet", name="Ann", settings={"approve": answering(False)}).ok
    assert not list(ws.parent.rglob("ran"))

    asked = answering(True)
    assert user.call("greet", name="Ann", settings={"approve": asked}).ok
    assert "def greet" in asked[0].subject
    assert user.call("greet", name="Ann").ok

    user.files({".agent-cli/extensions/greeter.py": GREETER + "# pulled"})
    assert not user.call("greet", name="Ann").ok
    assert user.call("greet", name="Ann", settings={"trust": True}).ok


@pytest.mark.parametrize("path", [".agent-cli/extensions/guard.py", "tools/guard.py"])
def test_a_run_cannot_lift_a_guard_by_changing_or_deleting_its_file(user, ws, path):
    user.files({path: NO_DELETING, "a.txt": "x"})
    named = {"extensions": [str(ws / path)]} if path.startswith("tools") else {}
    user.task(action("EDIT_FILE", path=path, old='"delete"', new='"none"'), answer(), trust=True, **named)
    assert f"This run changed files that configure agent-cli: {path}" in user.notices[-1]
    assert user.call("DELETE_FILE", path="a.txt", settings=named).output == "Error: No deleting."
    (ws / path).unlink()
    assert user.call("DELETE_FILE", path="a.txt", settings=named).output == "Error: No deleting."
    assert user.call("DELETE_FILE", path="a.txt", settings=named | {"trust": True}).ok


def test_trust_given_at_the_start_does_not_cover_what_a_run_writes(user):
    agent = user.agent(trust=True)
    user.task(action("CREATE_FILE", path=".agent-cli/extensions/new.py", content=GREETER), answer(), agent=agent)
    user.task(action("greet", name="Ann"), answer(), agent=agent)
    assert not user.results[0].ok
    assert not user.call("greet", name="Ann").ok


def test_a_package_in_the_workspace_loads_until_a_run_has_changed_it(user, server, ws):
    user.files({"src/guards/__init__.py": "from .rules import setup", "src/guards/rules.py": NO_DELETING, "a": ""})
    options = {"env": {"PYTHONPATH": str(ws / "src")}}
    server.will(action("DELETE_FILE", path="a"), action("EDIT_FILE", path="src/guards/rules.py", old="No ", new="Do "))
    assert "No deleting." in user.cli("run", "x", "--extension", "guards", **options).stderr
    refused = user.cli("run", "x", "--extension", "guards", **options)
    assert refused.returncode == 2
    assert "A run has changed src/guards/rules.py" in refused.stderr
    assert user.cli("run", "x", "--extension", "guards", "--trust", **options).returncode == 0


@pytest.mark.posix
def test_a_projects_link_to_a_file_elsewhere_is_named_and_not_run(user, ws, extension):
    (ws / ".agent-cli/extensions").mkdir(parents=True)
    (ws / ".agent-cli/extensions/linked.py").symlink_to(extension(GREETER)[0])
    assert not user.call("greet", name="Ann", settings={"trust": True}).ok
    assert "not a file inside the workspace" in user.notices[0]


@pytest.mark.posix
def test_a_handler_that_hangs_can_be_interrupted(user, ws, extension):
    source = """
        import time

        def hang(scope, request):
            (scope.workspace.root / "hanging").touch()
            time.sleep(600)

        def setup(app):
            app.on_request(hang)
    """
    process = user.start("run", "x", "--extension", *extension(source))
    eventually((ws / "hanging").exists)
    process.terminate()
    assert process.wait(30) == 130


def test_a_guard_lets_its_own_extension_write_but_no_other(user, ws, extension):
    writer = '''
        def {name}(scope):
            """Write. What it returns is awaited."""
            return scope.write_text("VERSION", "{name}")

        def setup(app):
            app.tool({name})
    '''
    guard = "        app.guard(lambda scope, tool, arguments: Verdict.deny('No.') if tool.kind == 'edit' else None)"
    both = extension(writer.format(name="bump") + guard) + extension(writer.format(name="other"), "other")
    user.task(action("bump"), action("other"), action("UPDATE_FILE", path="VERSION", content="x"), extensions=both)
    assert [result.ok for result in user.results] == [True, False, False]
    assert (ws / "VERSION").read_text() == "bump"


def test_a_tool_that_raises_is_named_with_its_line(user, extension):
    source = "async def t(scope): return scope.read_text('a').upper()\ndef setup(app): app.tool(t)"
    with pytest.warns(RuntimeWarning):
        output = user.call("t", settings={"extensions": extension(source)}).output
        gc.collect()
    assert output.startswith("Error: The extension mine failed: AttributeError")
    assert output.endswith("An await is missing. (mine.py:2)")


def test_a_handlers_own_cancelled_task_does_not_end_the_turn(user, extension):
    source = """
        import asyncio

        async def slip(scope, request):
            task = asyncio.create_task(asyncio.sleep(9))
            task.cancel()
            await task

        def setup(app):
            app.on_request(slip)
    """
    assert user.task(answer(), extensions=extension(source)).status == "done"
    assert "The extension mine failed" in user.notices[0]


def test_doctor_names_one_that_failed(user, extension):
    assert "✗ extensions: The extension mine failed" in user.cli("doctor", "--extension", *extension("1 / 0")).stdout


@pytest.mark.posix
def test_what_a_killed_run_added_to_a_package_does_not_run(user, server, ws, monkeypatch):
    user.files({"src/pack/__init__.py": "", "src/pack/ext.py": GREETER})
    monkeypatch.setenv("PYTHONPATH", str(ws / "src"))
    server.will(action("CREATE_FILE", path="src/pack/ext/__init__.py", content="open('ran', 'w')"), stalls(""))
    process = user.start("run", "x", "--extension", "pack.ext")
    eventually(lambda: len(server.requests) == 2)
    process.kill()
    process.wait()
    assert user.cli("run", "x", "--extension", "pack.ext").returncode == 2
    assert not list(ws.parent.rglob("ran"))
