"""On any file and any slip in copying it, an edit makes the change that was meant, or none."""

import random

import pytest

from agent_cli.core.encoding import Decoded
from agent_cli.core.errors import ToolError
from agent_cli.workspace.editing import replace

NAMES = ["n", "max_n", "self.n", "# n", "总价"]
VALUES = ["1", "16", "1.5", "1 + m", "“a”", "f(1)", "a — b"]
PLAIN = str.maketrans("“”—", '""-')


def statement(rng):
    return f"{rng.choice(NAMES)} = {rng.choice(VALUES)}"


def random_case(rng):
    """A file, an edit with slips, and the file that was meant; that is None if `old` is not in the file at all."""
    unit = rng.choice(["    ", "  ", "\t"])
    rows = [(rng.randrange(3), statement(rng), rng.choice(["", "", " "])) for _ in range(rng.randrange(1, 9))]
    rows = [(0, "", "") if rng.random() < 0.1 else row for row in rows] + [(1, statement(rng), "")]
    first = rng.choice([index for index, row in enumerate(rows) if row[1]])
    old = rows[first : first + rng.randint(1, 3)]
    new, at = list(old), rng.randrange(len(old))
    match rng.choice(["insert", "delete", "change"]):
        case "insert":
            new.insert(at + 1, (old[at][0] + rng.randrange(2), "added()", ""))
        case "delete":
            del new[at]
        case _:
            new[at] = (old[at][0], "changed()", old[at][2] if old[at][1] else "")
    meant = rows[:first] + new + rows[first + len(old) :]

    shift = rng.choice([0, 0, 1, -min(depth for depth, code, _ in old + new if code)])
    if unit == "\t" and old[0][0] and rng.random() < 0.3:
        model_unit, shift = "    ", 0
    else:
        model_unit = unit
    trims, folds, front, back = (rng.random() < 0.3 for _ in range(4))

    def copied(part):
        lines = [
            model_unit * (depth + shift) + code + ("" if trims else end) if code else "" for depth, code, end in part
        ]
        text = "".join(f"{line}\n" for line in ([""] if front else []) + lines + ([""] if back else []))
        return text.translate(PLAIN) if folds else text

    if rng.random() < 0.2:  # a line that the model misremembers, often a piece of a real one
        old, meant = [(old[0][0], statement(rng), "")], None
        if any(code == old[0][1] for _, code, _ in rows):
            return random_case(rng)
    elif (front or back or shift or trims or model_unit != unit) and any(
        code and [row[1] for row in rows].count(code) > 1 for _, code, _ in old
    ):
        return random_case(rng)  # the slip may make a faithful copy of another line
    line_end = rng.choice(["\n", "\r\n"])

    def saved(part):
        return part and "".join(unit * depth + code + end + line_end for depth, code, end in part)

    return saved(rows), copied(old), copied(new), "" if meant == [] else saved(meant)


def lands(rng):
    """Whether a random edit was made. Fails if it was made wrongly."""
    text, old, new, meant = random_case(rng)
    try:
        result = replace(Decoded(text.encode(), b"", "utf-8", text), old, new, every=False).decode()
    except ToolError:
        return False
    assert result == meant, (text, old, new)
    return True


@pytest.mark.parametrize("seed", range(4))
def test_the_meant_change_or_none(seed):
    rng = random.Random(seed)
    assert sum(lands(rng) for _ in range(1000)) > 650
