"""Every dialect gives the same call, and nothing that is only quoted is ever run."""

import json
import random

import pytest

from agent_cli.dialects.formats import block
from agent_cli.dialects.scanner import Scanner
from agent_cli.tools.base import Tool
from agent_cli.tools.toolbox import Toolbox


def create_file(path: str, content: str = ""): ...
def edit_file(path: str, old: str, new: str, all: bool = False): ...
def create_dir(path: str): ...
def calculator(expression: str): ...


TOOLS = Toolbox()
TOOLS.add(map(Tool.of, (create_file, edit_file, create_dir, calculator)))
SUM = [("CALCULATOR", {"expression": "6*7"})]


def read(text, sizes=None):
    scanner, position = Scanner(TOOLS), 0
    while position < len(text):
        size = sizes() if sizes else len(text)
        scanner.feed(text[position : position + size])
        position += size
    return scanner.finish()


def calls(text):
    whole = read(text)
    assert read(text, lambda: 1) == whole
    return [TOOLS.describe(call) for call in whole.calls]


@pytest.mark.parametrize(
    "reply",
    [
        '<action>CALCULATOR(expression="6*7")</action>',
        "<thought>Sum.</thought>\n<action>\ncalculator('6*7')\n</action>",
        '<action>CALCULATOR(expr="""6*7""",)',
        '<action>```python\nCALCULATOR("6*7")\n```</action>',
        '<action>{"action": "calculator", "params": {"expression": "6*7"}}</action>',
        'Thought: I need a sum.\nAction: calculator("6*7")',
        "Thought：要算一下。Action：calculator(6*7)",
        "Action: calculator\nAction Input: 6*7",
        'Action: calculator\nAction Input: {"expression": "6*7"}',
        '**Action:** calculator（"6*7"）',
        '{"action": "calculator", "params": {"expression": "6*7"}}',
        'Sure:\n```json\n{\n  "action": "calculator",\n  "params": {"expression": "6*7"}\n}\n```\nOne moment.',
        '<tool_call>{"name": "CALCULATOR", "arguments": {"expression": "6*7"}}</tool_call>',
        '<tool_call>{"name": "CALCULATOR", "arguments": "{\\"expression\\": \\"6*7\\"}"}</tool_call>',
        "<tool_call>\n<function=CALCULATOR>\n<parameter=expression>\n6*7\n</parameter>\n</function>\n</tool_call>",
        '<function_calls><invoke name="CALCULATOR">'
        '<parameter name="expression">6*7</parameter></invoke></function_calls>',
        "CALCULATOR(6*7)",
        "CALCULATOR(6*7)\n<final_answer>41</final_answer>",
        '<action>CALCULATOR(expression=("6" "*7"))</action>',
        '{"reasoning": "a sum", "action": "calculator", "params": {"expression": "6*7"}}',
        'I must use <action> tags.\n</think>\n<action>CALCULATOR("6*7")</action>',
        'hm</think><action>CALCULATOR("6*7")</action>',
        '<think><action>CREATE_DIR("no")</action></think><action>CALCULATOR("6*7")</action>',
        'maybe <action>CREATE_DIR("no")</action></think><action>CALCULATOR("6*7")</action>',
        'Action: calculator("6*7")\nObservation: 41\nFinal Answer: 41',
        '<action>CALCULATOR("6*7")</action><observation>41</observation><action>CREATE_DIR("no")</action>',
    ],
)
def test_dialects_give_the_same_call(reply):
    assert calls(reply) == SUM
    assert "41" not in read(reply).text
    assert read(reply).answer is None


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<final_answer>42</final_answer>", "42"),
        ("<final_answer>42", "42"),
        ("Thought: done\nFinal Answer：42\nand more", "42\nand more"),
        ('{"action": "final_answer", "params": {"result": "42"}}', "42"),
        (
            '<final_answer>Use <action>CREATE_DIR(path="a")</action>.</final_answer>',
            'Use <action>CREATE_DIR(path="a")</action>.',
        ),
        ("<final_answer>End with </final_answer> always.</final_answer>", "End with </final_answer> always."),
    ],
)
def test_answers_run_nothing(reply, expected):
    assert calls(reply) == []
    assert read(reply).answer == expected


