"""One incremental scanner for every dialect, whichever was taught."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from ..core import literals
from ..core.cursor import Cursor, Malformed, Reader
from ..history.entries import Call
from . import calls, markers

ACTION_IN_REASONING = "An action inside your reasoning is not run. Write it again, after the reasoning."
Kind = Literal["answer", "prose", "thought", "reasoning", "action"]


@dataclass
class Parsed:
    text: str = ""  # the reply as history keeps it: without what the model invented
    thoughts: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    answer: str | None = None
    prose: str = ""
    problem: str = ""


class Scanner:
    def __init__(
        self,
        tools: calls.Signatures,
        show: Callable[[Kind, str], None] = lambda kind, text: None,
        prose_answers: bool = False,
    ) -> None:
        """With `prose_answers`, as under `native`, prose is the answer, and so may show examples."""
        self.had_unopened_reasoning = False
        self._prose_answers = prose_answers
        self.inventing = False  # all that follows will be dropped, so the stream may be closed
        self._tools, self._show = tools, show
        self._cursor = Cursor()
        self._chunks: list[str] = []
        self._acting = False
        self._restart()
        self._reader = self._read()

    def _restart(self) -> None:
        self._parsed = Parsed()
        self._prose: list[str] = []
        self._recent, self._backticks = "", 0
        self._start, self._end = self._cursor.offset, 0
        self.inventing = False

    def feed(self, chunk: str) -> None:
        self._chunks.append(chunk)
        self._cursor.feed(chunk)
        next(self._reader, None)
        if self._acting:
            self._show("action", chunk)

    def finish(self) -> Parsed:
        self._cursor.ended = True
        next(self._reader, None)
        parsed, whole = self._parsed, "".join(self._chunks)
        parsed.text = whole[self._start : self._end if self.inventing else None].strip()
        parsed.prose = "".join(self._prose).strip()
        if parsed.problem:
            parsed.calls, parsed.answer = [], None
        elif not parsed.text and markers.MENTIONS_CALL.search(whole):
            parsed.problem = ACTION_IN_REASONING
        return parsed

    def _read(self) -> Reader[None]:
        while True:
            closing = markers.UNTHINK
            try:
                yield from self._reply()
            except Malformed as error:
                # The rest of a broken call may be a string that merely holds the tag.
                self._parsed.problem, closing = str(error), markers.UNTHINK_AT_A_LINE_END
            self._acting = False
            # Some chat templates open <think> themselves: then all so far was reasoning.
            if not (end := (yield from self._cursor.until(closing, len))):
                return
            self._cursor.skip(end)
            self.had_unopened_reasoning = True
            self._restart()

    def _reply(self) -> Reader[None]:
        cursor, parsed = self._cursor, self._parsed
        yield from self._bare_calls()
        while marker := (
            yield from cursor.until(markers.MARKER, self._add_prose, unfinished=markers.UNFINISHED_MARKER)
        ):
            kind = marker.lastgroup
            if self._is_quoted(kind):
                self._pass(marker)
            elif kind == "unthink":
                return
            elif parsed.calls and kind in markers.AFTER_ACTING:
                self.inventing = True
                return
            elif kind == "observation":
                self.inventing, self._end = True, cursor.offset
                raise Malformed("Only the program writes observations. Write an action and stop.")
            elif kind == "observation_label":
                self._pass(marker)
            elif kind == "object":
                yield from self._object_in_prose(marker)
            else:
                cursor.skip(marker)
                yield from self._section(marker)
            if self.inventing or parsed.answer is not None:
                return

    def _is_quoted(self, kind: str | None) -> bool:
        """Whether a marker is only shown: after a backtick, in a string of a call in prose, or in a fence."""
        if kind in ("object", "unthink"):
            return kind == "unthink" and self._cursor.before == "`"
        in_a_fence = self._backticks % 2 == 1 and not self._recent.lstrip().startswith("`")
        return (
            self._cursor.before == "`"
            or bool(markers.OPEN_STRING.search(self._recent))
            or (self._prose_answers and in_a_fence)
        )

    def _section(self, marker: re.Match[str]) -> Reader[None]:
        match marker.lastgroup:
            case "think":
                yield from self._enclosed(markers.UNTHINK, "reasoning")
                if not (self._prose or self._parsed.calls or self._parsed.thoughts):
                    self._start = self._cursor.offset
                yield from self._bare_calls()
            case "thought":
                text, closed = yield from self._enclosed(re.compile("</thought>", re.IGNORECASE), "thought")
                self._parsed.thoughts.append(text.strip())
                if not closed and not self._parsed.calls:
                    raise Malformed("<thought> is never closed, and nothing inside a thought is run.")
                yield from self._bare_calls()
            case "thought_label":
                yield from self._labelled_thought()
            case "action":
                yield from self._action()
            case "action_label":
                yield from self._labelled_action(marker)
            case "function":
                self._acting = True
                self._add((yield from calls.parameters(self._cursor, marker["function_name"] or marker["invoke_name"])))
            case "answer":
                yield from self._answer()
            case "answer_label":
                self._parsed.answer = (yield from self._enclosed(markers.NEVER, "answer", 1))[0].strip()

    def _add_prose(self, text: str) -> None:
        if self._prose or text.strip():
            self._prose.append(text)
            self._backticks += text.count("`")
            self._recent = (self._recent + text)[-300:]
            self._show("prose", text)

    def _pass(self, marker: re.Match[str]) -> None:
        self._cursor.skip(marker)
        self._add_prose(marker[0])

    def _collect(self, parts: list[str], kind: Kind) -> Callable[[str], None]:
        def collect(text: str) -> None:
            parts.append(text)
            self._show(kind, text)

        return collect

    def _enclosed(self, closing: re.Pattern[str], kind: Kind, width: int = 11) -> Reader[tuple[str, bool]]:
        parts: list[str] = []
        if end := (yield from self._cursor.until(closing, self._collect(parts, kind), width, markers.UNFINISHED_TAG)):
            self._cursor.skip(end)
        return "".join(parts), end is not None

    def _add(self, call: Call) -> None:
        self._acting = False
        if not calls.is_answer(call.name):
            self._parsed.calls.append(call)
            self._end = self._cursor.offset
        elif self._parsed.calls:
            self.inventing = True
        else:
            value: Any = call.args or [*call.positional, ""][0]
            if isinstance(value, dict) and len(value) == 1:
                (value,) = value.values()
            self._parsed.answer = str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def _action(self) -> Reader[None]:
        cursor = self._cursor
        found: list[Call] = []
        self._acting = True
        while True:
            yield from cursor.spaces()
            if (yield from cursor.accept(markers.FENCE)):
                continue
            if found and ((yield from cursor.accept(markers.END_OF_ACTION)) or cursor.at_end()):
                break
            if found and (following := (yield from cursor.peek(markers.MARKER))) and not following["function"]:
                break  # the closing tag was forgotten
            if function := (yield from cursor.accept(markers.FUNCTION)):
                found.append((yield from calls.parameters(cursor, function[1] or function[2])))
            elif (yield from cursor.peek(markers.ACTION_OBJECT)):
                data = yield from literals.literal(cursor, json=True)
                if not (call := calls.from_object(data, self._tools, expected=True)):
                    raise Malformed("The action names no tool.")
                found.append(call)
            elif found and not (yield from cursor.peek(markers.CALL_START)):
                raise Malformed("An action holds a call and nothing else.")
            else:
                found.append((yield from calls.name_and_arguments(cursor)))
                yield from calls.blocks(cursor, found[-1], self._tools)
        for call in found:
            self._add(call)

    def _labelled_thought(self) -> Reader[None]:
        parts: list[str] = []
        end = yield from self._cursor.until(markers.END_OF_THOUGHT, self._collect(parts, "thought"))
        self._parsed.thoughts.append(re.sub(r"```\w*$", "", "".join(parts).strip()).strip())
        if end and end.lastgroup == "answer_label" and self._parsed.calls:
            self.inventing = True
        elif end and end.lastgroup:
            self._cursor.skip(end)
            yield from self._section(end)

    def _labelled_action(self, label: re.Match[str]) -> Reader[None]:
        cursor = self._cursor
        start = yield from cursor.peek(markers.LABELLED_CALL)
        if not start or not (start[2] or self._tools.knows(start[1])):
            self._add_prose(label[0])
            return
        self._acting = True
        yield from cursor.spaces()
        yield from cursor.accept(markers.FENCE)
        call = yield from calls.name_and_arguments(cursor)
        if not (call.args or call.positional) and (yield from cursor.accept(markers.INPUT_LABEL)):
            yield from cursor.spaces()
            yield from cursor.accept(markers.FENCE)
            call = yield from self._action_input(call.name)
        elif (block := (yield from cursor.peek(re.compile(r"\s*<(\w+)")))) and self._tools.takes(call, block[1]):
            yield from calls.blocks(cursor, call, self._tools, enclosed=False)
        self._add(call)

    def _action_input(self, name: str) -> Reader[Call]:
        cursor = self._cursor
        if (yield from cursor.peek(markers.QUOTED)):
            return calls.with_input(name, (yield from literals.literal(cursor, json=True)))
        parts: list[str] = []
        yield from cursor.until(markers.END_OF_LINE, parts.append, 1)
        line = "".join(parts).strip(" \r`")
        if re.match(r"""\w+ ?= ?["']""", line):
            keywords = scan(f"<action>{name}({line})</action>", self._tools)
            if not keywords.calls:
                raise Malformed(keywords.problem)
            return keywords.calls[0]
        return Call(name, positional=[literals.Bare(line)] if line else [])

    def _since(self, start: int) -> str:
        """The raw text from an offset to the cursor. It is recent, so the chunks are searched from the end."""
        parts: list[str] = []
        first = self._cursor.received
        for chunk in reversed(self._chunks):
            parts.append(chunk)
            if (first := first - len(chunk)) <= start:
                break
        return "".join(reversed(parts))[start - first : self._cursor.offset - first]

    def _object_in_prose(self, brace: re.Match[str]) -> Reader[None]:
        start = self._cursor.offset
        if not (yield from self._cursor.peek(markers.ACTION_OBJECT)):
            self._pass(brace)
            return
        self._acting, may_be_an_example = True, self._prose_answers and bool(self._recent.strip("`json \n"))
        try:
            data = yield from literals.literal(self._cursor, json=True)
        except Malformed:
            if not may_be_an_example and re.search(r"""["'](action|arguments|params)["']\s*:""", self._since(start)):
                raise
            data = {}
        self._acting = False
        if isinstance(data.get("thought"), str):
            self._parsed.thoughts.append(data["thought"])
        call = calls.from_object(data, self._tools, expected=False)
        if call and (self._tools.knows(call.name) or calls.is_answer(call.name) or not may_be_an_example):
            self._add(call)
        elif set(data) != {"thought"}:
            self._add_prose(self._since(start))

    def _bare_calls(self) -> Reader[None]:
        """A reply that is nothing but calls to known tools. If more follows, the calls were only talked about."""
        cursor = self._cursor
        if self._prose or self._parsed.calls:
            return
        yield from cursor.spaces()
        if (yield from cursor.next_character()) in ("<", "{"):
            return
        start = cursor.offset
        found: list[Call] = []
        while True:
            if (yield from cursor.accept(markers.FENCE)) is None:
                name = yield from cursor.peek(markers.CALL_START)
                if not name or not (self._tools.knows(name[1]) or calls.is_answer(name[1])):
                    break
                found.append((yield from calls.name_and_arguments(cursor)))
                yield from cursor.spaces()
                if (block := (yield from cursor.peek(re.compile(r"<(\w+)")))) and self._tools.takes(
                    found[-1], block[1]
                ):
                    yield from calls.blocks(cursor, found[-1], self._tools, enclosed=False)
                    yield from cursor.accept(markers.END_OF_ACTION)
            yield from cursor.spaces()
        following = yield from cursor.peek(markers.MARKER)
        if found and (cursor.at_end() or (following and following.lastgroup in markers.AFTER_ACTING)):
            for call in found:
                self._add(call)
        else:
            self._add_prose(self._since(start))

    def _answer(self) -> Reader[None]:
        """Reads an answer up to its last closing tag, because an answer may quote one."""
        cursor = self._cursor
        parts: list[str] = []
        held: list[str] = []
        depth = 1
        while depth and (
            tag := (
                yield from cursor.until(markers.ANSWER_TAG, self._collect(parts, "answer"), 15, markers.UNFINISHED_TAG)
            )
        ):
            cursor.skip(tag)
            if (depth := depth + (-1 if "/" in tag[0] else 1)) == 0:
                held.append(tag[0])
            else:
                self._collect(parts, "answer")(tag[0])
        while held:
            end = cursor.offset
            held.append((yield from cursor.spaces()))
            unrelated = yield from cursor.peek(markers.AFTER_ANSWER)
            closing = None if unrelated else (yield from cursor.until(markers.END_OF_ANSWER, held.append))
            if closing is None or closing[0].lower() == "</think>":
                if markers.MENTIONS_CALL.search("".join(held) + (unrelated[0] if unrelated else "")):
                    raise Malformed("An action after the final answer is not run. Send one or the other.")
                self.inventing, self._end = True, end
                break
            self._collect(parts, "answer")("".join(held))
            cursor.skip(closing)
            held = [closing[0]]
        self._parsed.answer = re.sub(r"(?i)</final_answer>$", "", "".join(parts).strip())


def scan(text: str, tools: calls.Signatures) -> Parsed:
    scanner = Scanner(tools)
    scanner.feed(text)
    return scanner.finish()
