"""A process that works in a copy of the workspace. `workers/` starts it."""

import gc
import os
from importlib import import_module

from ...workers import wire


def main() -> int:
    """Reads its order from stdin. Little is imported until the order says what is needed."""
    with open(os.dup(0), "rb", buffering=0) as stdin:
        order = wire.decode(stdin.readline())  # unbuffered, as more lines may follow
    module, _colon, function = order["entry"].partition(":")
    gc.disable()  # modules hold no garbage, so collecting among them only delays the start
    work = getattr(import_module(module), function)
    gc.freeze()
    gc.enable()
    code: int = work(order)
    gc.freeze()  # the parent waits for this process to end
    return code
