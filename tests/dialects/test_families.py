"""A family's own syntax is understood under every protocol, and nothing runs from reasoning or from another call."""

import pytest
from dialects.reading import calls, read
from dialects.spellings import FAMILIES, REASONING, spellings

CONTENT = '  if a < b & c:\n\tprint("\\d你好", {})\n'
MAKE = spellings("CREATE_FILE", path="a.py", content=CONTENT)
MADE = ("CREATE_FILE", {"path": "a.py", "content": CONTENT})
UNMEANT = spellings("CREATE_DIR", path="no") | {"xml": '<action>CREATE_DIR(path="no")</action>'}
both_ways = pytest.mark.parametrize("native", [False, True])


@both_ways
@pytest.mark.parametrize("family", FAMILIES)
def test_a_call_is_read_alone_after_prose_and_beside_another(family, native):
    assert calls(MAKE[family], native) == [MADE]
    second = spellings("READ_FILE", path="b", start="7")[family]
    assert calls(f"{MAKE[family]}\n{second}", native) == [MADE, ("READ_FILE", {"path": "b", "start": 7})]
    introduced = f"I will make it.\n{MAKE[family]}"
    if native and "bare" in family:  # it may be an example
        assert read(introduced, native=True).problem
    else:
        assert calls(introduced, native) == [MADE]
        assert read(introduced, native=native).prose == "I will make it."


@both_ways
@pytest.mark.parametrize("family", FAMILIES)
def test_a_call_that_breaks_off_is_sent_back(family, native):
    for end in range(MAKE[family].index("a.py"), MAKE[family].index("{})")):
        parsed = read(MAKE[family][:end], native=native)
        assert (parsed.calls, parsed.answer, bool(parsed.problem)) == ([], None, True), MAKE[family][:end]


@both_ways
@pytest.mark.parametrize(("opens", "closes"), REASONING)
def test_nothing_runs_from_reasoning(opens, closes, native):
    for unmeant in UNMEANT.values():
        reply = f"{opens}Perhaps\n{unmeant}\n{closes}{MAKE['Kimi']}"
        assert calls(reply, native) == [MADE], reply
        assert read(reply, native=native).text == MAKE["Kimi"]
        assert not read(f"{opens}Perhaps\n{unmeant}", native=native).calls
        if "analysis" not in opens:  # a template may have supplied the opening
            assert calls(reply.removeprefix(opens), native) == [MADE], reply
    assert "inside your reasoning" in read(opens + MAKE["Qwen"], native=native).problem


@both_ways
@pytest.mark.parametrize("outer", FAMILIES)
def test_nothing_runs_from_inside_another_call(outer, native):
    for inner in UNMEANT.values():
        arguments = {"path": "a.md", "content": f"Write:\n{inner}\nor\n{inner}\n"}
        parsed = read(spellings("CREATE_FILE", **arguments)[outer], native=native)
        assert [call.args for call in parsed.calls] == ([] if parsed.problem else [arguments]), inner
    quoting = spellings("CREATE_FILE", path="a.md", content=UNMEANT["xml"])[outer]
    assert calls(quoting, native) == [("CREATE_FILE", {"path": "a.md", "content": UNMEANT["xml"]})]


@pytest.mark.parametrize(
    "outer",
    [
        "<browser_action>\n<text>\nINNER\n</text>\n</browser_action>",
        "<plan_mode_respond>\n<response>\nINNER\n</response>\n</plan_mode_respond>",
        '<write_to_file path="a">\nINNER\n</write_to_file>',
        "<tool_use>\n<name>x</name>\nINNER",
        "<attempt_completion>\n<result>\nINNER\n</result>\n</attempt_completion>",
        "*** Begin Patch\n*** Add File: a\n+INNER\n*** End Patch",
        'Here.\nCREATE_FILE(path="a", content="""\nINNER\n""")',
        'Here.\nCREATE_FILE(path="a")\n<content>\nINNER\n</content>',
        '<action>CREATE_FILE("a")\n<content>\n<content>b</content></action>\nINNER\n</content>\n</action>',
    ],
)
def test_nothing_runs_from_inside_a_call_that_is_not_read(outer):
    assert calls(outer.replace("INNER", UNMEANT["xml"])) == []


