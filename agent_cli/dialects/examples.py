"""Earlier turns that show a small model the form. They are written once and shown in whichever protocol is taught."""

from dataclasses import dataclass
from typing import Any

from ..history.entries import Assistant, Call, Entry, Observation, User
from .formats import attached

Step = tuple[str, dict[str, Any], str]
WINDOW_PER_EXCHANGE = 500


@dataclass
class Exchange:
    files: str
    request: str
    steps: list[Step]
    answer: str
    looked_at: str = ""

    def entries(self) -> list[Entry]:
        entries: list[Entry] = [User(self.request, f"[Files: {self.files}]\n\n{self.looked_at}".strip())]
        for tool, arguments, result in self.steps:
            call = Call(tool, arguments, id=f"eg{EXCHANGES.index(self):03}{len(entries):04}")
            entries += Assistant("", [call], native=True), Observation(call.id, tool, True, result)
        return [*entries, Assistant("", answer=self.answer)]


def _create(path: str, content: str) -> Step:
    return "CREATE_FILE", {"path": path, "content": content}, f"Created {path}."


def _update(path: str, content: str) -> Step:
    return "UPDATE_FILE", {"path": path, "content": content}, f"Changed {path}."


def _move(source: str, destination: str) -> Step:
    return "MOVE", {"source": source, "destination": destination}, f"Moved {source} to {destination}."


def _query(sql: str, result: str) -> Step:
    return "QUERY_DB", {"path": "lib.db", "sql": sql}, result


_WRONG, _RIGHT = "def half(n):\n    return n / 3\n", "def half(n):\n    return n / 2\n"
_LIBRARY = attached("lib.db", "sql\nCREATE TABLE books (title TEXT, pages INTEGER)")
_GAME = attached("game.cfg", "title = Snake\nspeed = 4\nlives = 3\n")

# The most useful come last: a small window has room for only those.
EXCHANGES = [
    Exchange(
        "lib.db",
        "把 lib.db 里 Emma 的 pages 改成 40。",
        [_query("UPDATE books SET pages = 40 WHERE title = 'Emma'", "Done. Rows changed: 1.")],
        "已修改。",
        _LIBRARY,
    ),
    Exchange(
        "lib.db",
        "How many pages has the longest book in lib.db?",
        [_query("SELECT MAX(pages) FROM books", "MAX(pages)\n912")],
        "912 pages.",
        _LIBRARY,
    ),
    Exchange(
        "old/x.bak, old/y.bak, old/notes.txt",
        "Remove the .bak files.",
        [("DELETE_FILE", {"path": path}, f"Deleted {path}.") for path in ("old/x.bak", "old/y.bak")],
        "I removed both .bak files.",
    ),
    Exchange(
        "a.txt",
        "把 a.txt 移到 docs 文件夹，重命名为 b.txt。",
        [_move("a.txt", "docs/b.txt")],
        "已移动。",
        attached("a.txt", "hi\n"),
    ),
    Exchange("none", "Make a folder named img.", [("CREATE_DIR", {"path": "img"}, "Created the folder img.")], "Done."),
    Exchange(
        "net/a.py, net/b.py",
        "RETRY_LIMIT 是多少？在哪个文件里？",
        [],
        "RETRY_LIMIT = 5，在 net/b.py。",
        attached("", "net/b.py:4:RETRY_LIMIT = 5"),
    ),
    Exchange(
        "ui/, net/",
        "Find the .css files.",
        [("SEARCH_FILE", {"pattern": "*.css"}, "ui/main.css")],
        "ui/main.css",
    ),
    Exchange(
        "net/a.py, net/b.py",
        "Which file mentions proxy?",
        [("SEARCH_TEXT", {"pattern": "proxy"}, "net/a.py:9:# no proxy")],
        "net/a.py",
    ),
    Exchange("game.cfg", "How many lives does game.cfg give?", [], "3 lives.", _GAME),
    Exchange(
        "game.cfg",
        "Set the speed in game.cfg to 7.",
        [_update("game.cfg", "title = Snake\nspeed = 7\nlives = 3\n")],
        "The speed is now 7.",
        _GAME,
    ),
    Exchange(
        "a.py, b.py",
        "Rename N to SIZE in a.py and b.py.",
        [_update("a.py", "SIZE = 1\nM = 2\n"), _update("b.py", "from a import SIZE\n")],
        "I changed both files.",
        attached("a.py", "N = 1\nM = 2\n") + "\n" + attached("b.py", "from a import N\n"),
    ),
    Exchange(
        "num.py",
        "给 num.py 添加一个函数 negate(n)。",
        [_update("num.py", _RIGHT + "\n\ndef negate(n):\n    return -n\n")],
        "已添加 negate。",
        attached("num.py", _RIGHT),
    ),
    Exchange(
        "none",
        "一本书 17 元，买 3 本，付 60 元，还剩多少？",
        [("CALCULATOR", {"expression": "60 - 17 * 3"}, "9")],
        "9 元。",
    ),
    Exchange(
        "num.py, test_num.py",
        "A test fails. Fix the code.",
        [
            ("READ_FILE", {"path": "test_num.py"}, "from num import half\n\nassert half(8) == 4\n"),
            ("READ_FILE", {"path": "num.py"}, _WRONG),
            _update("num.py", _RIGHT),
        ],
        "half now divides by 2.",
    ),
    Exchange(
        "none",
        "创建 bin/bye.py，打印 bye；再创建 .nvmrc，内容是 22。",
        [_create("bin/bye.py", 'print("bye")\n'), _create(".nvmrc", "22\n")],
        "已创建。",
    ),
    Exchange("none", "What is 12 times 9 plus 5?", [("CALCULATOR", {"expression": "12 * 9 + 5"}, "113")], "113"),
]


def examples(window: int, only_tool: str = "") -> list[Entry]:
    fitting = [one for one in EXCHANGES if not only_tool or {step[0] for step in one.steps} == {only_tool}]
    return [entry for one in fitting[-max(1, window // WINDOW_PER_EXCHANGE) :] for entry in one.entries()]
