"""The reference servers, from npm and PyPI."""

import base64
import contextlib
import os
import shutil
import socket
import subprocess
import sys

import pytest
from server import action
from user import eventually, repository

pytestmark = pytest.mark.download
# The reference server would listen on every interface.
LOOPBACK_ONLY = (
    "data:text/javascript,import {Server} from 'net'; const listen = Server.prototype.listen;"
    "Server.prototype.listen = function (port, done) { return listen.call(this, port, '127.0.0.1', done) }"
)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The command line of a reference server from npm."""
    folder = tmp_path_factory.mktemp("npm")
    packages = [f"@modelcontextprotocol/server-{name}" for name in ("everything", "filesystem")]
    subprocess.run([shutil.which("npm"), "install", "--silent", "--prefix", folder, *packages], check=True)
    return lambda name: ["node", str(folder / f"node_modules/@modelcontextprotocol/server-{name}/dist/index.js")]


def on_stdio(command, *arguments):
    return {"command": command[0], "args": [*command[1:], *arguments], "timeout": 90}


@contextlib.contextmanager
def listening(command, port):
    def accepts():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [command[0], "--import", LOOPBACK_ONLY, *command[1:]]
    process = subprocess.Popen(command, env=os.environ | {"PORT": str(port)}, stdout=subprocess.DEVNULL)
    try:
        eventually(accepts)
        yield
    finally:
        process.kill()
        process.wait()


def test_everything(user, server, ws, published):
    agent = user.agent(mcp={"e": on_stdio(published("everything"))}, yes=True)
    text = "Read @e:demo://resource/static/document/architecture.md."
    user.task(action("e__get-tiny-image"), action("e__get-roots-list"), text=text, agent=agent)
    assert "# Everything Server" in server.requests[0]["messages"][-1]["content"], user.notices
    assert str(server.requests[-1]).count("iVBORw0KGg") == 1
    assert ws.as_uri() in user.results[1].output
    user.task(text='/e:args-prompt "New York" NY', agent=agent)
    assert "New York, NY" in server.told


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "mcp"), ("sse", "sse")])
def test_everything_at_a_url_outlasts_a_restart(user, published, transport, path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    agent = user.agent(mcp={"e": {"url": f"http://127.0.0.1:{port}/{path}", "timeout": 90}}, yes=True)
    for message in ("before", "after"):
        with listening([*published("everything"), transport], port):
            user.task(action("e__echo", message=message), agent=agent)
        assert user.results[0].output == f"Echo: {message}", user.notices


def test_filesystem_takes_the_roots_and_sends_a_picture_once(user, server, ws, published):
    user.files({"a.png": (picture := b"\x89PNG\r\n\x1a\n" + bytes(range(200)))})
    user.task(
        action("f__read_media_file", path=str(ws / "a.png")), mcp={"f": on_stdio(published("filesystem"))}, yes=True
    )
    assert user.results[0].ok, user.results[0].output
    assert str(server.requests[-1]).count(base64.b64encode(picture).decode()) == 1


def test_git_and_time(user, ws, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "servers"], check=True)
    programs = tmp_path / "servers" / ("Scripts" if sys.platform == "win32" else "bin")
    subprocess.run([programs / "pip", "install", "-q", "--no-compile", "mcp-server-git", "mcp-server-time"], check=True)
    repository(ws, {"a": "1"})
    user.task(
        action("git__git_log", repo_path=str(ws)),
        action("time__get_current_time", timezone="Asia/Shanghai"),
        mcp={name: on_stdio([str(programs / f"mcp-server-{name}")]) for name in ("git", "time")},
        yes=True,
    )
    assert "first" in user.results[0].output, user.notices
    assert "+08:00" in user.results[1].output
