"""The four protocols that can be taught. Reading does not depend on which one was."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..conversation.entries import Call
from ..models import ToolSchema


class Described(Protocol):
    """What a prompt says of a tool."""

    name: str
    description: str
    schema: dict[str, Any]

    @property
    def signature(self) -> str: ...


def prompt(name: str, folder: Path = Path(__file__).parent.parent / "prompts") -> str:
    return (folder / f"{name}.md").read_text("utf-8").strip()


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _python_call(call: Call, skip: frozenset[str] = frozenset()) -> str:
    keywords = [f"{key}={_dump(value)}" for key, value in call.args.items() if key not in skip]
    return f"{call.name}({', '.join([*map(_dump, call.positional), *keywords])})"


def block(name: str, text: str) -> str:
    """A raw block, with a suffix if the text holds its closing tag."""
    tag = name
    number = 1
    while f"</{tag}>" in text:
        number += 1
        tag = f"{name}-{number}"
    return f"<{tag}>\n{text}</{tag}>"


def attached(path: str, text: str) -> str:
    """A file, or without a path the result of a search, in front of a request."""
    text = text.removesuffix("\n")
    return f'<file path="{path}">\n{text}\n</file>' if path else f"<search>\n{text}\n</search>"


@dataclass(frozen=True)
class Format:
    name: str

    @property
    def native(self) -> bool:
        return self.name == "native"

    def instructions(self, tools: Sequence[Described]) -> str:
        lines = [f"{tool.signature} {tool.description}".strip() for tool in tools]
        return prompt(self.name) + ("" if self.native else "\n\nTools:\n" + "\n".join(lines))

    def schemas(self, tools: Sequence[Described]) -> list[ToolSchema]:
        if not self.native:
            return []
        return [ToolSchema(tool.name, tool.description, tool.schema) for tool in tools]

    def call(self, call: Call) -> str:
        if self.name == "json":
            return _dump({"action": call.name, "params": call.args or call.positional or {}})
        if self.name == "react":
            return f"Action: {_python_call(call)}"
        code = {
            key: value
            for key, value in call.args.items()
            if isinstance(value, str) and value.endswith("\n")
        }
        blocks = "".join(f"{block(key, value)}\n" for key, value in code.items())
        head = _python_call(call, frozenset(code))
        return f"<action>{head}\n{blocks}</action>" if blocks else f"<action>{head}</action>"

    def answer(self, text: str) -> str:
        if self.name == "json":
            return _dump({"action": "final_answer", "params": {"result": text}})
        if self.name == "xml":
            return f"<final_answer>{text}</final_answer>"
        if self.name == "react":
            return f"Final Answer: {text}"
        return text

    @property
    def reminder(self) -> str:
        if self.native:
            return "Make a real tool call, not one written as text, or give your final answer."
        example = self.call(Call("TOOL", {"argument": "value"}))
        return f"Reply with {example} or with {self.answer('…')}"
