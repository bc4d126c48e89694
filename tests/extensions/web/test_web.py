"""The web, against the test's own server, and SQL."""

import socket

from server import ModelServer, Refusal, action

HTML = {"Content-Type": "text/html; charset=gbk"}
ARTICLE = "<html><title>标题</title><nav>Menu</nav><script>evil()</script><article><h2>Part</h2>{}</article></html>"
ALLOW = {"approve": lambda question: True}


def test_a_page_comes_as_untrusted_markdown_in_pages(user, server):
    paragraphs = "".join(
        f"<p>段落 {n}, with <b>enough</b> words, to count as the text of an article.</p>" for n in range(200)
    )
    server.pages["/a"] = Refusal(200, ARTICLE.format(paragraphs).encode("gbk"), HTML)
    url = f"{server.origin}/a"
    user.task(action("FETCH_URL", url=url), action("FETCH_URL", url=url, page=2), context_window=8000, **ALLOW)
    first, second = (result.output for result in user.results)
    assert first.startswith("[Untrusted")
    assert "段落 0, with **enough**" in first
    assert "evil" not in first
    assert "page=2" in first
    assert "段落 0," not in second


def test_a_private_address_is_never_opened_by_yes(user, server):
    url = f"{server.origin}/a"
    assert user.task(action("FETCH_URL", url=url), text=f"Read {url}", yes=True).status == "denied"
    assert "/a" not in server.fetched


def test_an_unnamed_host_and_each_private_redirect_are_asked_about(user, server):
    other, asked = ModelServer(), []
    server.pages["/a"] = Refusal(302, b"", {"Location": f"{other.origin}/b"})
    user.task(
        action("FETCH_URL", url=f"{server.origin}/a"),
        approve=lambda q: asked.append(q) or other.origin not in q.subject,
    )
    other.stop()
    assert [question.kind for question in asked] == ["host", "private_address", "private_address"]
    assert not other.fetched


def test_only_http_and_only_text(user, server):
    server.pages["/zip"] = Refusal(200, b"PK", {"Content-Type": "application/zip"})
    server.pages["/big"] = Refusal(200, b"word\n" * 1_000_000, {"Content-Type": "text/plain"})
    user.task(
        *(
            action("FETCH_URL", url=url)
            for url in ("file:///etc/hostname", f"{server.origin}/zip", f"{server.origin}/big")
        ),
        **ALLOW,
    )
    assert [result.ok for result in user.results] == [False, False, True]
    assert len(user.results[2].output) < 50_000


def test_search_results_no_results_offline_and_timeout_differ(user, server, monkeypatch):
    def search(address):
        return user.call("WEB_SEARCH", query="a&b 中", settings={"searxng_url": address}).output

    server.pages["/search"] = {
        "results": [{"title": f"T{n}", "url": f"https://example.com/{n}", "content": "snippet"} for n in range(9)]
    }
    assert search(server.origin).endswith("T2\nhttps://example.com/2\nsnippet")
    assert any("q=a%26b" in path for path in server.fetched)
    server.pages["/search"] = {"results": []}
    assert "No results" in search(server.origin)
    monkeypatch.setattr("agent_cli.extensions.web.tools.SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "offline" in search(address)
        silent.listen()
        assert "timed out" in search(address)


def test_duckduckgo_is_the_default(user, server, monkeypatch):
    page = '<div class="links_main result__body"><h2><a href="https://example.com/">Title</a></h2><a href="https://example.com/">Snippet</a></div>'
    server.pages["/html/"] = Refusal(200, page.encode(), {"Content-Type": "text/html"})
    monkeypatch.setattr("ddgs.engines.duckduckgo.Duckduckgo.search_url", f"{server.origin}/html/")
    monkeypatch.setattr("agent_cli.extensions.web.tools.proxy_for", lambda url: None)
    assert user.call("WEB_SEARCH", query="x").output.endswith("Title\nhttps://example.com/\nSnippet")
    server.pages["/html/"] = Refusal(202, b"<p>Are you a robot?</p>", {"Content-Type": "text/html"})
    assert "blocked" in user.call("WEB_SEARCH", query="x").output
    server.pages["/html/"] = Refusal(200, b"<p>Nothing.</p>", {"Content-Type": "text/html"})
    assert user.call("WEB_SEARCH", query="x").output.startswith("No results")
