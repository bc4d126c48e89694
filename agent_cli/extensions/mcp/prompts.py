"""The prompts of MCP servers, as the commands `/server:prompt ARGUMENTS`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...agent.checkout import Checkout
from ...agent.scope import Scope
from ...agent.session import SavedPrompt
from ...config.schema import suggestion
from ...conversation.entries import User
from ...core.errors import ConfigError
from ...core.text import one_line
from .server import Server
from .servers import Servers, unavailable

# One argument, perhaps named and perhaps in quotes: `main`, `branch=main` or `title="A b"`.
_WORD = re.compile(r"""(?:([\w-]+)=)?(?:"([^"]*)"|'([^']*)'(?!\S)|(\S+))""")


@dataclass
class ServerPrompt:
    server: Server
    listed: Any

    @property
    def description(self) -> str:
        return one_line(self.listed.description or self.listed.title or self.listed.name, 200)

    @property
    def usage(self) -> str:
        return " ".join(
            one.name if one.required else f"[{one.name}]" for one in self.listed.arguments or []
        )

    def bind(self, typed: str) -> tuple[dict[str, str], str]:
        """The arguments, by `name=value` or in order, and the text left over.

        The last argument takes all remaining words.
        """
        names = [one.name for one in self.listed.arguments or []]
        values: dict[str, str] = {}
        # Each word as a value, and as it was typed with the space before it.
        words: list[tuple[str, str]] = []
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
            remaining = words[len(free) - 1 :]
            values[free[-1]] = "".join(as_typed for _value, as_typed in remaining).strip()
        if any(one.required and one.name not in values for one in self.listed.arguments or []):
            raise ConfigError(
                "Write: {usage}", usage=f"/{self.server.word}:{self.listed.name} {self.usage}"
            )
        return values, "" if free else "".join(as_typed for _value, as_typed in words).strip()


def prompts_of(servers: Iterable[Server]) -> dict[str, ServerPrompt]:
    return {
        f"{server.word}:{'_'.join(listed.name.split())}": ServerPrompt(server, listed)
        for server in servers
        for listed in server.prompts
    }


class ServerPrompts:
    def prompts(self, checkout: Checkout) -> dict[str, SavedPrompt]:
        found = prompts_of(checkout.state(Servers).all)
        return {name: SavedPrompt(one.description, one.usage) for name, one in found.items()}

    async def expand(self, scope: Scope, request: User) -> str | None:
        """The prompt's pictures are added to the request itself."""
        first, *typed = request.text.split(maxsplit=1) or [""]
        word, colon, _name = first.partition(":")
        servers = {f"/{one.word}": one for one in scope.checkout.state(Servers).all}
        if not colon or word not in servers:
            return None
        chosen = _find(servers[word], first.removeprefix("/"))
        arguments, rest = chosen.bind("".join(typed).strip())
        outcome = await chosen.server.prompt(chosen.listed.name, arguments)
        request.images += outcome.images
        return scope.mask(f"{outcome.text}\n\n{rest}".strip())


def _find(server: Server, name: str) -> ServerPrompt:
    if server.problem:
        raise unavailable(server)
    known = prompts_of([server])
    if name not in known:
        hint = suggestion(name, known) if known else ""
        raise ConfigError("There is no command /{name}. {hint}", name=name, hint=hint)
    return known[name]
