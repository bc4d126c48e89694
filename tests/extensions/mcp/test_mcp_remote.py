"""Servers at a URL, and signing in to them."""

import stat
import sys
import urllib.request
import webbrowser

import pytest
from mcp_remote import Remote
from server import Stream, action

from agent_cli.cli import main

ADD = action("web__add", a=2, b=3)


@pytest.fixture
def browser(monkeypatch):
    """Stands for a user who is signed in at the authorization server. It holds the addresses that were opened."""
    opened = []

    def visit(url):
        opened.append(url)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()

    monkeypatch.setattr(webbrowser, "open", visit)
    return opened


@pytest.mark.parametrize(("transport", "stated"), [("http", {}), ("sse", {}), ("sse", {"type": "sse"})])
def test_both_transports_carry_calls_and_headers(user, monkeypatch, transport, stated):
    monkeypatch.setenv("WEB_TOKEN", "t0ken")
    with Remote(transport).running() as remote:
        config = {"url": remote.url, "headers": {"Authorization": "Bearer ${WEB_TOKEN}"}} | stated
        user.task(ADD, mcp={"web": config}, yes=True)
    assert (user.results[0].output, user.notices) == ("5", [])
    assert {headers["authorization"] for headers in remote.headers} == {"Bearer t0ken"}


def test_a_wrong_address_is_reported_with_its_status(user):
    with Remote().running() as remote:
        user.task(mcp={"web": {"url": f"{remote.origin}/nothing"}})
    assert "HTTP 404" in user.notices[0]


def test_the_newest_protocol_is_asked_for_changes(user):
    with Remote().running() as remote:
        replies = action("web__learn"), Stream([0.5, ADD]), action("web__double", a="4")
        user.task(*replies, mcp={"web": {"url": remote.url}}, yes=True)
    assert user.results[2].output == "twice 4"


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_sign_in_is_stored_privately_refreshed_and_ended(user, server, browser, capsys, transport):
    with Remote(transport, protected=True).running() as remote:
        assert main(["mcp", "add", "web", remote.url]) == 0
        user.task()
        assert "agent-cli mcp login web" in user.notices[0] and not browser

        assert main(["mcp", "login", "web"]) == 0
        assert "web is connected. Tools: 2" in capsys.readouterr().out
        (token,) = remote.access_tokens
        (stored,) = [path for path in user.home.rglob("*") if path.is_file() and token.encode() in path.read_bytes()]
        if sys.platform != "win32":
            assert [stat.S_IMODE(path.stat().st_mode) for path in (stored, stored.parent)] == [0o600, 0o700]

        remote.access_tokens.clear()
        user.task(ADD, yes=True)
        assert user.results[0].output == "5"
        assert (remote.grants, len(browser)) == (["authorization_code", "refresh_token"], 1)

        assert main(["mcp", "logout", "web"]) == 0
        user.task()
        assert "agent-cli mcp login web" in user.notices[0]


@pytest.mark.parametrize("agrees", [True, False])
def test_the_browser_opens_after_one_question(user, browser, agrees):
    questions = []

    def approve(question):
        questions.append(question.kind)
        return agrees

    with Remote(protected=True).running() as remote:
        agent = user.agent(mcp={"web": {"url": remote.url}}, approve=approve, yes=True)
        user.task(agent=agent)
        user.task(ADD, agent=agent)
    assert (questions, bool(browser), user.results[0].ok) == (["sign_in"], agrees, agrees)


def test_a_sign_in_that_is_refused_says_so(user, browser, capsys):
    with Remote(protected=True).running() as remote:
        remote.consents = False
        main(["mcp", "add", "web", remote.url])
        assert main(["mcp", "login", "web"]) == 1
    assert "The sign-in failed" in capsys.readouterr().err