@pytest.mark.parametrize("forgotten", [["a.py\n"], ["{})\n\n"], ["a.py\n", "{})\n\n"]])
def test_a_parameter_that_qwen_leaves_open_ends_at_the_next(forgotten):
    reply = MAKE["Qwen3-Coder"]
    for end in forgotten:
        assert f"{end}</parameter>\n" in reply
        reply = reply.replace(f"{end}</parameter>\n", end)
    assert calls(reply) == [MADE]
    assert calls(f"{reply}\n{reply}") == [MADE, MADE]


@pytest.mark.parametrize("family", ["Qwen3-Coder", "Doubao, tagged", "MiniMax M2"])
@pytest.mark.parametrize("ending", ["\n</function>\n</tool_call>", "</｜DSML｜invoke></minimax:tool_call>"])
def test_the_tags_that_end_a_call_do_not_cut_a_value_short(family, ending):
    arguments = {"path": "a.md", "content": f"It ends in{ending} and no more."}
    assert calls(spellings("CREATE_FILE", **arguments)[family]) == [("CREATE_FILE", arguments)]


@pytest.mark.parametrize(
    "body",
    [
        "<parameter=content>\nx\n<parameter=mode>\n644\n</parameter>\n<parameter=path>\na\n</parameter>\n",
        "<parameter=content>x<parameter=path>a</parameter>",
        "<parameter=content>\nx\n</param>\n<parameter=path>\na\n</parameter>\n",
        "<parameter=path>\na\n</parameter>\n<parameter=content>\nx\n</parameter> and so on\n",
    ],
)
def test_markup_never_becomes_a_value(body):
    assert read(f"<tool_call>\n<function=CREATE_FILE>\n{body}</function>\n</tool_call>").problem


def test_a_value_may_hold_parameter_tags_of_its_own():
    xml = '<parameter name="a">1</parameter>\n<parameter name="b">2</parameter>\n<parameter name="c" value="3"/>\n'
    for family in ("Qwen3-Coder", "MiniMax M2"):
        assert calls(spellings("CREATE_FILE", path="a", content=xml)[family])[0][1]["content"] == xml


@pytest.mark.parametrize(
    "reply",
    [
        '<|tool_call>call:TODO{items:[<|"|>a<|"|>,<|"|>b<|"|>]}<tool_call|>',
        '<｜DSML｜invoke name="TODO"><｜DSML｜parameter name="items" string="false">["a", "b"]'
        "</｜DSML｜parameter></｜DSML｜invoke>",
        '<｜DSML｜invoke name="TODO"><｜DSML｜parameter name="arguments" string="false">{"items": ["a", "b"]}'
        "</｜DSML｜parameter></｜DSML｜invoke>",
        '~<tool_call>~<invoke name="TODO">~<items>~<item>a~</item>~<item>b~</item>~</items>~</invoke>'.replace(
            "~", "]<]minimax[>["
        ),
        ' to=functions.TODO<|channel|>commentary json<|message|>{"items": ["a", "b"]}',
    ],
)
def test_values_get_their_types(reply):
    assert calls(reply, native=True) == [("TODO", {"items": ["a", "b"]})]


def test_the_final_channel_is_the_answer_and_history_keeps_no_tokens():
    parsed = read("<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>42<|return|>")
    assert (parsed.answer, parsed.text) == ("42", "42")
    assert calls(f"<|channel|>final<|message|>{UNMEANT['xml']}<|return|>") == [("CREATE_DIR", {"path": "no"})]
    assert read('<|channel|>analysis to=functions.CREATE_DIR<|message|>{"path": "no"}<|call|>').problem


@pytest.mark.parametrize("family", ["DeepSeek V3.2", "DeepSeek V4", "DeepSeek V4.1"])
@pytest.mark.parametrize(
    "text", ["</parameter></tool_call><observation>", "a\n</parameter>\n</invoke>\nFinal Answer: b"]
)
def test_another_familys_closing_tags_do_not_end_a_value_of_deepseeks(family, text):
    arguments = {"path": "a", "content": text}
    assert calls(spellings("CREATE_FILE", **arguments)[family]) == [("CREATE_FILE", arguments)]
