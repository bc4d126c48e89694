"""How each family of models writes a call, and its reasoning."""

import json


def _each(template, arguments):
    return "".join(template.replace("KEY", key).replace("VALUE", value) for key, value in arguments.items())


def _gemma(arguments, quote):
    return "{" + ",".join(f"{key}:{quote}{value}{quote}" for key, value in arguments.items()) + "}"


def _dsml(name, arguments, wrapper, space=""):
    tag = f"｜DSML｜{space}"
    values = _each(f'<{tag}parameter name="KEY" string="true">VALUE</{tag}parameter>\n', arguments)
    return f'<{tag}{wrapper}>\n<{tag}invoke name="{name}">\n{values}</{tag}invoke>\n</{tag}{wrapper}>'


def quoted(name, arguments):
    """The spellings in which a value is a string with escapes."""
    data, keywords = json.dumps(arguments), ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    call, llama = (json.dumps({"name": name, key: arguments}) for key in ("arguments", "parameters"))
    begin, end = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>", "<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
    return {
        "DeepSeek V3": f"{begin}function<｜tool▁sep｜>{name}\n```json\n{data}\n```{end}<｜end▁of▁sentence｜>",
        "DeepSeek V3.1": f"{begin}{name}<｜tool▁sep｜>{data}{end}",
        "DeepSeek V3.2, JSON": f'<｜DSML｜invoke name="{name}">{data}</｜DSML｜invoke>',
        "Kimi": f"<|tool_calls_section_begin|>\n<|tool_call_begin|> functions.{name}:0 "
        f"<|tool_call_argument_begin|>{data}<|tool_call_end|><|tool_calls_section_end|>",
        "gpt-oss": f"<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{data}<|call|>",
        "gpt-oss, role": f"<|start|>assistant to=functions.{name}<|channel|>commentary json<|message|>{data}<|call|>",
        "Llama 3": f"<|python_tag|>{llama}<|eom_id|>",
        "Llama 3, built in": f"<|python_tag|>{name}.call({keywords})<|eom_id|>",
        "Llama 3, bare": llama,
        "Llama 4": f"<|python_start|>[{name}({keywords})]<|python_end|>",
        "Llama 4, bare": f"[{name}({keywords})]",
        "Mistral, old": f"[TOOL_CALLS] [{call}]",
        "Mistral": f"[TOOL_CALLS]{name}{data}",
        "Mistral, with an id": f"[TOOL_CALLS]{name}[CALL_ID]a1b2c3d4e[ARGS]{data}",
        "Qwen": f"<tool_call>\n{call}\n</tool_call>",
        "Doubao": f"<|FunctionCallBegin|>[{llama}]<|FunctionCallEnd|>",
        "MiniMax M1": f"<tool_calls>\n{call}\n</tool_calls>",
    }


def raw(name, arguments):
    """The spellings in which a value stands as it is."""
    qwen = f"<function={name}>\n" + _each("<parameter=KEY>\nVALUE\n</parameter>\n", arguments) + "</function>"
    named = _each('<parameter name="KEY">VALUE</parameter>\n', arguments)
    pairs = _each("<arg_key>KEY</arg_key>\n<arg_value>VALUE</arg_value>\n", arguments)
    m3 = "]<]minimax[>["
    tree = _each(f"{m3}<KEY>VALUE{m3}</KEY>", arguments)
    return {
        "DeepSeek V3.2": _dsml(name, arguments, "function_calls"),
        "DeepSeek V4": _dsml(name, arguments, "tool_calls"),
        "DeepSeek V4.1": _dsml(name, arguments, "calls", " "),
        "GLM 4.5": f"<tool_call>{name}\n{pairs}</tool_call>",
        "GLM 4.7": f"<tool_call>{name}{pairs}</tool_call>",
        "Gemma 4": "<|tool_call>call:" + name + _gemma(arguments, '<|"|>') + "<tool_call|>",
        "FunctionGemma": f"<start_function_call>call:{name}{_gemma(arguments, '<escape>')}<end_function_call>",
        "Qwen3-Coder": f"<tool_call>\n{qwen}\n</tool_call>",
        "Seed-OSS": f"<seed:tool_call>\n{qwen}\n</seed:tool_call>",
        "Doubao, tagged": f'<seed:tool_call><function name="{name}">{named}</function></seed:tool_call>',
        "MiniMax M2": f'<minimax:tool_call>\n<invoke name="{name}">\n{named}</invoke>\n</minimax:tool_call>',
        "MiniMax M3": f'{m3}<tool_call>\n{m3}<invoke name="{name}">{tree}{m3}</invoke>\n{m3}</tool_call>',
        "Cline": f"<{name.lower()}>\n" + _each("<KEY>\nVALUE</KEY>\n", arguments) + f"</{name.lower()}>",
    }


def spellings(name, /, **arguments):
    return quoted(name, arguments) | raw(name, arguments)


FAMILIES = list(spellings("TOOL"))
REASONING = [
    ("<think>", "</think>"),
    ("◁think▷", "◁/think▷"),
    ("<mm:think>", "</mm:think>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("<think_never_used_51bce0c785ca2f68081bfa7d91973934>", "</think_never_used_51bce0c785ca2f68081bfa7d91973934>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|>"),
]
