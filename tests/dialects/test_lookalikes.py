"""What looks like a call is never the answer, and an answer may show anything."""

import pytest
from dialects.reading import calls, read
from dialects.spellings import FAMILIES, spellings

ANYWHERE = [
    '<file path="a.txt">\ntext\n</file>',
    '<tool_use>\n<name>READ_FILE</name>\n<input>{"path": "a"}</input>\n</tool_use>',
    '<function_call>{"name": "nothing", "arguments": {"a": 1</function_call>',
    '<tool name="READ_FILE" path="a"/>',
    '<read_file path="a.py"/>',
    "<bash>\nls -la\n</bash>",
    '```tool_code\nprint(default_api.read_file(path="a"))\n```',
    '<|action_start|><|plugin|>\n{"name": "look", "parameters": {}}<|action_end|>',
    '<|START_ACTION|>[{"tool_name": "look"}]<|END_ACTION|>',
    'analysisWe look.assistantcommentary to=functions.READ_FILE json{"path": "a"}',
    'functions.READ_FILE:0{"path": "a"}',
    "call:READ_FILE{path:a}",
    '[Tool call: READ_FILE(path="a")]',
    '{"name": "no_such_tool", "arguments": {"path": "a"}}',
    '[no_such_tool(path="a")]',
    'READ_FILE {"path": "a"}',
    'READ_FILE path="a"',
    "Tool: read_file\nArguments: path=a",
    'Let me look.\n\nREAD_FILE(path="a")',
    'Let me look.\nRead(file_path="a")',
    "*** Begin Patch\n*** Delete File: a\n*** End Patch",
    "a.py\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE",
    "READ_FILE\n<arg_key>path</arg_key><arg_value>a</arg_value></tool_call>",
    "<tool_call>\n</tool_call>",
    "<|tool_calls_section_begin|>",
    'It has a ` in it. <tool_call>{"name": "READ_FILE", "arguments": {"path": "a"}}</tool_call>',
    'Here:\n```\ncode\n<tool_call>{"name": "READ_FILE", "arguments": {"path": "a"}}</tool_call>',
]
WHEN_TAUGHT = [
    'Next: READ_FILE(path="a")',
    "Action: CREATE_DIR a",
    '`<action>READ_FILE(path="a")</action>`',
    'I will look.\n```python\nREAD_FILE(path="a")\n```',
    'I will look.\nREAD_FILE(path="a")\nThen I will know.',
    "Bash(ls -la)",
    'It sends:\n```json\n{"name": "bash", "arguments": {"command": "ls"}}\n```',
    'Look: READ_FILE(path="a")</action>',
    "action: READ_FILE\nargs:\n  path: a",
]
UNDER_NATIVE = [
    'I will.\n\n    <tool_call>{"name": "CREATE_DIR", "arguments": {"path": "a"}}</tool_call>',
    '<action>CREATE_DIR(path="a")</action>',
    'Thought: I need it.\nAction: CREATE_DIR(path="a")',
    '{"action": "CREATE_DIR", "params": {"path": "a"}}',
    'CREATE_DIR(path="a")',
    '```json\n{"name": "CREATE_DIR", "arguments": {"path": "a"}}\n```',
]
PROSE = [
    "I renamed `read_file(path)` to `load(path)`, and move(a, b) now copies first.",
    "I used these:\n- READ_FILE(path) to look\n- EDIT_FILE(path, old, new) to mend it",
    'Use it so:\n```python\nread_file(path="a")\nmove("a", "b")\nwrite(fd, data)\n```',
    '```python\nglob("*.py")\n```',
    'The route is:\n```json\n{"action": "create", "name": "view", "id": 1}\n```',
    'The schema:\n```json\n{"name": "read_file", "description": "Reads.", "parameters": {"type": "object"}}\n```',
    'The event:\n```js\n{"action": "opened", "params": {...rest}}\n```',
    "Edit (optional): set the port.\nTask (2) is done.\nMove (it's cheap) if you can.",
    "Run this:\n```bash\npytest -q\n```",
    'In Struts:\n```xml\n<action name="login">\n<parameter name="a">1</parameter>\n</action>\n```',
    "Qwen puts calls between <tool_call> and </tool_call> tags, and ends with <|im_end|>.",
    "模型用 <tool_call> 标签调用工具。",
    "R1 reasons between <think> and </think> tags, which are dropped.",
    "It is so:\n````md\n```\n<think>a</think>\n```\n````\nAnd [think](a.md) says more.",
    "The list is [read(x) for x in xs], and a<b, f(x) = {1, 2}.",
    "<details>\n<summary>More</summary>\nText.\n</details>",
    "Name: Ada\nFunction: parse\nAction: none needed\nAction: move it",
    "TODO: add the parser\nTODO(ada): tidy up",
]
SHOWN_UNDER_NATIVE = [
    'To delete it, send:\n```json\n{"action": "CREATE_DIR", "params": {"path": "a"}}\n```\nThat is all.',
    '```json\n{"action": "CREATE_DIR", "params": {"path": "a"}}\n```',
    'It would be {"action": "CREATE_DIR", "params": {"path": "a"}} in JSON.',
    'It would be {"name": "CREATE_DIR", "arguments": {"path": "a"}} on the wire.',
    '## Plan\n\n**Thought:** it is slow.\n\n**Action:** CREATE_DIR(path="a")\n\n**Observation:** fine.',
    "**Action:** restart the server.\n\n**Final Answer:** 42",
    "Thought: it is even.\nFinal Answer: 42",
    'The xml protocol writes <action>CREATE_DIR(path="a")</action>, then <final_answer>ok</final_answer>.',
    'It is written so:\n\n<action>CREATE_DIR(path="a")</action>\n<observation>ok</observation>',
]


