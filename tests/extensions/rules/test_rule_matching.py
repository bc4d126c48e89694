import random
import subprocess

import pytest
from user import write

from agent_cli.extensions.rules.rule_set import Action, RuleSet
from agent_cli.extensions.rules.rules import Origin, Rule
from agent_cli.shell.command_line import CommandLine


def rulings(root, verdict, *texts):
    return RuleSet(root, [Rule.parse(text, verdict, Origin("test", root, (root,))) for text in texts])


def denies(root, rule, command):
    return bool(rulings(root, "deny", rule).first("deny", Action(["Bash"], command=command)))


@pytest.mark.posix
@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "ls && git  push origin",
        "a | b || c; git push &",
        "ls\ngit push",
        "$\"git\" $'push'",
        "(cd lib; git push)",
        "{ git push; }",
        "if true; then git push; fi",
        'echo "a $(git push) b"',
        "echo `git push`",
        "diff <(git push) a",
        "A=1 B='x y' /usr/bin/git 'push'",
        "g\\it \\\n push",
        ">log 2>&1 git push",
        "sudo -u me timeout 5 git push",
        "echo a | xargs -n1 git push",
        "find . -exec git push {} ;",
        "uv run --quiet git push",
        "git -C lib -c a=b --no-pager push",
        "bash -lc 'ls; git push'",
        "eval git push",
        "echo 'git push' | sh",
        "bash <<'END'\ngit push\nEND",
        "cat <<END\n$(git push)\nEND",
        "cat <<END\nit's\nEND\ngit push",
        "ls # it's\ngit push",
        "echo $((1 << 2))\ngit push",
        "case a in a) git push;; esac",
        "f() { git push; }; f",
    ],
)
def test_a_deny_rule_finds_its_command(ws, command):
    assert denies(ws, "Bash(git push *)", command)
    assert not denies(ws, "Bash(git pull:*)", command)


@pytest.mark.posix
@pytest.mark.parametrize(
    "command",
    ["git pushd", "git commit -m 'a; git push'", "echo git push", "ls # git push", "cat >a <<'E'\ngit push\nE"],
)
def test_a_deny_rule_leaves_mere_text_alone(ws, command):
    assert not denies(ws, "Bash(git push *)", command)


@pytest.mark.posix
@pytest.mark.parametrize(
    ("rule", "command", "expected"),
    [
        ("Bash(curl * | sh)", "curl x | sh", True),
        ("Bash(npm run deploy:*)", "npm run deploy:prod", True),
        ("Bash(ls*)", "lsof", True),
        ("Read(./conf/k.txt)", "cat conf/k.txt", True),
        ("Read(./conf/k.txt)", "cd conf && head -1 <k.txt", True),
        ("Read(./conf/k.txt)", "cat co*/*", True),
        ("Read(./conf/k.txt)", "git show HEAD:conf/k.txt", True),
        ("Read(./conf/k.txt)", "mv conf open", True),
        ("Read(./conf/k.txt)", "echo conf/k.txt >> .gitignore; ls conf", False),
        ("Read(conf/**)", "grep -r x conf", True),
        ("Read(conf/**)", "git commit -m conf/other", False),
        ("Edit(conf/**)", "echo a > conf/new", True),
        ("Edit(conf/**)", "sed -i s/a/b/ conf/k.txt", True),
        ("Edit(conf/k.txt)", "rm -rf conf", True),
        ("Edit(conf/k.txt)", "cp other/k.txt conf/", True),
        ("Edit(conf/**)", "cp conf/k.txt a; sed s/a/b/ conf/k.txt", False),
    ],
)
def test_patterns_and_the_files_that_a_command_names(ws, rule, command, expected):
    write(ws, {"conf/k.txt": ""})
    assert denies(ws, rule, command) == expected


