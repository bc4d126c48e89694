import os
import subprocess
import sys
from pathlib import Path

import pytest
from server import action


@pytest.mark.download
def test_the_wheel_alone_does_a_task_in_chinese(user, server, ws, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "-o", tmp_path / "dist", Path(__file__).parents[2]], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv/bin"
    subprocess.run([programs / "pip", "install", "-q", "--no-compile", *tmp_path.glob("dist/*.whl")], check=True)

    def run(*arguments):
        environment = os.environ | {"LANG": "zh_CN.UTF-8"}
        return subprocess.run(
            [programs / "agent-cli", *arguments], input="", capture_output=True, text=True, env=environment
        )

    server.will(action("CREATE_FILE", path="a", content="1\n"))
    assert "已修改：a" in run("run", "x", *user.options).stderr
    assert (ws / "a").read_text() == "1\n"
    unconfigured = run("run", "x")
    assert unconfigured.returncode == 2
    assert all(way in unconfigured.stderr for way in ("_API_KEY", "--base-url", "[local]"))
    assert list(tmp_path.glob("venv/lib/*/site-packages/agent_cli/py.typed"))
