"""The keys of the input line, beyond the usual editing keys."""

from typing import Protocol

from prompt_toolkit.filters import Condition, has_focus, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from .screen import Screen


class Controls(Protocol):
    screen: Screen

    def submit(self, text: str) -> None: ...
    def cancel(self) -> bool: ...
    def interrupt(self) -> None: ...
    def leave(self) -> None: ...
    def unfold(self) -> None: ...
    def next_mode(self) -> None: ...
    def set_draft(self, text: str) -> None: ...
    async def edit(self, text: str, name: str) -> str | None: ...


def bind(bindings: KeyBindings, chat: Controls) -> None:
    draft = chat.screen.draft
    app = chat.screen.app
    drafting = has_focus(draft)

    @bindings.add("enter", filter=drafting)
    def send(_event: KeyPressEvent) -> None:
        state = draft.complete_state
        text = draft.text.strip()
        if state and state.current_completion and not draft.text.startswith("/"):
            draft.complete_state = None  # Enter takes the chosen path; a second one sends
        elif text:
            draft.reset(append_to_history=True)
            chat.submit(text)

    @bindings.add("c-j", filter=drafting)
    @bindings.add("escape", "enter", filter=drafting)
    def new_line(_event: KeyPressEvent) -> None:
        draft.insert_text("\n")

    @bindings.add("escape", filter=~is_searching)
    def stop(_event: KeyPressEvent) -> None:
        if draft.complete_state:
            draft.cancel_completion()
        else:
            chat.cancel()

    @bindings.add("c-g", filter=drafting)
    async def open_editor(_event: KeyPressEvent) -> None:
        text = await chat.edit(draft.text, "request.md")
        if text is not None:
            chat.set_draft(text.replace("\r\n", "\n").rstrip("\n"))

    nothing_typed = Condition(lambda: not app.current_buffer.text)
    not_completing = Condition(lambda: not draft.complete_state)
    bindings.add("c-c", filter=~is_searching)(lambda event: chat.interrupt())
    bindings.add("c-d", filter=nothing_typed)(lambda event: chat.leave())
    bindings.add("c-o")(lambda event: chat.unfold())
    bindings.add("s-tab", filter=not_completing)(lambda event: chat.next_mode())
    bindings.add("c-z")(lambda event: app.suspend_to_background())
