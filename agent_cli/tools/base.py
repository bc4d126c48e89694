"""A tool is a typed function. Its schema, its line in the prompt and its argument checks derive from that."""

import contextlib
import functools
import inspect
import json
import operator
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..core import literals
from ..core.cursor import Malformed
from ..core.errors import ToolError
from ..core.text import nearest
from ..history.entries import Call
from ..safety.permissions import Kind

_SIMPLE_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_PYTHON_TYPES = {name: kind for kind, name in _SIMPLE_TYPES.items()} | {"array": list, "object": dict}
# What models call an argument when they misremember it.
_ALIASES = {
    "path": "file filename file_name file_path filepath dir directory folder dir_path name db database "
    "target_file absolute_path",
    "content": "text file_text contents body code data new_content",
    "old": "old_string old_str old_text old_content search find",
    "new": "new_string new_str new_text new_content replace replacement",
    "all": "replace_all allow_multiple",
    "source": "src from path old_path old",
    "destination": "dst dest to target new_path new",
    "pattern": "query regex text name keyword",
    "glob": "include include_pattern file_pattern",
    "expression": "expr input formula",
    "command": "cmd",
    "background": "run_in_background is_background",
    "start": "offset start_line",
    "lines": "limit",
    "sql": "query",
    "text": "content fact",
    "query": "q text",
}
_NEVER_CONTROL = ("pattern", "glob", "path", "source", "destination", "command")


def plain(name: str) -> str:
    """A name in the one spelling that `file_path`, `filePath` and `file-path` share."""
    return name.lower().replace("_", "").replace("-", "")


