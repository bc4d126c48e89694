import ast
import re
import string
from pathlib import Path

import polib
from server import action

import agent_cli
from agent_cli.core import errors

PACKAGE = Path(agent_cli.__file__).parent
SOURCE = "".join(file.read_text("utf-8") for file in PACKAGE.rglob("*.py"))
ERRORS = [name for name, kind in vars(errors).items() if isinstance(kind, type)]
TRANSLATING = {"_", "later", "_misused", *ERRORS, *re.findall(rf"class (\w+)\((?:{'|'.join(ERRORS)})\)", SOURCE)}


def messages():
    found = {}
    for file in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            name = isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", ""))
            if name in TRANSLATING and node.args:
                assert not isinstance(node.args[0], ast.JoinedStr), f"{file}:{node.lineno} cannot be translated"
                found |= {node.args[0].value: None} if isinstance(node.args[0], ast.Constant) else {}
    return list(found)


def fields(text):
    return {parts[1:] for parts in string.Formatter().parse(text) if parts[1]}, set(
        re.findall(r"%(?:\(\w+\))?[sr]", text)
    )


def test_the_catalogue_holds_every_message_and_no_other():
    catalogue = {entry.msgid: entry.msgstr for entry in polib.pofile(PACKAGE / "locale/zh_CN.po").translated_entries()}
    assert set(catalogue) ^ set(messages()) == set()
    assert [english for english, chinese in catalogue.items() if fields(english) != fields(chinese)] == []


def test_the_locale_or_a_setting_chooses_chinese(user):
    assert "用法" in user.cli("--help", env={"LANG": "zh_CN.UTF-8"}).stdout
    user.configure('language = "zh"'.encode("utf-16"))
    assert "无法识别" in user.cli("--nonsense").stderr


def test_events_and_what_the_model_reads_never_change(user, server):
    server.will(action("READ_FILE", path="none"))
    events = user.json("run", "x", env={"LANG": "zh_CN.UTF-8"})[1]
    assert [event["output"] for event in events if event["type"] == "tool_result"] == ["Error: none does not exist."]
    assert events[-1]["status"] == "done"
