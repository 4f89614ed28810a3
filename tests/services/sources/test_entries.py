from datetime import UTC, datetime

import httpx
import pytest

from phylostream.errors import RejectedError
from phylostream.fetching import Fetched
from phylostream_services.sources.feeds.listings import read_listing
from tests.feeds import rss


def read(document):
    return read_listing(Fetched("https://feeds.example/world", 200, httpx.Headers(), document)).entries


def urls(item, **options):
    document = rss(f"<link>https://news.example/a/1</link>{item}", **options)
    return [photo.url.removeprefix("https://news.example") for entry in read(document) for photo in entry.photos]


def test_an_item_passes_on_its_outlet_page_caption_and_time():
    (entry,) = read(
        rss("""<title>Floods &amp; storms</title><link>https://www.news.example/floods</link>
        <pubDate>Fri, 01 Mar 2024 13:00:00 +0100</pubDate>
        <media:content url="https://cdn.example/1.jpg" medium="image">
          <media:description type="html">A &lt;b&gt;bridge&lt;/b&gt;</media:description></media:content>""")
    )
    assert (entry.outlet, entry.page_url) == ("news.example", "https://www.news.example/floods")
    assert (entry.headline, entry.photos[0].caption) == ("Floods & storms", "A bridge")
    assert entry.published_at == datetime(2024, 3, 1, 12, tzinfo=UTC)


def test_a_mastodon_post_is_credited_to_its_account():
    (entry,) = read(
        rss("""<link>https://social.example/@desk/1122</link>
        <description>&lt;p&gt;Smoke&lt;/p&gt;&lt;p&gt;over the port&lt;/p&gt;</description>
        <media:content url="https://social.example/1.png" type="image/png" medium="image">
          <media:description type="plain">A plume</media:description></media:content>""")
    )
    assert (entry.account, entry.headline) == ("@desk@social.example", "Smoke over the port")
    assert entry.published_at is None


def test_atom_enclosures_and_inline_images_are_found():
    (entry,) = read(b"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://news.example/a/"><entry>
        <id>tag:1</id><title>Fire</title><link href="fire"/><updated>2024-03-01T12:00:00Z</updated>
        <link rel="enclosure" type="image/jpeg" href="one.jpg"/><link rel="enclosure" type="audio/mpeg" href="talk"/>
        <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><img src="two.jpg" alt="Ash"/></div></content>
        </entry></feed>""")
    found = [(photo.url, photo.caption, entry.published_at.year) for photo in entry.photos]
    assert found == [
        ("https://news.example/a/one.jpg", "", 2024),
        ("https://news.example/a/two.jpg", "Ash", 2024),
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

    assert read(declaring("&#233;"))[0].headline == "Aé"
    with pytest.raises(RejectedError, match="entities"):
        read(declaring("x" * 1000))


def test_a_body_that_names_a_file_is_not_opened(tmp_path):
    (tmp_path / "feed.xml").write_bytes(rss('<media:content url="/a.jpg"/>'))
    with pytest.raises(RejectedError, match="neither RSS nor Atom"):
        read(str(tmp_path / "feed.xml").encode())


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (
            '<media:content url="/p.jpg?width=140&amp;s=aa"/><media:content url="/p.jpg?width=460&amp;s=bb"/>',
            "/p.jpg?width=460&s=bb",
        ),
        ('<enclosure url="http://news.example/p.jpg" type="image/jpeg"/><media:content url="/p.jpg"/>', "/p.jpg"),
        ('<description><![CDATA[<a href="/big.jpg"><img src="/small.jpg"></a>]]></description>', "/big.jpg"),
        (
            '<description><![CDATA[<img src="/s320/p.jpg">]]></description><media:thumbnail url="/s72-c/p.jpg"/>',
            "/s320/p.jpg",
        ),
        ('<media:thumbnail url="/a.jpg" width="100"/><media:thumbnail url="/b.jpg" width="600"/>', "/b.jpg"),
        ("<image>https://news.example/p.jpg</image>", "/p.jpg"),
        ("<image><url>/p.jpg?id=1&v=2</url><title>Rain</title></image>", "/p.jpg?id=1&v=2"),
        ('<media:content><media:player url="/embed"/><media:thumbnail url="/p.jpg"/></media:content>', "/p.jpg"),
        (
            '<media:content url="/7"><media:title>author</media:title></media:content><media:thumbnail url="/p.jpg"/>',
            "/p.jpg",
        ),
    ],
)
def test_each_shape_of_entry_gives_its_one_photo(item, expected):
    assert urls(item) == [expected]


def test_a_picture_s_title_does_not_replace_the_headline():
    (entry,) = read(
        rss('<title>Flood</title><media:content url="/p.jpg"><media:title>p.jpg</media:title></media:content>')
    )
    assert entry.headline == "Flood"


@pytest.mark.parametrize(
    "item",
    [
        "<feedburner:origLink>https://news.example/a</feedburner:origLink>",
        "<guid>https://news.example/a</guid>",
        '<source url="https://www.news.example">News</source>',
    ],
)
def test_a_redirector_is_not_the_outlet(item):
    (entry,) = read(rss(f"<link>https://feedproxy.google.com/~r/news/1</link>{item}"))
    assert entry.outlet == "news.example"


def test_an_adult_rating_is_passed_on():
    item = '<media:content url="/p.jpg"><media:rating scheme="urn:simple">{}</media:rating></media:content>'
    assert [read(rss(item.format(rating)))[0].graphic for rating in ("adult", "nonadult")] == [True, False]


def test_a_sitemap_gives_its_news_and_not_the_whole_site():
    (entry,) = read(b"""<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"
        xmlns:n="http://www.google.com/schemas/sitemap-news/0.9" xmlns:i="http://www.google.com/schemas/sitemap-image/1.1">
        <url><loc>https://news.example/about</loc><lastmod>2019-01-01</lastmod></url>
        <url><loc>https://news.example/a</loc><i:image><i:loc>https://cdn.example/p.jpg</i:loc></i:image>
        <n:news><n:title>Flood</n:title><n:publication_date>2024-03-01T12:00Z</n:publication_date></n:news></url></urlset>""")
    assert (entry.page_url, entry.headline, entry.published_at.hour) == ("https://news.example/a", "Flood", 12)
    assert [photo.url for photo in entry.photos] == ["https://cdn.example/p.jpg"]
