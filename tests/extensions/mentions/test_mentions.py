import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from user import write

from agent_cli.extensions.mentions.mentions import Mention, find_mentions
from agent_cli.frontends.chat.completion import ChatCompleter
from agent_cli.workspace.gate import Workspace

NAMES = ["a.py", "app/[id]/page.tsx", "app/(auth)/$x,y.ts", "a b.txt", "it's.md", "文档/说明（一）.md", "i/logo@2x.png"]
NAMES += ["my docs/c.md", "Makefile", "cafe\u0301.txt"]


@pytest.fixture
def found(ws):
    write(ws, dict.fromkeys([*NAMES, "property", "docs/x", "node_modules/@app/x"], ""))
    return lambda text: list(find_mentions(text, ws))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("sentence", ["@{}", "see @{}.", "(@{}), please", "看@{}的内容", "`@{}`?", "@{}: why"])
def test_any_file_name_in_any_sentence(found, name, sentence):
    assert found(sentence.format(name.replace(" ", "\\ "))) == [Mention(name)]
    assert found(sentence.format(f'"{name}"')) == [Mention(name)]


@pytest.mark.parametrize("lines", [":10-20", "#L10-L20", "#L10-20", "#10-20", ":10:5-20:3", "：20-10", ":10-20的"])
def test_line_ranges_as_editors_write_them(found, lines):
    for written in (f"@a\\ b.txt{lines}, ok", f'@"a b.txt"{lines}', f'@"a b.txt{lines.rstrip("的")}"'):
        assert found(written) == [Mention("a b.txt", (10, 20))]


def test_a_no_break_space_need_not_be_typed(ws):
    write(ws, {"shot at 1\u202fPM.png": ""})
    assert list(find_mentions('@"shot at 1 PM.png"', ws)) == [Mention("shot at 1\u202fPM.png")]


def test_neighbours_and_other_spellings(found):
    assert found("@a.py:7:2,@Makefile\n@app\\[id]\\page.tsx @café.txt") == [
        Mention("a.py", (7, 7)),
        *map(Mention, ["Makefile", "app/[id]/page.tsx", "cafe\u0301.txt"]),
    ]


@pytest.mark.parametrize(
    "name", ["gone.py", "a.pyc", "docs/gone", "no/such.txt", "文档/没有.md", "./gone", "Makefil", "app/[no]/page.tsx"]
)
def test_a_mention_that_names_nothing(found, name):
    for sentence in ("see @{}.", "@{}:3-4", "看@{}，好吗"):
        assert found(sentence.format(name)) == [Mention(name, exists=False)]


@pytest.mark.parametrize(
    "text",
    [
        "mail me@a.py or 张三@example.com",
        "@property\n@other\ndef x(): ...",
        "use @pytest.fixture, @app.get or @Override",
        '@app.route("/a.html")',
        "install @types/node @vue/cli@5.0.1 @app/core and react@latest",
        "read @docs:file://a.md and @db:tables/users.csv",
        "thanks @alice, @ noon, a @@ b",
        "https://example.com/@a.py",
        "```\n@a.py\n```",
    ],
)
def test_what_is_no_mention(found, text):
    assert found(text) == []


def test_a_range_attaches_only_its_lines_and_a_miss_gets_a_notice(user, server):
    user.files({"a.py": "".join(f"<{n}>\n" for n in range(1, 40))})
    user.task(text="@a.py:10-12 @a.py:99 @b.py")
    assert [n for n in range(1, 40) if f"<{n}>" in server.told] == [10, 11, 12]
    assert [notice.split()[0] for notice in user.notices] == ["@b.py", "@a.py"]


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("@[id]/p", NAMES[1]),
        ("@auth$", NAMES[2]),
        ("@a\\ b", NAMES[3]),
        ('@"my docs/c', NAMES[7]),
        ("@logo@", NAMES[6]),
        ("@a.py,看@说明", NAMES[5]),
    ],
)
def test_what_is_completed_is_found(found, ws, typed, name):
    completer = ChatCompleter(lambda: Workspace(ws), dict)
    completer._list()
    first = next(completer.get_completions(Document(typed), CompleteEvent()))
    assert found(typed[: first.start_position] + first.text)[-1] == Mention(name)


def test_mentions_attach_but_addresses_and_decorators_do_not(user, server):
    user.files({"a.py": "CONTENT", "src/listed.py": "", "example.com": "NO", "property": "NO"})
    user.task(text="看看@a.py的内容 and @src, mail me@example.com\n@property\ndef x(): ...")
    assert all(attached in server.told for attached in ("CONTENT", "listed.py"))
    assert "NO" not in server.told