def sent_back(reply, native):
    parsed = read(reply, native=native)
    return calls(reply, native) == [] and parsed.answer is None and bool(parsed.problem)


def is_prose(reply, native):
    parsed = read(reply, native=native)
    return calls(reply, native) == [] and (parsed.problem, parsed.answer, parsed.prose) == ("", None, reply)


@pytest.mark.parametrize("reply", ANYWHERE + WHEN_TAUGHT)
def test_a_lookalike_is_sent_back(reply):
    assert sent_back(reply, native=False)


@pytest.mark.parametrize("reply", ANYWHERE + UNDER_NATIVE)
def test_a_lookalike_is_sent_back_under_native(reply):
    assert sent_back(reply, native=True)


@pytest.mark.parametrize("reply", PROSE)
def test_prose_and_code_samples_stay_prose(reply):
    assert is_prose(reply, native=False)


@pytest.mark.parametrize("reply", PROSE + SHOWN_UNDER_NATIVE)
def test_under_native_the_answer_is_whole_whatever_it_shows(reply):
    assert is_prose(reply, native=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_under_native_a_leaked_form_in_code_is_only_shown(family):
    call = spellings("CREATE_DIR", path="a")[family]
    for fence in ("````", "~~~~"):
        assert is_prose(f"It is written so:\n{fence}\n{call}\n{fence}\nSee?", native=True)
    for prefix in ("    ", "> "):
        assert calls("It is written so:\n\n" + prefix + call.replace("\n", f"\n{prefix}"), native=True) == []


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("unread", ['[CREATE_DIR(path="a")] and', 'First:\nCREATE_DIR(path="a")\n'])
def test_no_call_is_dropped_while_another_runs(unread, native):
    assert sent_back(unread + spellings("READ_FILE", path="b")["Kimi"], native)


def test_under_native_an_action_does_not_ride_on_a_leaked_call():
    assert sent_back(spellings("READ_FILE", path="b")["Kimi"] + '<action>CREATE_DIR(path="a")</action>', native=True)
