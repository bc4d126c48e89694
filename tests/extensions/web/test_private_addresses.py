"""Which hosts count as private. Nothing here connects: the resolver and the download are stand-ins."""

import ipaddress
import random
import socket

import httpx2
import pytest

from agent_cli.shell.network.private import is_private

PRIVATE = [
    *["127.0.0.1", "10.1.2.3", "172.16.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "192.0.0.192", "224.0.0.1"],
    *["::", "::1", "fe80::1%1", "fd00::1", "fec0::1", "ff02::1", "64:ff9b:1::a00:1"],
    *["localhost", "LocalHost.", "app.localhost", "printer.local", "db.internal", "nas", "2130706433", "0x7f.1"],
]
PUBLIC = ["8.8.8.8", "198.18.0.5", "198.19.255.1", "2606:4700::1111", "example.com", "local.example.com"]


@pytest.mark.parametrize("host", PRIVATE + PUBLIC)
def test_the_rule(host):
    assert is_private(host) == (host in PRIVATE)


@pytest.mark.parametrize("form", ["::ffff:{}", "::ffff:0:{}", "::{}", "64:ff9b::{}", "2002:{}::1"])
def test_an_ipv6_address_is_judged_by_the_ipv4_address_that_it_carries(form):
    chance = random.Random(1)
    for start in ["10.0", "127.0", "192.168", "198.18", "8.8", "93.184"] * 20:
        inner = ipaddress.IPv4Address(f"{start}.{chance.randrange(256)}.{chance.randrange(256)}")
        assert is_private(form.format(inner.packed.hex(":", 2))) == is_private(str(inner))


@pytest.mark.parametrize(
    ("host", "answers", "is_fetched"),
    [
        ("site.example", ["198.18.0.5"], True),
        ("site.example", ["fc00::5", "198.18.0.5"], True),
        ("site.example", ["64:ff9b::808:808"], True),
        ("site.example", ["64:ff9b::a00:1"], False),
        ("site.example", ["198.18.0.5", "10.0.0.1"], False),
        ("db.internal", ["198.18.0.5"], False),
        ("198.18.0.1", ["198.18.0.1"], False),
    ],
)
def test_a_page_is_fetched_unasked_only_from_a_public_host(user, monkeypatch, host, answers, is_fetched):
    real_lookup, tried = socket.getaddrinfo, []

    def lookup(name, port, *arguments, **options):
        if name != host:
            return real_lookup(name, port, *arguments, **options)
        return [(0, 0, 0, "", (address, port)) for address in answers]

    async def download(url, addresses):
        tried.append(addresses)
        return httpx2.Response(200), b"the page"

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    monkeypatch.setattr("agent_cli.extensions.web.tools.proxy_for", lambda url: None)
    monkeypatch.setattr("agent_cli.extensions.web.tools._get", download)
    user.call("FETCH_URL", {"yes": True}, url=f"http://{host}/")
    assert tried == ([answers[-1:]] if is_fetched else [])
