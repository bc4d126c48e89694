"""The words that end a chat."""


def is_leaving(text: str) -> bool:
    return text.strip().lower().removeprefix("/") in ("exit", "quit", "bye")
