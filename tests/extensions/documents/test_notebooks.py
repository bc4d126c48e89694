import json
import random

import pytest
from server import action, answer

from agent_cli.extensions.documents.notebook import as_cells, with_cells

OUTPUTS = [
    {"output_type": "stream", "name": "stdout", "text": ["42\n"]},
    {"output_type": "display_data", "data": {"image/png": "QUJD" * 500}, "metadata": {}},
]


def notebook(*sources, minor=5):
    cells = [{"cell_type": "markdown", "id": "m", "metadata": {}, "source": "# 标题"}]
    for n, source in enumerate(sources):
        lines = source.splitlines(keepends=True)
        code = {"execution_count": 1, "id": f"c{n}", "metadata": {"source": [1.50]}, "outputs": OUTPUTS}
        cells.append({"cell_type": "code", **code, "source": lines})
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": minor}


FORMS = {
    "jupyter": lambda data: json.dumps(data, indent=1, ensure_ascii=False) + "\n",
    "windows": lambda data: "\ufeff" + json.dumps(data, indent=2).replace("\n", "\r\n"),
    "one line": lambda data: json.dumps(data, separators=(",", ":")),
}
SOURCE = 'x = 42\nprint("a", x)'


def test_a_notebook_is_read_as_cells(user):
    user.files({"a.ipynb": FORMS["jupyter"](notebook(SOURCE)), "broken.ipynb": '{"cells": 3}\n'})
    assert user.call("READ_FILE", path="a.ipynb").output.startswith(
        f"# %% [markdown] cell 1\n# 标题\n# %% [code] cell 2\n{SOURCE}\n# out│ 42\n# out│ [image/png]\n"
    )
    assert user.call("READ_FILE", path="broken.ipynb").output == '1→{"cells": 3}\n'


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("old", "new", "after"),
    [
        ("42", "43", SOURCE.replace("42", "43")),
        ('print("a", x)\n', 'print("a\\n", x)\ny = "好"\n', 'x = 42\nprint("a\\n", x)\ny = "好"'),
        ("x)\n# out│ 42", "x + 1)\n# out│ 43", SOURCE.replace("x)", "x + 1)")),
        ('print(\\"a\\"', 'print(\\"b\\"', SOURCE.replace('"a"', '"b"')),
    ],
)
def test_an_edit_changes_only_the_source(user, ws, form, old, new, after):
    user.files({"a.ipynb": FORMS[form](notebook(SOURCE, "pass"))})
    if "out│" in old:
        old, new = old + "\n# out│ [image/png]\n# %%", new + "\n# %%"
    assert user.call("EDIT_FILE", path="a.ipynb", old=old, new=new).ok
    assert (ws / "a.ipynb").read_bytes() == FORMS[form](notebook(after, "pass")).encode()


@pytest.mark.parametrize("minor", [4, 5])
def test_cells_are_added_and_removed(user, ws, minor):
    user.files({"a.ipynb": FORMS["jupyter"](notebook("a", "b", minor=minor))})
    content = "# %% [code] cell 3\nb\n# %% [code]\nc\nd\n"
    user.task(action("READ_FILE", path="a.ipynb"), action("UPDATE_FILE", path="a.ipynb", content=content), answer())
    text = (ws / "a.ipynb").read_text("utf-8")
    kept, added = json.loads(text)["cells"]
    assert kept == notebook("a", "b")["cells"][2]
    assert (added["source"], added["outputs"], "id" in added) == (["c\n", "d"], [], minor == 5)
    assert text == FORMS["jupyter"](json.loads(text))


def test_a_notebook_can_be_made_from_cells(user, ws):
    user.call("CREATE_FILE", path="a.ipynb", content="# %% [markdown]\nHi\n# %% [code]\n1\n")
    assert [cell["source"] for cell in json.loads((ws / "a.ipynb").read_text())["cells"]] == [["Hi"], ["1"]]


@pytest.mark.parametrize(
    ("source", "tool", "arguments"),
    [
        ("a", "UPDATE_FILE", {"content": "print(1)\n"}),
        ("a", "EDIT_FILE", {"old": '"nbformat": 4,', "new": '"nbformat": 4'}),
        ("a", "EDIT_FILE", {"old": "# %% [markdown] cell 1\n", "new": ""}),
        ("b = 1\n# %% [code]\nc", "EDIT_FILE", {"old": "b = 1", "new": "b = 2"}),
    ],
)
def test_a_notebook_is_never_broken(user, ws, source, tool, arguments):
    user.files({"a.ipynb": (before := json.dumps(notebook(source)))})
    assert not user.call(tool, path="a.ipynb", **arguments).ok
    assert (ws / "a.ipynb").read_text() == before


@pytest.mark.parametrize("form", ["jupyter", "one line"])
def test_any_source_comes_back_as_it_was_written(form):
    rng = random.Random(form)
    for _ in range(200):
        old, new = (["".join(rng.choices('ab "\\\n],好', k=rng.randrange(6))) for _ in range(3)] for _ in range(2))
        if any(source.strip() and source in old[:n] + old[n + 1 :] for n, source in enumerate(new)):
            continue  # that is a moved cell, which takes its id and outputs along
        text = FORMS[form](notebook(*old))
        assert with_cells(text, as_cells(text)) == text
        assert with_cells(text, as_cells(json.dumps(notebook(*new)))) == FORMS[form](notebook(*new))


@pytest.mark.parametrize(
    ("sources", "ids"),
    [
        (["import os", "first = 1", "second = 2"], [None, "c0", "c1"]),
        (["import os", "first = 10", "second = 2"], [None, "c0", "c1"]),
        (["second = 2"], ["c1"]),
        (["second = 2", "second = 2"], ["c0", "c1"]),
    ],
)
def test_renumbered_cells_keep_their_own_outputs(sources, ids):
    view = "# %% [markdown] cell 1\n# 标题\n" + "".join(
        f"# %% [code] cell {n}\n{s}\n" for n, s in enumerate(sources, 2)
    )
    cells = json.loads(with_cells(FORMS["jupyter"](notebook("first = 1", "second = 2")), view))["cells"][1:]
    assert [cell["id"] if cell["outputs"] else None for cell in cells] == ids
    assert ["".join(cell["source"]) for cell in cells] == sources


def test_a_patch_is_matched_against_the_cells(user, ws):
    user.files({"a.ipynb": FORMS["jupyter"](notebook(SOURCE))})
    user.call("apply_patch", input="*** Begin Patch\n*** Update File: a.ipynb\n@@\n-x = 42\n+x = 43\n*** End Patch")
    assert json.loads((ws / "a.ipynb").read_bytes()) == notebook(SOURCE.replace("42", "43"))
