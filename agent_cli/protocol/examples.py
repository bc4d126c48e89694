"""Earlier turns that show a small model the form. They are written once and shown in whichever protocol is taught."""

from dataclasses import dataclass
from typing import Any

from ..messages import Assistant, Call, Entry, Observation, User


@dataclass
class Exchange:
    files: str
    request: str
    steps: list[tuple[str, dict[str, Any], str]]
    answer: str

    def entries(self) -> list[Entry]:
        entries: list[Entry] = [User(self.request, f"[Files: {self.files}]")]
        for tool, arguments, result in self.steps:
            call = Call(tool, arguments, id=f"eg{EXCHANGES.index(self):03}{len(entries):04}")
            entries += Assistant("", [call], native=True), Observation(call.id, tool, True, result)
        return [*entries, Assistant("", answer=self.answer)]


_WRONG, _RIGHT = "def half(n):\n    return n / 3\n", "def half(n):\n    return n / 2\n"
_SCHEMA = "sql\nCREATE TABLE books (title TEXT, pages INTEGER)"
_NEGATE = "\n\ndef negate(n):\n    return -n\n"

# The most useful come last: a small window has room for only those.
EXCHANGES = [
    Exchange(
        "none",
        "Make a folder named img.",
        [("CREATE_DIR", {"path": "img"}, "Created the folder img.")],
        "I made the folder img.",
    ),
    Exchange(
        "a.txt, logs/x.bak, logs/y.bak",
        "删除所有 .bak 文件，再把 a.txt 移到 docs 里。",
        [
            ("DELETE_FILE", {"path": "logs/x.bak"}, "Deleted logs/x.bak."),
            ("DELETE_FILE", {"path": "logs/y.bak"}, "Deleted logs/y.bak."),
            ("MOVE", {"source": "a.txt", "destination": "docs/a.txt"}, "Moved a.txt to docs/a.txt."),
        ],
        "已完成。",
    ),
    Exchange(
        "lib.db",
        "How many pages has the longest book in lib.db?",
        [
            ("QUERY_DB", {"path": "lib.db", "sql": "schema"}, _SCHEMA),
            ("QUERY_DB", {"path": "lib.db", "sql": "SELECT MAX(pages) FROM books"}, "MAX(pages)\n912"),
        ],
        "912 pages.",
    ),
    Exchange(
        "net/a.py, net/b.py",
        "RETRIES 在哪里定义？",
        [("SEARCH_TEXT", {"pattern": "RETRIES"}, "net/b.py:4:RETRIES = 5")],
        "net/b.py: RETRIES = 5",
    ),
    Exchange(
        "num.py",
        "给 num.py 加一个函数 negate(n)。",
        [
            ("READ_FILE", {"path": "num.py"}, _RIGHT),
            ("UPDATE_FILE", {"path": "num.py", "content": _RIGHT + _NEGATE}, "Changed num.py."),
        ],
        "已添加 negate。",
    ),
    Exchange(
        "none",
        "3 本书每本 17 元，付 60 元，找回多少？",
        [("CALCULATOR", {"expression": "60 - 3 * 17"}, "9")],
        "9 元。",
    ),
    Exchange(
        "num.py, test_num.py",
        "A test fails. Fix the code.",
        [
            ("READ_FILE", {"path": "test_num.py"}, "from num import half\n\nassert half(8) == 4\n"),
            ("READ_FILE", {"path": "num.py"}, _WRONG),
            ("UPDATE_FILE", {"path": "num.py", "content": _RIGHT}, "Changed num.py."),
        ],
        "I changed half in num.py to divide by 2.",
    ),
    Exchange(
        "none",
        "Create bin/bye.py that prints bye.",
        [("CREATE_FILE", {"path": "bin/bye.py", "content": 'print("bye")\n'}, "Created bin/bye.py.")],
        "I created bin/bye.py.",
    ),
]


def examples(window: int, only_tool: str = "") -> list[Entry]:
    fitting = [one for one in EXCHANGES if not only_tool or {step[0] for step in one.steps} == {only_tool}]
    return [entry for one in fitting[-max(1, window // 800) :] for entry in one.entries()]