@dataclass
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    function: Callable[..., Any]
    rare: frozenset[str] = frozenset()  # arguments that a result teaches when they are needed
    listed: bool = True
    read_only: bool = False
    effect: Kind | None = None  # permitted before each call; a built-in tool states its own as it goes
    takes_scope: bool = False
    convert: dict[str, Callable[[Any], Any]] = field(default_factory=dict)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @classmethod
    def of(cls, function: Callable[..., Any], built_in: bool = True, read_only: bool = False) -> "Tool":
        """The tool for a function. A built-in one is named in capitals, and hides its keyword-only arguments."""
        hints = typing.get_type_hints(function, include_extras=True)
        schema: dict[str, Any] = {"type": "object", "properties": {}, "required": []}
        name = function.__name__.upper() if built_in else function.__name__
        tool = cls(name, " ".join((inspect.getdoc(function) or "").split()), schema, function, read_only=read_only)
        for key, parameter in inspect.signature(function).parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            if built_in and key == "scope":
                tool.takes_scope = True
                continue
            entry = schema["properties"][key] = tool._schema_of(key, hints.get(key, str))
            if parameter.default is parameter.empty:
                schema["required"].append(key)
            elif isinstance(parameter.default, str | int | float | list):
                entry["default"] = parameter.default
            if built_in and parameter.kind is parameter.KEYWORD_ONLY:
                tool.rare |= {key}
        return tool

    def _schema_of(self, key: str, hint: Any) -> dict[str, Any]:
        inner = [one for one in typing.get_args(hint) if one is not types.NoneType]
        if isinstance(hint, types.UnionType) and len(inner) == 1:
            hint = inner[0]
        if hint in _SIMPLE_TYPES:
            return {"type": _SIMPLE_TYPES[hint]}
        if hint == list[str]:
            return {"type": "array", "items": {"type": "string"}}
        from pydantic import TypeAdapter

        adapter = TypeAdapter(hint)
        self.convert[key] = adapter.validate_python
        schema = adapter.json_schema()
        if definitions := schema.pop("$defs", None):
            self.schema.setdefault("$defs", {}).update(definitions)
        return schema

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.schema.get("properties") or {})

    @property
    def signature(self) -> str:
        parts = []
        for key, entry in self.parameters.items():
            if key in self.schema.get("required", ()):
                parts.append(key)
            elif key not in self.rare:
                default = entry.get("default") if isinstance(entry, dict) else None
                parts.append(
                    f"{key}={json.dumps(default, ensure_ascii=False) if isinstance(default, str) else default}"
                )
        return f"{self.name}({', '.join(parts)})"

    @property
    def nested_types(self) -> str:
        """What the signature cannot show: the schemas of arguments that have a structure or fixed choices."""
        shown = {
            key: entry
            for key, entry in self.parameters.items()
            if isinstance(entry, dict) and entry.keys() & {"properties", "items", "enum", "$ref"}
        }
        shown |= {"$defs": self.schema["$defs"]} if "$defs" in self.schema else {}
        return json.dumps(shown, ensure_ascii=False, separators=(",", ":")) if shown else ""

    def argument(self, name: str) -> str | None:
        """The parameter that a name stands for."""
        known = self.parameters
        if name in known:
            return name
        fitting = [key for key in known if plain(key) == plain(name)]
        fitting += [key for key in known if plain(name) in map(plain, _ALIASES.get(key, "").split())]
        return fitting[0] if fitting else None

    def bind(self, call: Call) -> dict[str, Any]:
        known, arguments = self.parameters, {}
        if call.error:
            raise self._misused("The arguments are not valid JSON: {reason}", reason=call.error)
        for name, value in self._unwrapped(call.args).items():
            key = self.argument(name) or (name if self.schema.get("additionalProperties") else None)
            if key is None:
                close = nearest(name, known)
                raise self._misused(
                    "There is no argument {name}{hint}.", name=name, hint=f" (use {close})" if close else ""
                )
            if key in arguments:
                raise self._misused("The argument {name} is given twice.", name=key)
            arguments[key] = value
        free = [key for key in known if key not in arguments]
        if len(call.positional) > len(free):
            raise self._misused("There are too many arguments. Put text in quotes.")
        arguments |= zip(free, call.positional, strict=False)
        required = self.schema.get("required", ())
        arguments = {key: self._coerce(key, value, known.get(key)) for key, value in arguments.items()}
        if missing := [key for key in required if key not in arguments]:
            raise self._misused("The argument {name} is missing.", name=missing[0])
        return {key: value for key, value in arguments.items() if value is not None or key in required}

    def _unwrapped(self, given: dict[str, Any]) -> dict[str, Any]:
        """DeepSeek may send all the arguments as a single one, named `arguments` or `input`."""
        if list(given) not in (["arguments"], ["input"]) or given.keys() <= self.parameters.keys():
            return given
        (inner,) = given.values()
        with contextlib.suppress(Malformed):
            inner = literals.parse(inner) if isinstance(inner, str) else inner
        return inner if isinstance(inner, dict) else given

    def _coerce(self, key: str, value: Any, schema: Any) -> Any:
        kinds = _kinds(schema)
        optional = key not in self.schema.get("required", ())
        if isinstance(value, literals.Bare) and value in ("None", "null"):
            value = None
        if key in _NEVER_CONTROL and type(value) is str:  # JSON reads the \b of a regex or of C:\bin as a backspace
            value = value.replace("\b", r"\b").replace("\f", r"\f")
        if "string" in kinds and type(value) in (str, literals.Bare, int, float):
            return str(value) if len(kinds) == 1 or isinstance(value, str) else value
        if isinstance(value, str) and (kinds or isinstance(value, literals.Bare)):
            try:
                value = literals.parse(value)
            except Malformed:
                value = str(value)
        if "array" in kinds and isinstance(value, str):
            value = [value] if value else []
        if "object" in kinds and value == "":  # an empty tag
            value = {}
        if not kinds or (value is None and (optional or "null" in kinds)):
            return value
        try:
            return _validator(frozenset(kinds))(value)
        except ValueError:
            kind = " or ".join(sorted(kinds))
            raise self._misused("The argument {name} must be of type {kind}.", name=key, kind=kind) from None

    def _misused(self, message: str, **values: object) -> ToolError:
        error = ToolError(message, **values)
        error.english += f" Call it as {self.signature}."
        return error


@functools.cache
def _validator(kinds: frozenset[str]) -> Callable[[Any], Any]:
    from pydantic import TypeAdapter

    allowed = [_PYTHON_TYPES.get(kind, types.NoneType) for kind in sorted(kinds)]
    if float in allowed:  # a whole number stays one
        allowed.append(int)
    return TypeAdapter(functools.reduce(operator.or_, allowed)).validate_python


def _kinds(schema: Any) -> set[str]:
    """The JSON types that a schema allows; none where it does not say."""
    if not isinstance(schema, dict):
        return set()
    if options := schema.get("anyOf") or schema.get("oneOf"):
        kinds = [_kinds(option) for option in options]
        return set().union(*kinds) if all(kinds) else set()
    kind = schema.get("type", [])
    return {kind} if isinstance(kind, str) else set(kind)
