"""Earlier turns that show a small model the form. They are written once and shown in whichever protocol is taught."""

from typing import Any

from ..messages import Assistant, Call, Entry, Observation, User

_Step = tuple[str, dict[str, Any], str]
_EXCHANGES: list[tuple[str, list[_Step], str]] = [
    (
        "Create demo/area.py with a function for the area of a square.",
        [
            (
                "CREATE_FILE",
                {"path": "demo/area.py", "content": "def area(side):\n    return side * 2\n"},
                "Created demo/area.py.",
            )
        ],
        "I created demo/area.py.",
    ),
    (
        "demo/area.py gives the wrong result. Fix it.",
        [
            ("READ_FILE", {"path": "demo/area.py"}, "def area(side):\n    return side * 2\n"),
            ("EDIT_FILE", {"path": "demo/area.py", "old": "side * 2", "new": "side * side"}, "Changed demo/area.py."),
        ],
        "It doubled the side. It now returns side * side.",
    ),
    ("17 乘以 6 再减去 4 是多少？", [("CALCULATOR", {"expression": "17*6-4"}, "98")], "结果是 98。"),
    (
        "Which file mentions side?",
        [("SEARCH_TEXT", {"pattern": "side"}, "demo/area.py:1:def area(side):")],
        "demo/area.py mentions it.",
    ),
    ("删除 demo 文件夹。", [("DELETE_DIR", {"path": "demo"}, "Deleted demo.")], "已删除 demo。"),
]


def examples(only_tools: set[str] | None = None) -> list[Entry]:
    entries: list[Entry] = []
    for request, steps, answer in _EXCHANGES:
        if only_tools and not only_tools >= {step[0] for step in steps}:
            continue
        entries.append(User(request))
        for tool, arguments, result in steps:
            call = Call(tool, arguments, id=f"example{len(entries):02}")
            entries += Assistant("", [call], native=True), Observation(call.id, tool, True, result)
        entries.append(Assistant("", answer=answer))
    return entries
