"""The prompts of MCP servers, as the commands `/server:prompt ARGUMENTS`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...config.settings import suggestion
from ...core.errors import ConfigError
from ...core.outcome import Outcome
from ...core.text import one_line
from .server import Server

_WORD = re.compile(r"""(?:([\w-]+)=)?(?:"([^"]*)"|'([^']*)'(?!\S)|(\S+))""")


@dataclass
class Prompt:
    server: Server
    listed: Any

    @property
    def description(self) -> str:
        return one_line(self.listed.description or self.listed.title or self.listed.name, 200)

    @property
    def usage(self) -> str:
        return " ".join(one.name if one.required else f"[{one.name}]" for one in self.listed.arguments or [])

    def bind(self, typed: str) -> tuple[dict[str, str], str]:
        """The arguments, by `name=value` or in order, and the text left over. The last takes all remaining words."""
        names = [one.name for one in self.listed.arguments or []]
        values: dict[str, str] = {}
        words: list[tuple[str, str]] = []  # each as a value, and as it was typed with the space before it
        end = 0
        for word in _WORD.finditer(typed):
            value = word[word.lastindex or 0]
            if word[1] in names:
                values[word[1]] = value
            else:
                words.append((word[0] if word[1] else value, typed[end : word.end()]))
            end = word.end()
        free = [name for name in names if name not in values]
        values |= {name: value for name, (value, _typed) in zip(free, words, strict=False)}
        if free and len(words) > len(free):
            values[free[-1]] = "".join(as_typed for _value, as_typed in words[len(free) - 1 :]).strip()
        if any(one.required and one.name not in values for one in self.listed.arguments or []):
            raise ConfigError("Write: {usage}", usage=f"/{self.server.word}:{self.listed.name} {self.usage}")
        return values, "" if free else "".join(as_typed for _value, as_typed in words).strip()


def prompts_of(servers: Iterable[Server]) -> dict[str, Prompt]:
    return {
        f"{server.word}:{'_'.join(listed.name.split())}": Prompt(server, listed)
        for server in servers
        for listed in server.prompts
    }


async def expand(servers: list[Server], text: str) -> Outcome | None:
    """The text and pictures that `/server:prompt` stands for. None if the text is not such a command."""
    command = re.fullmatch(r"/(([^\s:]+):\S*)\s*(.*)", text.strip(), re.DOTALL)
    if not command or not (server := next((one for one in servers if one.word == command[2]), None)):
        return None
    if server.problem:
        raise ConfigError("The MCP server {name} is not available: {reason}", name=server.name, reason=server.problem)
    if (prompt := (known := prompts_of([server])).get(command[1])) is None:
        hint = suggestion(command[1], known) if known else ""
        raise ConfigError("There is no command /{name}. {hint}", name=command[1], hint=hint)
    arguments, rest = prompt.bind(command[3])
    outcome = await server.prompt(prompt.listed.name, arguments)
    outcome.text = f"{outcome.text}\n\n{rest}".strip()
    return outcome
