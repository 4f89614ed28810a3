import asyncio
import gzip
import itertools
import time

import pytest

from phylostream.client import UnreachableError
from phylostream.errors import RejectedError
from phylostream_services.sources import sighting_id
from phylostream_services.sources.feeds import visitor
from phylostream_services.sources.feeds.listings import read_list
from phylostream_services.sources.feeds.polling import Feeds
from tests.feeds import lead, page, rss
from tests.photos import encode, photo

PHOTOS = [encode(photo(number)) for number in range(4)]
THUMBNAIL = encode(photo(0).crop((60, 60, 400, 400)).resize((120, 120)))


@pytest.fixture
def feeds(site, fetcher, publisher, ledger, monkeypatch):
    """Each call is a new process, as after a restart."""
    monkeypatch.setattr(visitor, "PAUSE", 0)
    site.pages |= {f"/{number}.jpg": data for number, data in enumerate(PHOTOS)} | {"/thumb.jpg": THUMBNAIL}
    return lambda: Feeds(60, fetcher, publisher, ledger)


@pytest.fixture
def poll(site, feeds):
    return lambda path="/feed": asyncio.run(feeds().poll(site.url + path))


def sent_files(client):
    return sorted(sighting.image_url.rpartition("/")[2] for _, sighting in client.sent)


def paths(site):
    return [request.path for request in site.requests]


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
    assert sorted(data for data, _ in client.sent) == sorted(PHOTOS[:3])


def test_a_crash_midway_leaves_no_gap_and_repeats_the_same_ids(site, client, poll):
    site.pages["/feed"] = (200, {"ETag": '"v1"'}, numbered(2, 1, 0))
    client.faults = [UnreachableError("down"), None, SystemError("crash")]
    with pytest.raises(SystemError):
        poll()
    poll()
    assert not any("If-None-Match" in request.headers for request in site.requests)
    assert len({(data, sighting.sighting_id) for data, sighting in client.sent}) == 3


def test_failures_back_off_and_retry_after_outlasts_a_restart(site, poll):
    site.pages["/feed"] = b"Moved"
    assert [poll(), poll()] == [120, 240]
    site.pages["/feed"] = (429, {"Retry-After": "9000"}, b"")
    assert poll() == 9000
    assert poll() > 8000
    assert len(site.requests) == 3


def test_an_image_that_cannot_be_had_does_not_hold_up_the_rest(site, client, poll):
    site.pages |= {"/feed": numbered(2, 1, 99), "/1.jpg": (503, {}, b"")}
    poll()
    sent = {(data, sighting.image_url) for data, sighting in client.sent}
    assert sent == {(None, f"{site.url}/1.jpg"), (PHOTOS[2], f"{site.url}/2.jpg")}


def test_a_file_too_large_for_the_broker_goes_as_its_url(site, client, poll):
    site.pages["/feed"] = numbered(1)
    client.faults = [RejectedError("too_many_bytes", "too large")]
    poll()
    assert [(data, sighting.image_url) for data, sighting in client.sent] == [(None, f"{site.url}/1.jpg")]


def test_what_the_released_version_sent_is_not_sent_again(site, client, ledger, poll):
    site.pages["/feed"] = rss('<guid isPermaLink="false">a#0</guid><media:content url="/0.jpg"/>')
    sent = [sighting_id("feed", "127.0.0.1", "a#0", f"{site.url}/0.jpg")]
    ledger.put(
        sighting_id("progress", f"{site.url}/feed"), {"conditions": {}, "sent": sent, "failures": 0, "not_before": 0}
    )
    poll()
    assert not client.sent


def test_one_article_counts_once_under_any_guid_feed_or_size(site, client, poll):
    site.pages["/0-600x600.jpg"] = PHOTOS[0]
    item = f'<link>{site.url}/a{{}}</link><guid isPermaLink="false">{{}}</guid><media:content url="{{}}"/>'
    site.pages["/feed"] = rss(item.format("", "a#0", "/0.jpg"), item.format("", "a#10", "/0.jpg"))
    site.pages["/other"] = rss(item.format("?utm_source=other", "7", "/0-600x600.jpg"))
    poll()
    poll("/other")
    assert sent_files(client) == ["0.jpg"]


def test_the_files_themselves_give_away_smaller_copies_and_beacons(site, client, poll):
    site.pages |= {"/a": encode(photo(0).resize((420, 420)), quality=60), "/b": encode(photo(0).resize((1, 1)), "GIF")}
    site.pages["/feed"] = rss("".join(f'<media:content url="{url}"/>' for url in ("/a", "/b", "/0.jpg", "/1.jpg")))
    poll()
    assert sent_files(client) == ["0.jpg", "1.jpg"]


@pytest.mark.parametrize("own", ["", '<media:thumbnail url="/thumb.jpg"/>', '<media:content url="/gone.jpg"/>'])
def test_an_entry_with_no_useful_picture_takes_its_article_s_once(site, client, poll, own):
    site.pages["/a"] = page(lead("/0.jpg") + "<title>Flood</title>", '<img src="/1.jpg">')
    site.pages["/feed"] = site.pages["/other"] = rss(f"<link>{site.url}/a</link>{own}")
    for path in ("/feed", "/feed", "/other"):
        poll(path)
    assert [(data, sighting.text) for data, sighting in client.sent] == [(PHOTOS[0], "Flood")]
    assert paths(site).count("/a") == 1


