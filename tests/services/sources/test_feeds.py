import asyncio
from datetime import UTC, datetime

import httpx
import pytest

from phylostream.client import UnreachableError
from phylostream.errors import RejectedError
from phylostream.fetching import Fetched
from phylostream_services.sources.feed_entries import read_feed
from phylostream_services.sources.feeds import Feed


def rss(*items, channel=""):
    spaces = 'xmlns:media="http://search.yahoo.com/mrss/" xmlns:content="http://purl.org/rss/1.0/modules/content/"'
    body = "".join(f"<item>{item}</item>" for item in items)
    return f'<rss version="2.0" {spaces}><channel><title>News</title>{channel}{body}</channel></rss>'.encode()


def read(document):
    return read_feed(Fetched("https://feeds.example/world", 200, httpx.Headers(), document))


def urls(item, **options):
    document = rss(f"<link>https://news.example/a/1</link>{item}", **options)
    return [sighting.image_url.removeprefix("https://news.example") for sighting in read(document)]


def test_an_item_passes_on_its_outlet_page_caption_and_time():
    (sighting,) = read(
        rss("""<title>Floods &amp; storms</title><link>https://www.news.example/floods</link>
        <pubDate>Fri, 01 Mar 2024 13:00:00 +0100</pubDate>
        <media:content url="https://cdn.example/1.jpg" medium="image">
          <media:description type="html">A &lt;b&gt;bridge&lt;/b&gt;</media:description></media:content>""")
    )
    assert (sighting.source, sighting.page_url) == ("news.example", "https://www.news.example/floods")
    assert (sighting.image_url, sighting.text) == ("https://cdn.example/1.jpg", "Floods & storms — A bridge")
    assert sighting.published_at == datetime(2024, 3, 1, 12, tzinfo=UTC)


def test_a_mastodon_post_is_credited_to_its_account():
    (sighting,) = read(
        rss("""<link>https://social.example/@desk/1122</link>
        <description>&lt;p&gt;Smoke&lt;/p&gt;&lt;p&gt;over the port&lt;/p&gt;</description>
        <media:content url="https://social.example/1.png" type="image/png" medium="image">
          <media:description type="plain">A plume</media:description></media:content>""")
    )
    assert (sighting.source, sighting.text) == ("@desk@social.example", "Smoke over the port — A plume")
    assert sighting.published_at is None


