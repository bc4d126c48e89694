import re
import subprocess
import sys
from pathlib import Path

import pytest
from server import action, answer

import agent_cli
from agent_cli.agent.command import COMMANDS
from agent_cli.loading.built_in import load_settings

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"(?s)```{language}\n(.*?)```", text)]


@pytest.mark.parametrize("number", range(len(blocks("python"))))
def test_the_python_examples_run(server, ws, monkeypatch, number):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.will(action("CREATE_FILE", path="hello.txt"), answer("Written."))
    done = subprocess.run([sys.executable, "-c", blocks("python")[number]], cwd=ws, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Written." in done.stdout
    assert (ws / "hello.txt").exists()


def test_the_settings_examples_load_and_show_every_key(user):
    for block in blocks("toml"):
        user.configure(re.sub(r"(?m)^# (?=\w+ =)", "", block))
        assert load_settings().stored
    assert {name for name in RULES if not re.search(rf"(?m)^(# |\[)?{name}\b", "".join(blocks("toml")))} == set()


def test_every_public_name_and_slash_command_is_documented():
    assert [name for name in agent_cli.__all__ if f"`{name}`" not in PAGES[ROOT / "docs/integrations.md"]] == []
    assert [name for name in COMMANDS if f"/{name}" not in PAGES[ROOT / "docs/usage.md"]] == []


def anchors(text):
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)]


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page, file)
            assert not anchor or anchor in anchors(PAGES[target]), (page, anchor)