def test_an_article_is_left_alone_if_the_entry_has_a_picture_or_is_a_social_post(site, poll):
    site.pages["/feed"] = rss(
        f'<link>{site.url}/a</link><media:content url="/0.jpg"/>', f"<link>{site.url}/@desk/1</link>"
    )
    poll()
    assert paths(site) == ["/feed", "/0.jpg"]


def test_robots_txt_is_honoured_even_after_a_redirect_and_the_thumbnail_has_to_do(site, client, poll):
    site.pages["/robots.txt"] = b"User-agent: *\nAllow: /\n\nUser-agent: Phylostream\nDisallow: /private"
    site.pages |= {"/a": (302, {"Location": "/private/a"}, b""), "/private/a": page(lead("/0.jpg"))}
    site.pages["/feed"] = rss(f'<link>{site.url}/a</link><media:thumbnail url="/thumb.jpg"/>')
    poll()
    assert sent_files(client) == ["thumb.jpg"] and "/private/a" not in paths(site)
    assert paths(site).count("/robots.txt") == 1
    assert "robots.txt" in client.health[f"{site.url}/feed"].last_error


@pytest.mark.parametrize("failing", ["/robots.txt", "/a"])
def test_an_article_whose_host_is_failing_is_tried_at_the_next_poll(site, client, poll, failing):
    working = {"/robots.txt": b"", "/a": page(lead("/0.jpg"))}
    site.pages |= working | {failing: (503, {}, b"")}
    site.pages["/feed"] = (200, {"ETag": '"1"'}, rss(f'<link>{site.url}/a</link><media:thumbnail url="/thumb.jpg"/>'))
    poll()
    assert paths(site)[-1] == failing
    site.pages |= working
    poll()
    assert sent_files(client) == ["0.jpg"]
    assert not any("If-None-Match" in request.headers for request in site.requests)


def test_a_host_s_articles_are_read_no_faster_than_it_asks(site, client, poll, monkeypatch):
    times = []
    site.pages |= {
        "/robots.txt": b"User-agent: *\nCrawl-delay: 0.1",
        "/a": lambda _: times.append(time.monotonic()) or b"",
    }
    site.pages["/feed"] = rss(*(f"<link>{site.url}/a?n={number}</link>" for number in range(3)))
    poll()
    assert len(times) == 3 and all(later - earlier >= 0.1 for earlier, later in itertools.pairwise(times))
    site.pages["/robots.txt"] = b"User-agent: *\nCrawl-delay: 600"
    site.pages["/feed"] = rss(*(f"<link>{site.url}/a?n={number}</link>" for number in (3, 4)))
    for expected in (4, 5):
        poll()
        assert len(times) == expected


def test_a_redirector_is_followed_to_the_outlet(site, client, poll):
    site.pages |= {"/go": (301, {"Location": f"http://news.example:{site.port}/a"}, b""), "/a": page()}
    site.pages["/feed"] = rss(
        f'<link>http://feeds.feedburner.com:{site.port}/go</link><media:content url="{site.url}/0.jpg"/>'
    )
    poll()
    assert [(sighting.source, sighting.page_url[-2:]) for _, sighting in client.sent] == [("news.example", "/a")]


def test_a_list_leads_to_feeds_sites_and_sitemaps(site, client, feeds):
    outlines = "".join(
        f'<outline><outline xmlUrl="{path}"/></outline>' for path in ("/feed", "/home", "/bare", "/list")
    )
    sitemap = f"<urlset><url><loc>{site.url}/a</loc><news><title>Flood</title></news></url></urlset>"
    site.pages |= {
        "/list": f"<opml><body>{outlines}</body></opml>".encode(),
        "/feed": numbered(0),
        "/home": page('<link rel="alternate" type="application/rss+xml" href="/found">'),
        "/found": numbered(1),
        "/bare": page(),
        "/robots.txt": f"Sitemap: {site.url}/index".encode(),
        "/index": b"<sitemapindex><sitemap><loc>/all</loc></sitemap>"
        b"<sitemap><loc>/news.gz</loc></sitemap></sitemapindex>",
        "/news.gz": gzip.compress(sitemap.encode()),
        "/a": page(lead("/2.jpg")),
    }

    async def follow():
        task = asyncio.create_task(feeds().follow([f"{site.url}/list"]))
        while len(client.sent) < 3 and not task.done():
            await asyncio.sleep(0.01)
        task.cancel()

    asyncio.run(follow())
    assert sent_files(client) == ["0.jpg", "1.jpg", "2.jpg"] and "/all" not in paths(site)


def test_a_saved_list_is_read_although_its_ampersands_are_bare(tmp_path):
    (tmp_path / "list.opml").write_text(
        '<opml><outline text="Café" xmlUrl="https://a.example/?a=1&b=2"/></opml>', "utf-16"
    )
    assert read_list(tmp_path / "list.opml") == ["https://a.example/?a=1&b=2"]


def test_health_tells_an_empty_feed_from_a_working_and_a_failing_one_and_hides_secrets(site, client, poll):
    states = []
    for answer in (rss("<title>Words</title>"), numbered(0), (500, {}, b""), page()):
        site.pages["/feed"] = answer
        poll("/feed?token=hush")
        health = client.health[f"{site.url}/feed?token=redacted"]
        states.append((health.state, health.pictures))
    assert states == [("empty", 0), ("working", 1), ("failing", 1), ("failing", 1)]
    assert "names no feed" in health.last_error and health.last_success_at < health.last_error_at
