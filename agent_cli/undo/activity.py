"""Telling that a command has not run for a while, and so cannot have changed a file meanwhile."""

import os
import re
from pathlib import Path

# Lines of /proc/PID/task/TID/status: `voluntary_ctxt_switches: 12`, `State: S (sleeping)`.
_SWITCHES = re.compile(r"ctxt_switches:\s+(\d+)")
_ASLEEP = re.compile(r"^State:\s+[SZ]", re.MULTILINE)
_MOST_THREADS = 200


def activity_of(process: int) -> str:
    """A text that stays the same only while a process and all below it sleep.

    It is empty where that cannot be told. Only Linux tells, by counting for each thread how often
    it has left the processor.
    """
    counts: list[str] = []
    pending = [str(process)]
    try:
        for number in pending:
            for thread in os.listdir(f"/proc/{number}/task"):
                folder = Path("/proc", number, "task", thread)
                status = (folder / "status").read_text("latin-1")
                switches = _SWITCHES.findall(status)
                if not switches or not _ASLEEP.search(status) or len(counts) > _MOST_THREADS:
                    return ""
                counts.append(":".join([thread, *switches]))
                pending += (folder / "children").read_text("latin-1").split()
    except OSError:
        return ""
    return " ".join(counts)