@pytest.mark.posix
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("npm test", True),
        ("cd web && npm test -- 'a;b' 2>&1 | tail -5 >/dev/null", True),
        ("npm test && curl x", False),
        ("npm test $(curl x)", False),
        ("npm test > a.py", False),
        ("npm test 'a", False),
        ("PATH=. npm test", False),
        ("./npm test", False),
        ("cd .. && npm test", False),
        ("npm tests", False),
    ],
)
def test_an_allow_rule_must_cover_every_part(ws, command, expected):
    allowing = rulings(ws, "allow", "Bash(npm test:*)", "Bash(tail *)")
    assert allowing.allows(Action(["Bash"], command=command)) == expected


def test_cmd_has_its_own_quotes():
    line = CommandLine("type a\\b 'x & del y' \"p & q\" ^& # & z", windows=True)
    assert [one.words for one in line.commands] == [["type", "a\\b", "'x"], ["del", "y'", "p & q", "&", "#"], ["z"]]


@pytest.mark.parametrize(
    ("pattern", "covered", "free"),
    [
        (".env", "a/b/.env", "a/.envy"),
        ("./.env.*", ".env.local", ".env"),
        ("/src/*.ts", "src/a.ts", "lib/src/a.ts"),
        ("src/gen/**", "src/gen/a/b", "x/src/gen/a"),
        ("{a,b}/*.{pem, key}", "b/c.key", "c/c.key"),
        ("keys", "a/keys/b", "a/keys2/b"),
        ("keys\\**", "keys/b", "b"),
        ("café.txt", "CAFE\u0301.txt", "cafe.txt"),
        ("~/notes/**", "../home/notes/a", "notes/a"),
        ("//**/*.pem", "../x/a.pem", "a.pe"),
        ("../other/**", "../other/a", "a"),
    ],
)
def test_path_patterns(ws, pattern, covered, free):
    denying = rulings(ws, "deny", f"Read({pattern})")
    assert (denying.withholds(covered), denying.withholds(free)) == (True, False)


@pytest.mark.parametrize(
    ("pattern", "covered", "free"),
    [("a.com", "A.com.", "b.a.com"), ("*.a.com", "c.b.a.com", "a.com"), ("a.*", "a.org", "a.evil.com")],
)
def test_host_patterns(ws, pattern, covered, free):
    (rule,) = rulings(ws, "deny", f"WebFetch(domain:{pattern})").all
    assert (rule.covers_host(covered), rule.covers_host(free)) == (True, False)


PIECES = ["ok", "ok", "bad", " bad ", " ", " ", ";", "&&", "||", "\n", "'", '"', "\\", "$(", ")", "(", "`", "#", "|"]
PIECES += ["{ ", " }", "<<E", "\nE\n", "A=1 ", " 2>&1 ", "$'", "${A:-", "}", "! "]


@pytest.mark.posix
def test_whatever_bash_runs_is_denied_and_not_allowed(ws):
    """Bash is the oracle: random lines, in which `bad` is a function that leaves a mark."""
    chance = random.Random(1)
    lines = ["".join(chance.choices(PIECES, k=chance.randint(2, 9))) for _ in range(1500)]
    lines = [line for line in lines if "bad" in line]
    script = 'ok() { :; }; bad() { echo $n >>ran; }; n=0; for line; do (eval "$line"); n=$((n + 1)); done'
    subprocess.run(["bash", "-c", script, "-", *lines], cwd=ws, stdin=subprocess.DEVNULL, capture_output=True)
    ran = [lines[int(number)] for number in (ws / "ran").read_text().split()]
    allowing = rulings(ws, "allow", "Bash(ok *)")
    assert len(ran) > 40
    assert [line for line in ran if allowing.allows(Action(["Bash"], command=line))] == []
    assert [line for line in ran if not denies(ws, "Bash(bad *)", line)] == []


def test_a_rule_may_name_a_variable_in_front_of_the_command(ws):
    rule = "Bash(STAGE=live deploy *)"
    assert (denies(ws, rule, "ls; STAGE=live deploy now"), denies(ws, rule, "STAGE=test deploy now")) == (True, False)
