import asyncio
import gzip
import ipaddress
import re
import ssl
import time
import tracemalloc
from email.utils import formatdate

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st

from phylostream.addresses import is_public
from phylostream.errors import RejectedError
from phylostream.fetching import Fetcher, TemporaryFetchError, retry_after
from tests.website import Website


@pytest.fixture
def site():
    with Website() as site:
        yield site


async def loopback(host, port):
    """Every name leads to this machine, so no test can connect elsewhere even if the guard breaks."""
    return ["127.0.0.1"]


def fetch(url, allowed=("photos.example",), headers=None, resolver=loopback, **options):
    return asyncio.run(Fetcher(allowed, resolver=resolver, **options).fetch(url, headers))


def refusal(url, **options):
    with pytest.raises(RejectedError) as caught:
        fetch(url, **options)
    return caught.value


def at(site, path, host="photos.example"):
    return f"http://{host}:{site.port}{path}"


NOT_PUBLIC = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.0.7 172.16.0.1 192.0.0.192 192.168.1.1 198.18.0.1
224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::127.0.0.1 ::ffff:0:a00:1
64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_special_addresses_are_not_public(address):
    assert not is_public(address)


def test_ordinary_addresses_are_public():
    assert is_public("93.184.215.14") and is_public("2606:2800:21f::1")


@settings(derandomize=True, database=None)
@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_changes_nothing(address):
    six_to_four = ipaddress.IPv6Address(b"\x20\x02" + address.packed + bytes(10))
    for wrapped in (f"::ffff:{address}", f"64:ff9b::{address}", str(six_to_four)):
        assert is_public(wrapped) == is_public(str(address))


def test_a_listed_host_is_fetched_from_the_address_of_one_look_up(site):
    site.pages["/a.jpg"] = b"pixels"
    asked = []

    async def resolver(host, port):
        asked.append(host)
        return ["127.0.0.1"]

    assert fetch(at(site, "/a.jpg", "PHOTOS.example"), resolver=resolver).body == b"pixels"
    assert asked == ["photos.example"]
    assert site.requests[0].headers["Host"] == f"photos.example:{site.port}"


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"])
def test_an_unlisted_private_host_is_never_contacted(site, host):
    assert refusal(at(site, "/", host)).code == "forbidden_address"
    assert not site.requests


def test_a_host_listed_with_a_port_is_allowed_on_that_port_only(site):
    site.pages["/"] = b"pixels"
    assert fetch(at(site, "/"), allowed=[f"photos.example:{site.port}"]).body == b"pixels"
    assert refusal(at(site, "/"), allowed=["photos.example:1"]).code == "forbidden_address"


def test_each_redirect_is_checked(site):
    site.pages["/in"] = (302, {"Location": at(site, "/secret", "intranet.example")}, b"")
    site.pages["/file"] = (302, {"Location": "file:///photo.jpg"}, b"")
    site.pages["/loop"] = (307, {"Location": "/loop"}, b"")
    codes = [refusal(at(site, path)).code for path in ("/in", "/file", "/loop")]
    assert codes == ["forbidden_address", "bad_url", "too_many_redirects"]
    assert "/secret" not in [request.path for request in site.requests]


@pytest.mark.parametrize("url", ["", "photo.jpg", "ftp://photos.example/a", "http://", "http://a:99999", "http://[x]"])
def test_only_http_urls_are_accepted(url):
    assert refusal(url).code == "bad_url"


def test_credentials_go_only_to_their_own_host_and_never_into_messages(site):
    site.pages["/in"] = (302, {"Location": at(site, "/out", "cdn.example")}, b"")
    error = refusal(at(site, "/in?key=hush", "me:hush@photos.example"), allowed=["photos.example", "cdn.example"])
    assert [request.headers["Authorization"] for request in site.requests] == ["Basic bWU6aHVzaA==", None]
    assert str(error) == "cdn.example answered 404 Not Found"
    assert not isinstance(error, TemporaryFetchError)


def test_a_large_answer_is_refused_with_or_without_a_length(site):
    site.pages["/stated"] = bytes(1001)
    site.pages["/unstated"] = (200, {}, iter([bytes(600)] * 2))
    site.pages["/fits"] = bytes(1000)
    assert refusal(at(site, "/stated"), max_bytes=1000).code == "too_many_bytes"
    assert refusal(at(site, "/unstated"), max_bytes=1000).code == "too_many_bytes"
    assert len(fetch(at(site, "/fits"), max_bytes=1000).body) == 1000


def test_compression_is_undone_only_up_to_the_limit(site):
    site.pages["/small"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(b"pixels"))
    site.pages["/bomb"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(40 * 2**20)))
    assert fetch(at(site, "/small")).body == b"pixels"
    tracemalloc.start()
    try:
        assert refusal(at(site, "/bomb"), max_bytes=2**20).code == "too_many_bytes"
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def test_a_host_that_drips_bytes_is_cut_off(site):
    site.pages["/"] = (200, {}, (time.sleep(0.05) or b"." for _ in range(200)))
    assert refusal(at(site, "/"), timeout=0.3).code == "fetch_timeout"


def test_a_passing_failure_says_when_to_come_back(site):
    site.pages["/busy"] = (429, {"Retry-After": "120"}, b"")
    site.pages["/short"] = (200, {"Content-Length": "100"}, b"half")
    assert refusal(at(site, "/busy")).retry_after == 120
    assert isinstance(refusal(at(site, "/short")), TemporaryFetchError)
    assert 50 < retry_after({"Retry-After": formatdate(time.time() + 100, usegmt=True)}) <= 100
    assert retry_after({"Retry-After": "soon"}) is None


def test_the_certificate_is_checked_against_the_name_and_not_the_address():
    authority = trustme.CA()
    server, client = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context()
    authority.issue_cert("photos.example").configure_cert(server)
    authority.configure_trust(client)
    with Website(server) as site:
        site.pages["/"] = b"pixels"
        assert fetch(f"https://photos.example:{site.port}/", tls=client).body == b"pixels"
        error = refusal(f"https://other.example:{site.port}/", tls=client, allowed=["other.example"])
    assert "certificate" in error.reason


def test_the_user_agent_gives_the_version_and_a_contact_that_stays_in_its_header(site):
    site.pages["/"] = b""
    fetch(at(site, "/"))
    fetch(at(site, "/"), contact="désk@news.example\r\nX: y")
    plain, signed = (request.headers["User-Agent"] for request in site.requests)
    assert re.fullmatch(r"Phylostream/\d+\.\d+\S*", plain)
    assert signed == f"{plain} (+d%C3%A9sk@news.example%0D%0AX: y)"


def test_a_post_carries_its_body_and_follows_no_redirect(site):
    site.pages |= {"/hook": b"", "/moved": (307, {"Location": "/hook"}, b"")}
    fetcher = Fetcher(["photos.example"], resolver=loopback)
    asyncio.run(fetcher.post(at(site, "/hook"), b"news", {}))
    with pytest.raises(RejectedError, match="redirects"):
        asyncio.run(fetcher.post(at(site, "/moved"), b"more", {}))
    assert [(request.path, request.body) for request in site.requests] == [("/hook", b"news"), ("/moved", b"more")]