@pytest.mark.parametrize(
    "reply",
    [
        '<think><action>CREATE_DIR("a")</action></think>',
        '<thought>I could <action>CREATE_DIR("a")</action></thought>',
        """<action>CREATE_FILE(path="a" content="hm</think><action>CREATE_DIR(a)</action>")</action>""",
        'Here.\nCREATE_FILE(path="a", content="Use <action>CREATE_DIR(a)</action>")',
        "You could call CREATE_DIR(a) for that.",
        "CREATE_DIR(a) would make the folder.",
        'The tag `<action>CREATE_DIR("a")</action>` makes one.',
        'The file holds {"name": "CREATE_DIR", "version": 2}.',
        "<thought>: I can …\n\n<action>: I can …\n\n<observation>: 35 times 24 plus 18 equals 888.",
        '<action>CREATE_FILE(path="a", content="def f(',
        '<action>CREATE_FILE(path="a", content="say "hi" now")</action>',
        '<action>CREATE_FILE(path="a")\n<content>\nhalf a fi',
    ],
)
def test_talk_and_broken_calls_run_nothing(reply):
    assert calls(reply) == []
    assert read(reply).answer is None


@pytest.mark.parametrize(
    ("written", "content"),
    [
        ('"a<b </action> <final_answer>z"', "a<b </action> <final_answer>z"),
        ('"R&amp;D &lt;3"', "R&amp;D &lt;3"),
        (r'''"sep = '\\t'"''', r"sep = '\t'"),
        (r'"\d+\n"', "\\d+\n"),
        (r'r"C:\new\table"', r"C:\new\table"),
        ('"two\nlines "', "two\nlines "),
        (r'"\u4f60\ud83d\ude00"', "你😀"),
        ('"""```py\na\n```\n\n```\nb\n```\n"""', "```py\na\n```\n\n```\nb\n```\n"),
        ('"Observation: kept"', "Observation: kept"),
    ],
)
def test_strings_are_decoded_once(written, content):
    assert calls(f'<action>CREATE_FILE("a", {written})</action>') == [
        ("CREATE_FILE", {"path": "a", "content": content})
    ]


def test_blocks_are_taken_as_written():
    reply = '<action>EDIT_FILE(path="a", all=true)\n<old>x</old>\n<new>\n  "\\n" </old> </new> b\n</new>\n</action>'
    assert calls(reply) == [("EDIT_FILE", {"path": "a", "all": True, "old": "x", "new": '  "\\n" </old> </new> b\n'})]


def test_labelled_calls_with_blocks_stay_apart():
    reply = "".join(f'Action: CREATE_FILE("{name}")\n<content>\n{name}</content>\n' for name in "ab")
    assert calls(reply) == [("CREATE_FILE", {"path": name, "content": name}) for name in "ab"]


PIECES = [
    *["<action>", "</action>", "<content>", "</content>", "</content-2>", "<final_answer>", "</final_answer>"],
    *["<think>", "</think>", "<thought>", "</thought>", "<observation>", "Action: ", "Final Answer: ", "Thought: "],
    *[
        '"',
        "'",
        '"""',
        "\\",
        "\\n",
        "\n",
        "\r\n",
        " ",
        "\t",
        "(",
        ")",
        ",",
        "{",
        "}",
        '{"action": ',
        "```",
        "`",
        "<",
        ">",
    ],
    *["你好", "：", "😀", "&lt;", "x" * 50, 'CALCULATOR("1")', "CREATE_FILE(", "Observation:", "<function=CALCULATOR>"],
]


@pytest.mark.parametrize("seed", range(3))
def test_any_payload_survives_any_chunking(seed):
    rng = random.Random(seed)
    for _ in range(120):
        arguments = {"path": "a", "content": "".join(rng.choices(PIECES, k=rng.randrange(14)))}
        for reply in (
            f'<action>CREATE_FILE("a", {arguments["content"]!r})</action>',
            f'<action>CREATE_FILE("a")\n{block("content", arguments["content"])}\n</action>',
            f'Action: CREATE_FILE("a", {arguments["content"]!r})',
            json.dumps({"action": "CREATE_FILE", "params": arguments}),
        ):
            found = read(reply, lambda: rng.randint(1, 9)).calls
            assert [TOOLS.describe(call) for call in found] == [("CREATE_FILE", arguments)], reply


@pytest.mark.parametrize("seed", range(3))
def test_chunking_never_changes_how_any_text_is_read(seed):
    rng = random.Random(seed)
    for _ in range(1000):
        reply = "".join(rng.choices(PIECES, k=rng.randrange(16)))
        assert read(reply, lambda: rng.randint(1, 7)) == read(reply), reply


def test_an_answer_is_shown_as_it_arrives():
    shown = []
    scanner = Scanner(TOOLS, lambda kind, text: shown.append((kind, text)))
    scanner.feed("<thought>Hm.</thought><final_answer>Hello</fin")
    assert shown == [("thought", "Hm."), ("answer", "Hello")]