def test_atom_enclosures_and_inline_images_are_found():
    sightings = read(b"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://news.example/a/"><entry>
        <id>tag:1</id><title>Fire</title><link href="fire"/><updated>2024-03-01T12:00:00Z</updated>
        <link rel="enclosure" type="image/jpeg" href="one.jpg"/><link rel="enclosure" type="audio/mpeg" href="talk"/>
        <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><img src="two.jpg" alt="Ash"/></div></content>
        </entry></feed>""")
    found = [(sighting.image_url, sighting.text, sighting.published_at.year) for sighting in sightings]
    assert found == [
        ("https://news.example/a/one.jpg", "Fire", 2024),
        ("https://news.example/a/two.jpg", "Fire — Ash", 2024),
    ]


def test_only_the_largest_rendition_of_a_photo_is_taken():
    group = (
        '<media:group><media:content url="/s.jpg" width="200"/><media:content url="/l.jpg" width="900"/></media:group>'
    )
    assert urls(group + '<media:content url="/other.jpg"/><media:thumbnail url="/t.jpg"/>') == ["/l.jpg", "/other.jpg"]
    inline = '<content:encoded><![CDATA[<img src="/p-300x200.jpg" width="300" height="200">]]></content:encoded>'
    assert urls(inline + '<enclosure url="/p.jpg" type="image/jpeg"/>') == ["/p.jpg"]
    assert urls('<media:content url="/i?id=1"/><media:content url="/i?id=2"/>') == ["/i?id=1", "/i?id=2"]


def test_a_video_gives_its_thumbnail():
    video = '<media:content url="/clip" type="video/mp4"><media:thumbnail url="/still.jpg"/></media:content>'
    assert urls(video) == ["/still.jpg"]


def test_logos_tracking_pixels_and_other_schemes_are_left_out():
    images = '<img src="/logo.png"><img src="/t.gif" width="1" height="1"><img src="file:///a.jpg"><img src="/ok.jpg">'
    logo = "<image><url>https://news.example/logo.png</url></image>"
    assert urls(f"<description><![CDATA[{images}]]></description>", channel=logo) == ["/ok.jpg"]


def test_a_malformed_feed_still_gives_its_images():
    assert urls('<title>Rain & wind</title><media:content url="/a.jpg"/>') == ["/a.jpg"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_that_could_expand_without_bound_are_refused(encoding):
    def declaring(value):
        items = rss('<title>A&e;</title><media:content url="/a.jpg"/>').decode()
        return (
            f'<?xml version="1.0" encoding="{encoding}"?>\n<!DOCTYPE rss [\n<!ENTITY e "{value}">\n]>\n{items}'.encode(
                encoding
            )
        )

    assert read(declaring("&#233;"))[0].text == "Aé"
    with pytest.raises(RejectedError, match="entities"):
        read(declaring("x" * 1000))


def test_a_body_that_names_a_file_is_not_opened(tmp_path):
    (tmp_path / "feed.xml").write_bytes(rss('<media:content url="/a.jpg"/>'))
    with pytest.raises(RejectedError, match="neither RSS nor Atom"):
        read(str(tmp_path / "feed.xml").encode())


@pytest.fixture
def poll(site, fetcher, publisher, ledger):
    """Each poll is by a new Feed, as after a restart."""
    site.pages |= {f"/{number}.jpg": b"pixels %d" % number for number in range(5)}
    return lambda: asyncio.run(Feed(f"{site.url}/feed", 60, fetcher, publisher, ledger).poll())


def numbered(*numbers):
    return rss(
        *(f'<guid isPermaLink="false">{number}</guid><media:content url="/{number}.jpg"/>' for number in numbers)
    )


def test_polls_are_conditional_and_publish_only_what_is_new(site, client, poll):
    validators = {"ETag": '"v1"', "Last-Modified": "Fri, 01 Mar 2024 12:00:00 GMT"}
    site.pages["/feed"] = (200, validators, numbered(1, 0))
    poll()
    site.pages["/feed"] = (304, {}, b"")
    assert poll() == 60
    asked = site.requests[-1].headers
    assert [asked["If-None-Match"], asked["If-Modified-Since"]] == list(validators.values())
    site.pages["/feed"] = numbered(2, 1)
    poll()
    assert [data for data, _ in client.sent] == [b"pixels 0", b"pixels 1", b"pixels 2"]


def test_a_crash_midway_leaves_no_gap_and_repeats_the_same_ids(site, client, poll):
    site.pages["/feed"] = (200, {"ETag": '"v1"'}, numbered(2, 1, 0))
    client.faults = [UnreachableError("down"), None, SystemError("crash")]
    with pytest.raises(SystemError):
        poll()
    poll()
    assert site.requests[4].path == "/feed" and "If-None-Match" not in site.requests[4].headers
    assert len(client.sent) == 4
    assert len({(data, sighting.sighting_id) for data, sighting in client.sent}) == 3


def test_failures_back_off_and_retry_after_outlasts_a_restart(site, poll):
    site.pages["/feed"] = b"<html>Moved</html>"
    assert [poll(), poll()] == [120, 240]
    site.pages["/feed"] = (429, {"Retry-After": "9000"}, b"")
    assert poll() == 9000
    assert poll() > 8000
    assert len(site.requests) == 3


def test_an_image_that_cannot_be_had_does_not_hold_up_the_rest(site, client, poll):
    site.pages |= {"/feed": numbered(2, 1, 99), "/1.jpg": (503, {}, b"")}
    poll()
    sent = [(data, sighting.image_url) for data, sighting in client.sent]
    assert sent == [(None, f"{site.url}/1.jpg"), (b"pixels 2", f"{site.url}/2.jpg")]


def test_a_file_too_large_for_the_broker_goes_as_its_url(site, client, poll):
    site.pages["/feed"] = numbered(1)
    client.faults = [RejectedError("too_many_bytes", "too large")]
    poll()
    assert [(data, sighting.image_url) for data, sighting in client.sent] == [(None, f"{site.url}/1.jpg")]
