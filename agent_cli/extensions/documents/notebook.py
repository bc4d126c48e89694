"""A Jupyter notebook as cells of text, and edits to that text put back into its JSON."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from ...core.errors import ToolError
from ...core.text import clip, plain, split_lines

# The line above a cell: `# %% [code] cell 3`.
_HEADER = re.compile(r"^# %% \[(code|markdown|raw)\](?: cell (\d{1,6}))?[ \t]*\n", re.MULTILINE)
_OUTPUT = "# out│"
_OUTPUT_TOKENS = 300
_SPACE = re.compile(r"[\s,:]*")  # what stands between two values of JSON
_EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'


@dataclass(frozen=True)
class _Cell:
    kind: str
    number: int  # 0 for a new one
    source: str


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def looks_like_cells(text: str) -> bool:
    return text.lstrip().startswith("# %%")


def as_cells(text: str, outputs: bool = True) -> str | None:
    """The cells under their headers. None if the text is not a notebook of format 4."""
    parts = []
    try:
        for number, cell in enumerate(json.loads(text)["cells"], 1):
            parts.append(f"# %% [{cell['cell_type']}] cell {number}\n{_source(cell)}\n")
            shown = "\n".join(map(_output, cell.get("outputs", ()))) if outputs else ""
            if shown:
                parts += (f"{_OUTPUT} {line}\n" for line in clip(shown, _OUTPUT_TOKENS).split("\n"))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return "".join(parts)


def _source(cell: dict[str, Any]) -> str:
    return "".join(cell["source"]).replace("\r\n", "\n")


def _output(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return plain(f"{output.get('ename')}: {output.get('evalue')}")
    data = output.get("data", {})
    others = [f"[{kind}]" for kind in data if kind.startswith("image/")]
    text = plain("".join(output.get("text") or data.get("text/plain") or "")).rstrip("\n")
    return "\n".join(filter(None, [text, *others])) or f"[{', '.join(data)}]"


def _parse(view: str) -> list[_Cell]:
    lines = split_lines(view.replace("\r\n", "\n"))
    view = "".join(line for line in lines if not line.startswith(_OUTPUT))
    before, *parts = _HEADER.split(view.removesuffix("\n") + "\n")
    if before.strip():
        raise ToolError(
            "Every cell of a notebook begins with a line `# %% [code]` or `# %% [markdown]`."
        )
    return [
        _Cell(kind, int(number or 0), source.removesuffix("\n"))
        for kind, number, source in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def with_cells(text: str, view: str) -> str:
    """The notebook with these cells.

    Of a cell that was there before, only the changed source lines are written.
    """
    text = text.replace("\r\n", "\n") or _EMPTY
    notebook = json.loads(text)
    before = [
        _Cell(cell["cell_type"], n, _source(cell)) for n, cell in enumerate(notebook["cells"], 1)
    ]
    if _parse(as_cells(text) or "") != before:
        raise ToolError(
            "A cell of this notebook holds a line that reads as a header. Edit it with a command."
        )
    start, end = _member(text, "cells")
    raws = [text[first:last] for first, last in _values(text, start)]
    unit = _indent_at(text, start)
    escapes = text.isascii() and "\\u" in text.replace("\\u00", "")
    items = []
    after = _parse(view)
    for cell, old in zip(after, _origins(before, after), strict=True):
        if old:
            raw = raws[old.number - 1]
            items.append(
                raw if old.source == cell.source else _with_source(raw, cell.source, unit, escapes)
            )
        else:
            made = json.dumps(
                _new_cell(cell, notebook), indent=unit or None, ensure_ascii=escapes, sort_keys=True
            )
            items.append(made.replace("\n", "\n" + unit * 2))
    return text[:start] + _list_like(text[start:end], items, unit, unit) + text[end:]


def _origins(before: list[_Cell], after: list[_Cell]) -> list[_Cell | None]:
    """The old cell whose outputs and attachments each new one keeps.

    Models renumber cells, so a cell's text counts before its number.
    """
    unused = list(before)
    origins = list[_Cell | None]([None] * len(after))

    def pair(is_same: Callable[[_Cell, _Cell], bool]) -> None:
        for index, cell in enumerate(after):
            if origins[index]:
                continue
            fitting = (old for old in unused if old.kind == cell.kind and is_same(old, cell))
            old = next(fitting, None)
            if old:
                origins[index] = old
                unused.remove(old)

    pair(lambda old, new: old == new)
    pair(lambda old, new: old.source == new.source and bool(new.source.strip()))
    is_renumbered = any(
        old and cell.number not in (0, old.number) for old, cell in zip(origins, after, strict=True)
    )
    if is_renumbered:
        pair(_is_similar)
    else:
        pair(lambda old, new: old.number == new.number)
    return origins


def _is_similar(old: _Cell, new: _Cell) -> bool:
    return SequenceMatcher(None, old.source[:2000], new.source[:2000]).ratio() > 0.6


def _new_cell(cell: _Cell, notebook: dict[str, Any]) -> dict[str, Any]:
    made: dict[str, Any] = {
        "cell_type": cell.kind,
        "metadata": {},
        "source": split_lines(cell.source),
    }
    if cell.kind == "code":
        made |= {"execution_count": None, "outputs": []}
    # An id is required from format 4.5 on, and forbidden before.
    if notebook.get("nbformat_minor", 0) >= 5:
        made["id"] = os.urandom(4).hex()
    return made


def _with_source(raw: str, source: str, unit: str, escapes: bool) -> str:
    start, end = _member(raw, "source")
    if raw[start] == '"':
        return raw[:start] + json.dumps(source, ensure_ascii=escapes) + raw[end:]
    written = [raw[first:last] for first, last in _values(raw, start)]
    spelling = {json.loads(line).replace("\r\n", "\n"): line for line in written}
    items = [
        spelling.get(line) or json.dumps(line, ensure_ascii=escapes) for line in split_lines(source)
    ]
    return raw[:start] + _list_like(raw[start:end], items, _indent_at(raw, start), unit) + raw[end:]


def _list_like(old: str, items: list[str], indent: str, unit: str) -> str:
    """A JSON list of ready items, laid out as the old one was."""
    spans = list(_values(old, 0))
    if not items:
        return "[]" if spans else old
    if spans:
        opening = old[: spans[0][0]]
        closing = old[spans[-1][1] :]
    elif indent:
        opening = f"[\n{indent}{unit}"
        closing = f"\n{indent}]"
    else:
        opening = "["
        closing = "]"
    between = old[spans[0][1] : spans[1][0]] if len(spans) > 1 else "," + opening[1:]
    return opening + between.join(items) + closing


def _values(text: str, bracket: int) -> Iterator[tuple[int, int]]:
    """The spans of a JSON list's items, or of an object's keys and values in turn."""
    end = bracket + 1
    decoder = json.JSONDecoder()
    while (space := _SPACE.match(text, end)) and text[space.end()] not in "]}":
        end = decoder.raw_decode(text, space.end())[1]
        yield space.end(), end


def _member(text: str, key: str) -> tuple[int, int]:
    spans = list(_values(text, text.index("{")))
    names = [json.loads(text[start:end]) for start, end in spans[::2]]
    return dict(zip(names, spans[1::2], strict=True))[key]


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]
