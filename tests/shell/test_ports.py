"""The network that a conversation's commands share, and the ports that are opened to the user."""

import re
import socket
import sys
import urllib.request

import pytest
from server import action
from user import eventually

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start_server(port):
    return action("RUN_COMMAND", command=f"{sys.executable} -m http.server -b 127.0.0.1 {port}", background=True)


def fetch(port):
    code = f"import urllib.request as web; print(web.urlopen('http://localhost:{port}/page').read())"
    return action("RUN_COMMAND", command=f'{sys.executable} -c "{code}"')


def browse(port):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/page", timeout=30) as page:
            return page.read()
    except OSError:
        return None


def test_a_command_reaches_a_job_of_its_own_conversation_only(user, port):
    user.files({"page": "hello"})
    outside = fetch(port).replace(")</action>", ', needs=["network"])</action>')
    user.task(start_server(port), fetch(port), outside, approve=lambda question: question.kind == "command")
    assert "leave that out" in user.results[2].output
    assert f"listening on port {port}" in user.results[0].output
    assert user.results[1].output.startswith("b'hello'")
    assert browse(port) is None
    user.task(fetch(port))
    assert "Connection refused" in user.results[0].output


def test_a_port_is_opened_after_one_question(user, port, answering):
    user.files({"page": "hello"})
    asked = answering(True)
    agent = user.agent(approve=asked, yes=True)
    user.task(start_server(port), agent=agent)
    assert f"Port {port} of the sandbox is open at http://localhost:{port}" in user.notices
    assert browse(port) == b"hello"
    user.task(action("JOB", id=1, stop=True), agent=agent)
    eventually(lambda: browse(port) is None)
    socket.create_server(("127.0.0.1", port)).close()  # the host has its port back
    user.task(start_server(port), agent=agent)
    assert browse(port) == b"hello"
    assert [(question.kind, question.subject) for question in asked] == [("port", f"localhost:{port}")]


def test_a_no_is_kept_and_a_stopped_server_is_not_asked_about(user, port, answering):
    asked = answering(False)
    agent = user.agent(approve=asked)
    user.task(start_server(port), action("JOB", id=1, stop=True), agent=agent)
    assert asked == []
    user.task(start_server(port), agent=agent)
    user.task(action("LIST_DIR"), agent=agent)
    assert len(asked) == 1
    socket.create_server(("127.0.0.1", port)).close()


def test_a_port_that_the_host_uses_is_opened_under_another_number(user):
    user.files({"page": "hello"})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        user.task(start_server(taken.getsockname()[1]), approve=lambda question: True)
        assert browse(re.search(r"localhost:(\d+)", user.notices[-1])[1]) == b"hello"
