import json

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phylostream.fetching import Fetched
from phylostream.pages.articles import read_article
from phylostream.pages.renditions import Rendition, gather_photos
from tests.feeds import lead, page


def read(document, content_type="text/html"):
    return read_article(
        Fetched("https://www.news.example/a/1", 200, httpx.Headers({"Content-Type": content_type}), document)
    )


def urls(head="", body=""):
    return [photo.url.removeprefix("https://www.news.example") for photo in read(page(head, body)).photos]


def linked(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


def test_the_lead_picture_comes_first_and_each_photo_once_at_its_largest():
    head = (
        lead("/lead-1200x630.jpg") + '<meta name="twitter:image" content="/card.jpg">' + linked({"image": ["/ld.jpg"]})
    )
    body = '<img src="/more.jpg"><img src="/lead-300x200.jpg" srcset="/lead-300x200.jpg 300w, /lead.jpg 2400w">'
    assert urls(head, body) == ["/lead.jpg", "/card.jpg", "/ld.jpg", "/more.jpg"]


@pytest.mark.parametrize(
    "body",
    [
        '<img src="s.jpg" srcset="m.jpg 600w,big,1.jpg 1800w, s.jpg 200w">',
        '<img src="s.jpg" srcset="s.jpg, big,1.jpg 2x">',
        '<picture><source srcset="big,1.jpg 900w"><img src="s.jpg"></picture>',
        '<img src="data:image/gif;base64,AAAA" data-src="big,1.jpg">',
        '<a href="big,1.jpg"><img src="s.jpg"></a>',
    ],
)
def test_the_largest_that_an_image_offers_is_taken(body):
    assert urls(body=body) == ["/a/big,1.jpg"]


def test_linked_data_is_followed_to_the_story_s_picture_and_not_to_its_author_s_or_publisher_s():
    graph = [
        {"@type": "Person", "image": "/face.jpg"},
        {"@type": "Organization", "logo": {"url": "/brand.png"}},
        {
            "@type": ["NewsArticle"],
            "headline": "Flood &amp; wind",
            "datePublished": "2024-03-01",
            "image": {"@id": "#1"},
        },
        {"@type": "ImageObject", "@id": "#1", "contentUrl": "/p.jpg"},
    ]
    head = lead("/brand.png") + '<script type="application/ld+json">{broken</script>' + linked({"@graph": graph})
    article = read(page(head))
    assert (urls(head), article.title, article.published_at.month) == (["/p.jpg"], "Flood & wind", 3)


def test_what_surrounds_the_story_is_left_out():
    story = """<h1>Flood</h1><img class="author-avatar" src="/1.jpg"><img src="/2.jpg" width="1" height="1">
        <a href="https://social.example/sharer.php?u=1"><img src="/3.png"></a><a href="/other"><img src="/4.jpg"></a>
        <aside><img src="/5.jpg"></aside><figure><img src="/p.jpg">
        <figcaption>The <b>bridge</b></figcaption></figure>"""
    article = read(page(body=f'<article><img src="/6.jpg"></article><article>{story}</article><img src="/7.jpg">'))
    assert [(photo.url[-6:], photo.caption) for photo in article.photos] == [("/p.jpg", "The bridge")]


def test_the_outlet_is_the_host_whatever_the_page_says():
    head = '<meta property="og:site_name" content="Agency"><link rel="canonical" href="https://agency.example/1">'
    assert read(page(head)).outlet == "news.example"


@pytest.mark.parametrize(
    ("head", "content_type", "encoding"),
    [
        ("", "text/html", "utf-8"),
        ("", "text/html; charset=koi8-r", "koi8-r"),
        ('<meta charset="cp1251">', "", "cp1251"),
    ],
)
def test_the_title_is_read_in_the_page_s_encoding(head, content_type, encoding):
    assert read(f"{head}<title>Потоп</title>".encode(encoding), content_type).title == "Потоп"


def count(*paths):
    return len(gather_photos(Rendition(path if "://" in path else f"https://cdn.example{path}") for path in paths))


@pytest.mark.parametrize(
    "pair",
    [
        ("/16:9/big/flood-at-dawn-1718977485.jpg", "https://other.example/4:3/flood-at-dawn-1718977485.jpg"),
        ("/1_abc_m.jpg", "/1_abc_b.jpg"),
        ("/w_300,c_fill/p.jpg", "/c_fit,w_900/p.jpg"),
        ("/p.jpg", "https://i0.wp.com/cdn.example/p.jpg?fit=300,200"),
        ("/p.jpg", "https://resize.example/i?url=https%3A%2F%2Fcdn.example%2Fp.jpg&w=64"),
        ("/i?id=1&w=100&sig=a", "/i?w=900&id=1&sig=b"),
    ],
)
def test_sizes_of_one_photo_are_one(pair):
    assert count(*pair) == 1


def test_different_photos_stay_apart_and_news_is_not_furniture():
    assert count("/1/p.jpg", "/2/p.jpg", "/p.jpg?id=1", "/p.jpg?id=2", "/i?f=a", "/i?f=b") == 6
    assert count("/avatar-premiere.jpg", "/google-pixel-9.jpg", "/share/flood.jpg", "/new-logo-unveiled.png") == 4
    assert (
        count("/avatar/abc", "/share-facebook.png", "/site-logo.png", "https://pixel.example.com/g.gif", "/a.svg") == 0
    )
    assert count("/post_logo_1200x800_en01.jpg", "/ajax-loader.gif", "/authors/desk.jpg") == 0


PIECES = [
    "<img src='",
    "<a href='",
    "'>",
    " srcset='",
    "http://[",
    "//",
    "p.jpg",
    " 9w,",
    "\0",
    "<meta property=og:image content='",
]
PIECES += [
    "<base href='",
    "<picture>",
    "<script type='application/ld+json'>",
    '{"image":',
    "[",
    "}",
    "</script>",
    "&#0;",
    "?u=/",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_markup_gives_only_web_addresses(pieces):
    assert all(photo.url.startswith(("http://", "https://")) for photo in read("".join(pieces).encode()).photos)
