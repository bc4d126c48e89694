"""What a file tool withholds, no command hands over."""

import base64
import random
import string
import sys
from urllib.parse import quote

import pytest
from server import action, answer
from user import git, repository

from agent_cli import Decision
from agent_cli.shell.sandbox.stand_ins import StandIns
from agent_cli.workspace.secrets.contents import read_secret_file
from agent_cli.workspace.secrets.masking import Mask

TOKEN = "Zq7xK2vP9mW4tR8nB3yL"
SECRET_FILES = {
    ".env": f"PORT=8080\nGH_PAT={TOKEN}\n",
    "deep/er/still/.env.production": f"SLACK=https://hooks.example.com/services/{TOKEN}\n",
    ".npmrc": f"//npm.example.com/:_authToken={TOKEN}\n",
    "worker/.dev.vars": f"DB=Server=db;User Id=app;Password={TOKEN}\n",
    "infra/prod.tfvars": f'unheard_of = "{TOKEN}"\n',
    "keys/server.key": f"-----BEGIN PRIVATE KEY-----\n{TOKEN}\n-----END PRIVATE KEY-----\n",
}
COMMIT = "git -c user.name=a -c user.email=a@example.com commit -qm next"
every_sandbox = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "old landlock"], indirect=True)


def spelled_out(command):
    """One character to a line, which no mask can recognise. It shows what the command really got."""
    return f"({command}) | fold -w1"


def got(result):
    return result.output.replace("\n", "")


@every_sandbox
def test_a_command_never_gets_a_file_that_a_rule_denies(run, user):
    user.files({"private/plan.txt": "the merger", "public.txt": "the menu"})
    seen = got(run(spelled_out("grep -rh . ."), permissions={"deny": ["Read(./private/**)"]}))
    assert "the menu" in seen
    assert "merger" not in seen


@every_sandbox
def test_a_command_never_gets_what_a_file_tool_refuses(run, user):
    user.files(SECRET_FILES)
    assert [user.call("READ_FILE", path=name).ok for name in SECRET_FILES] == [False] * len(SECRET_FILES)
    seen = got(run(spelled_out("grep -rh . .; ln .env hard; ln -s .env soft; cat hard soft")))
    assert "PORT=8080" in seen
    assert TOKEN not in seen


@pytest.mark.parametrize("name", ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "NOBODY_THOUGHT_OF", "DEEPSEEK_API_KEY"])
def test_a_secret_variable_is_withheld(run, monkeypatch, name):
    monkeypatch.setenv(name, TOKEN)
    monkeypatch.setenv("NODE_ENV", "production")
    seen = got(run(spelled_out("env")))
    assert "NODE_ENV=production" in seen
    assert TOKEN not in seen


def test_a_token_in_a_remote_is_withheld(run, ws):
    repository(ws, {"a": "1"})
    git(ws, "remote", "add", "origin", f"https://me:{TOKEN}@example.com/a.git")
    seen = got(run(spelled_out("git remote -v")))
    assert "@example.com/a.git" in seen
    assert TOKEN not in seen


def test_a_program_that_merely_loads_the_file_starts(run, user):
    user.files({".env": f"PORT=8080\nDATABASE_URL=postgres://app:{TOKEN}@db:5432/app\nKEY={'ab12' * 16}\n"})
    code = "import os, urllib.parse as u; e = os.environ; print(e['PORT'], u.urlparse(e['DATABASE_URL']).port"
    result = run(f"set -a; . ./.env; {sys.executable} -c \"{code}, len(bytes.fromhex(e['KEY'])))\"")
    assert result.output.startswith("8080 5432 32\n")
    assert "without the real secrets" in result.output


def test_the_user_can_hand_the_secrets_over_with_one_answer(user, sandbox, answering, monkeypatch):
    user.files({".env": f"API_KEY={TOKEN}\n"})
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN[::-1])
    check = f"grep -q {TOKEN[:6]} .env && env | grep -q {TOKEN[::-1][:6]}"
    calls = [action("RUN_COMMAND", command=command, needs=["secrets"]) for command in (check, "cat .env; env")]
    assert user.task(calls[0], sandbox=sandbox, yes=True).status == "denied"
    asked = answering(Decision(True))
    user.task(*calls, sandbox=sandbox, approve=asked)
    assert user.results[0].ok
    assert user.results[1].output.startswith("API_KEY=[secret]\n")
    assert TOKEN[::-1] not in user.results[1].output
    assert len(asked) == 1


