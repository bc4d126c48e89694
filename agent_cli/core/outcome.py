"""What a call returns. Whatever the program needs to know of it is a field, not part of a text."""

from dataclasses import dataclass, field

from .events import FileDiff


@dataclass(frozen=True)
class CommandEnd:
    """How a command that was started came out."""

    job: int
    exit_code: int | None  # None if it is still running, or was stopped
    timed_out: bool
    remark: str  # the same, for the model


@dataclass
class Outcome:
    text: str  # for the model
    ok: bool = True
    summary: str = ""  # for the user
    diffs: list[FileDiff] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)  # the files that a file tool gave new content
    command: CommandEnd | None = None
    declined: bool = False  # the user said no, so nothing ran
    partial: bool = False  # there is more than the text shows
    empty: bool = False  # a search found nothing
