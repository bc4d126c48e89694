"""Earlier turns that show a small model the form.

They are written once, and shown in whichever protocol is taught.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...conversation.entries import Assistant, Call, Entry, Observation, User
from ...dialects import attached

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
        entries: list[Entry] = [
            User(self.request, f"[Files: {self.files}]\n\n{self.looked_at}".strip())
        ]
        for tool, arguments, result in self.steps:
            call = Call(tool, arguments, id=f"eg{EXCHANGES.index(self):03}{len(entries):04}")
            entries += Assistant("", [call], native=True), Observation(call.id, tool, True, result)
        return [*entries, Assistant("", answer=self.answer)]


_CLOCK = '''def stamp(hour, minute):
    """The time as it is shown in the log."""
    text = f"{hour}:{minute}"
    return text
'''
_STAMP = 'def stamp(hour, minute):\n    return f"{hour:02}:{minute:02}"\n'

# The most useful come last, as a small window has room for only those. Each costs a slow machine
# seconds to read.
EXCHANGES = [
    Exchange(
        "none",
        "How many hours have 9 days?",
        [("CALCULATOR", {"expression": "9 * 24"}, "216")],
        "216",
    ),
    Exchange(
        "LICENSE",
        "LICENSE 允许商用吗？",
        [],
        "允许，这是 MIT 许可证。",
        attached("LICENSE", "MIT License\n"),
    ),
    Exchange(
        "ui/, net/",
        "Make the banner blue.",
        [
            ("SEARCH_TEXT", {"pattern": "banner"}, "ui/main.css:7:.banner { color: red }"),
            (
                "EDIT_FILE",
                {
                    "path": "ui/main.css",
                    "old": ".banner { color: red }\n",
                    "new": ".banner { color: blue }\n",
                },
                "Changed ui/main.css.",
            ),
        ],
        "The banner is now blue.",
    ),
    Exchange(
        "none",
        "让 git 忽略 dist 文件夹。",
        [("CREATE_FILE", {"path": ".gitignore", "content": "dist/\n"}, "Created .gitignore.")],
        "已创建 .gitignore。",
    ),
    Exchange(
        "clock.py",
        "Have stamp in clock.py use two digits.",
        [("WRITE_FUNCTION", {"path": "clock.py", "content": _STAMP}, "Changed clock.py.")],
        "I changed stamp.",
        attached("clock.py", _CLOCK),
    ),
]


def examples(window: int, has_tool: Callable[[str], bool]) -> list[Entry]:
    fitting = [one for one in EXCHANGES if all(has_tool(step[0]) for step in one.steps)]
    room = max(1, window // WINDOW_PER_EXCHANGE)
    return [entry for exchange in fitting[-room:] for entry in exchange.entries()]