@pytest.mark.parametrize("way", ["cut -c1-20", "cut -c14-", "base64", "rev", "od -An -tx1 -w99 | tr -d ' '"])
def test_a_value_that_was_handed_over_is_masked_in_any_usual_shape(run, user, way):
    user.files({".env": f"API_KEY={TOKEN}\n"})
    assert "[secret]" in run(f"cat .env | {way}", allow=["secrets"]).output


@every_sandbox
@pytest.mark.parametrize(
    "command", ["sed -i s/8080/81/ .env", "echo A=1 >> .env", "cp .env t; mv t .env", "cat .env > t; cat t > .env"]
)
def test_no_stand_in_reaches_the_real_file(run, user, ws, command):
    user.files({".env": SECRET_FILES[".env"]})
    assert 'needs=["secrets"]' in run(command).output
    assert (ws / ".env").read_text() == SECRET_FILES[".env"]


def test_a_copy_with_a_secret_name_gets_the_real_values(run, user, ws):
    user.files(SECRET_FILES)
    assert run("cp .env .env.local; cp keys/server.key keys/old.key").ok
    assert (ws / ".env.local").read_text() == SECRET_FILES[".env"]
    assert (ws / "keys/old.key").read_text() == SECRET_FILES["keys/server.key"]


@pytest.mark.parametrize("staging", ["git add -A", "cp .env notes; git add notes"])
def test_no_stand_in_reaches_a_commit(run, user, ws, staging):
    repository(ws, {"a": "1"})
    user.files({".env": SECRET_FILES[".env"]})
    assert "stand-ins" in run(f"{staging} && {COMMIT}", allow=["git"]).output
    assert "GH_PAT" not in git(ws, "log", "-p") + git(ws, "diff", "--cached")


def test_a_tracked_secret_file_is_no_change_to_git(run, user, ws):
    repository(ws, {".env": SECRET_FILES[".env"], "a": "1"})
    user.files({"a": "2", ".env": SECRET_FILES[".env"]})
    assert run("git status --short").output.startswith(" M a\n[")
    assert run(f"git add -A && {COMMIT}", allow=["git"]).ok
    assert git(ws, "show", "HEAD:.env") == SECRET_FILES[".env"]
    assert TOKEN not in got(run(spelled_out("cat .env"))) + run("git show HEAD:.env").output


def test_a_secret_file_made_in_a_turn_is_withheld_from_the_next_command(user, ws, sandbox):
    agent = user.agent(sandbox=sandbox)
    user.task(action("RUN_COMMAND", command="mkdir -p a/b"), agent=agent)
    user.files({"a/b/.env": f"KEY={TOKEN}\n"})
    user.task(action("RUN_COMMAND", command=spelled_out("cat a/b/.env")), agent=agent)
    assert got(user.results[0]).startswith("KEY=")
    assert TOKEN not in got(user.results[0])


def random_value(chance):
    alphabet = chance.choice([string.ascii_letters + string.digits, string.hexdigits, string.ascii_letters + "0189+/"])
    return "".join(chance.choices(alphabet, k=chance.randint(24, 60)))


def test_a_random_value_is_stood_in_for_under_any_name(tmp_path):
    chance, stand_ins = random.Random(1), StandIns(tmp_path / "stand-ins")
    shapes = ["{}", '"{}"', "'{}'", "https://me:{}@host/db", "https://host/hook?t={}", "a=b;c={}", "{} # old"]
    for number in range(300):
        value, name = random_value(chance), "".join(chance.choices(string.ascii_uppercase, k=5))
        start, end = chance.choice(["", "export ", "# ", "\ufeff"]), chance.choice(["\n", "\r\n", ""])
        file = tmp_path / f".env.{number}"
        file.write_bytes(f"{start}{name}={chance.choice(shapes).format(value)}{end}".encode())
        shown = stand_ins.file_for(file, read_secret_file(file)).read_text()
        assert f"{name}=" in shown
        assert value not in shown, file.read_text()


def test_any_long_piece_of_a_value_is_masked():
    chance = random.Random(2)
    for _round in range(300):
        value = random_value(chance)
        start = chance.randrange(len(value) - 16)
        for shape in (value[start : start + 16], quote(value, safe=""), base64.b64encode(value.encode()).decode()):
            assert shape not in Mask([value])(f"before {shape} after")


def test_an_accent_in_a_secret_file_stops_no_command_in_an_ascii_locale(user, server, bubblewrap):
    user.files({".env": f"# Zoë 的设置\nGH_PAT={TOKEN}\n"})
    server.will(action("RUN_COMMAND", command="cat .env"), answer())
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    user.cli("run", "x", "--yes", env=ascii_locale)
    assert "GH_PAT=" in server.told
    assert TOKEN not in server.told
