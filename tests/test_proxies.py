"""Here 127.0.0.2 stands for a public address, and only the proxy leads from it to the test's website."""

import asyncio
import json
import socket
import ssl

import pytest
import trustme

from phylostream import addresses
from phylostream.errors import RejectedError
from phylostream.fetching import Fetcher
from tests.proxy import proxy_server
from tests.website import Website

OUTSIDE = "127.0.0.2"


@pytest.fixture
def proxy(monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == OUTSIDE)
    with proxy_server() as proxy:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, proxy.url.replace("//", "//me:hush@"))
        monkeypatch.setenv("no_proxy", "")
        yield proxy


@pytest.fixture
def site():
    with Website() as site:
        site.pages["/"] = b"pixels"
        yield site


async def resolver(host, port):
    known = {"photos.example": OUTSIDE, "intranet.example": "127.0.0.1", "127.0.0.1": "127.0.0.1"}
    if host not in known:
        raise socket.gaierror(socket.EAI_NONAME, "unknown")
    return [known[host]]


def fetch(url, allowed=(), **options):
    return asyncio.run(Fetcher(allowed, resolver=resolver, **options).fetch(url)).body


def test_the_proxy_is_given_the_checked_address_and_the_certificate_is_checked_against_the_name(proxy):
    authority = trustme.CA()
    server, client = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context()
    authority.issue_cert("photos.example").configure_cert(server)
    authority.configure_trust(client)
    with Website(server) as site:
        site.pages["/"] = b"pixels"
        assert fetch(f"https://photos.example:{site.port}/", tls=client) == b"pixels"
        with pytest.raises(RejectedError, match="certificate"):
            fetch(f"https://other.example:{site.port}/", ["other.example"], tls=client)
    assert proxy.requests[0].path == f"{OUTSIDE}:{site.port}"
    assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic bWU6aHVzaA=="
    assert "Proxy-Authorization" not in site.requests[0].headers


def test_a_proxy_without_tunnels_forwards_plain_http_by_address(proxy, site):
    proxy.tunnels = False
    assert fetch(f"http://photos.example:{site.port}/a?b") == b"forwarded"
    assert proxy.requests[-1].path == f"http://{OUTSIDE}:{site.port}/a?b"
    assert proxy.requests[-1].headers["Host"] == f"photos.example:{site.port}"
    with pytest.raises(RejectedError, match="the proxy answered 403"):
        fetch(f"https://photos.example:{site.port}/")


@pytest.mark.parametrize(("host", "cause"), [("intranet.example", "not a public"), ("unknown.example", "name-server")])
def test_the_proxy_is_not_asked_for_a_private_or_unchecked_host(proxy, site, host, cause):
    with pytest.raises(RejectedError, match=cause):
        fetch(f"http://{host}:{site.port}/")
    assert not proxy.requests and not site.requests


def test_a_listed_host_is_reached_directly_if_private_and_by_name_if_unknown(proxy, site):
    for host in ("intranet.example", "unknown.example"):
        assert fetch(f"http://{host}:{site.port}/", [host]) == b"pixels"
    assert [request.path for request in proxy.requests] == [f"unknown.example:{site.port}"]


def test_a_name_server_beyond_the_proxy_keeps_the_guard_where_no_name_resolves(proxy, site):
    def answer(request):
        address = OUTSIDE if "name=far.example" in request.path else "127.0.0.1"
        return json.dumps({"Answer": [{"type": 5, "data": "alias.example."}, {"type": 1, "data": address}]}).encode()

    site.pages["/dns"] = answer
    name_server = f"http://dns.example:{site.port}/dns"
    assert fetch(f"http://far.example:{site.port}/", name_server=name_server) == b"pixels"
    with pytest.raises(RejectedError, match="not a public"):
        fetch(f"http://near.example:{site.port}/", name_server=name_server)
    assert [request.path.partition(":")[0] for request in proxy.requests] == ["dns.example", OUTSIDE, "dns.example"]
