"""Seeded properties of the scanner, on texts made of every family's markers."""

import json
import random
import re

import pytest
from dialects.reading import TOOLS, read
from dialects.spellings import REASONING, quoted, raw, spellings

from agent_cli.dialects.formats import block

CALLS = list(spellings("CREATE_DIR", path="no").values())
TOKENS = sorted({token for call in CALLS for token in re.findall(r"\]<\]minimax\[>\[|<[^<>]+>|\[\w+\]", call)})
PIECES = [
    *["<action>", "</action>", "<content>", "</content>", "</content-2>", "<final_answer>", "</final_answer>"],
    *["<thought>", "</thought>", "<observation>", "Observation:", "CREATE_FILE(", "&lt;", '"' * 3, "\\n", "```", "~~~"],
    *"\"'\\(),{}[]`<>你：😀",
    *["Action: ", "Final Answer: ", "Thought: ", "\n", "\n", "\n", "\r\n", " ", "    ", "\t", '{"action": ', "x" * 50],
    *['CALCULATOR("1")', " and so ", "<|channel|>final<|message|>", *(tag for pair in REASONING for tag in pair)],
]


def some_text(rng, most):
    return "".join(rng.choice(rng.choice([PIECES, PIECES, TOKENS, CALLS])) for _ in range(rng.randrange(most)))


def check_payload(rng):
    """A payload in a string or a block arrives whole. Between a family's tags it does, or the call is sent back."""
    arguments = {"path": "a", "content": some_text(rng, 10)}
    taught = [
        f'<action>CREATE_FILE("a", {arguments["content"]!r})</action>',
        f'<action>CREATE_FILE("a")\n{block("content", arguments["content"])}\n</action>',
        f'Action: CREATE_FILE("a", {arguments["content"]!r})',
        json.dumps({"action": "CREATE_FILE", "params": arguments}),
    ]
    for reply in [*taught, *rng.sample(list(quoted("CREATE_FILE", arguments).values()), 3)]:
        found = read(reply, lambda: rng.randint(1, 9)).calls
        assert [(use.tool, use.args) for use in map(TOOLS.describe, found)] == [("CREATE_FILE", arguments)], reply
    for reply in rng.sample(list(raw("CREATE_FILE", arguments).values()), 3):
        parsed = read(reply, lambda: rng.randint(1, 9))
        holds_own_tags = any(tag in arguments["content"] for tag in re.findall(r"<[^<>]+>", reply[-60:]))
        if not holds_own_tags:  # else the text has two readings
            assert [call.args for call in parsed.calls] == ([] if parsed.problem else [arguments]), reply


def check_chunking(rng):
    reply, native = some_text(rng, 12), rng.random() < 0.5
    assert read(reply, lambda: rng.randint(1, 7), native) == read(reply, native=native), (reply, native)


def check_reasoning(rng):
    (opens, closes), text = rng.choice(REASONING), some_text(rng, 8)
    reply = opens + text.replace(closes, "") + rng.choice(["", closes])
    assert read(reply, native=rng.random() < 0.5).calls == [], reply
    if opens[:6] not in text and "analysis" not in opens:  # the template supplied the opening
        reply = text + rng.choice(["", "\n"]) + closes + rng.choice(["", "\nDone.", "\n```\nx\n```", "`", " and so on"])
        assert read(reply, native=rng.random() < 0.5).calls == [], reply


def check_prose_after_a_change(rng):
    words = rng.choice(["Please confirm first.", "请先确认", "Не запускай", "ok?"])
    reply = rng.choice(CALLS) + rng.choice(["\n", "\n\n", "\n```\n"]) + words
    assert read(reply, lambda: rng.randint(1, 7), native=rng.random() < 0.5).calls == [], reply


@pytest.mark.parametrize(
    ("check", "times"),
    [(check_payload, 150), (check_chunking, 1500), (check_reasoning, 500), (check_prose_after_a_change, 300)],
)
def test_the_property_holds(check, times):
    rng = random.Random(1)
    for _ in range(times):
        check(rng)
