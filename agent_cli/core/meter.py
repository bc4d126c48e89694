"""Saying how far a long job has come, and how long it will take."""

import time
from collections.abc import Callable

from .i18n import _

ShowProgress = Callable[[str], None]


class Meter:
    def __init__(self, progress: ShowProgress, what: str) -> None:
        self._progress, self._what = progress, what
        self._first: tuple[float, float] | None = None

    def show(self, done: float, total: float) -> None:
        """The pace is taken from the first call on, so work before a resume does not count."""
        now = time.monotonic()
        since, done_then = self._first = self._first or (now, done)
        percent = int(100 * done / total) if total else 100
        if done <= done_then:
            text = _("{what}: {percent}%", what=self._what, percent=percent)
        elif (left := (total - done) * (now - since) / (done - done_then)) < 100:
            text = _(
                "{what}: {percent}%, about {n} s left",
                what=self._what,
                percent=percent,
                n=round(left),
            )
        else:
            text = _(
                "{what}: {percent}%, about {n} min left",
                what=self._what,
                percent=percent,
                n=round(left / 60),
            )
        self._progress(text)
