"""Read what a web page says of itself: its title, outlet, date and photos."""

import contextlib
import html
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from lxml.html import HtmlElement
from w3lib.encoding import html_to_unicode

from phylostream.dates import parse_date
from phylostream.errors import RejectedError
from phylostream.fetching import Fetched
from phylostream.pages.markup import link_around, parse_html, renditions_of
from phylostream.pages.renditions import (
    MAX_RENDITIONS,
    Photo,
    Rendition,
    absolute,
    gather_photos,
    is_image_file,
    is_tiny,
    number,
    outlet_of,
)

MAX_PAGE_BYTES = 10 * 2**20
MAX_PHOTOS = 12  # of one page
MAX_LINKED_NODES = 500

_DATES = ("article:published_time", "og:article:published_time", "datepublished", "date", "pubdate", "dc.date.issued")
_CARD_IMAGES = ("twitter:image", "twitter:image:src")
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml")
_NOT_THE_STORY = {"Organization", "NewsMediaOrganization", "Person", "WebSite", "BreadcrumbList", "ImageObject"}

Node = dict[str, Any]  # of JSON-LD


@dataclass(frozen=True)
class Article:
    url: str
    outlet: str  # the host that served it, since a page can call itself anything
    title: str = ""
    published_at: datetime | None = None
    photos: list[Photo] = field(default_factory=list)  # the lead picture first
    feeds: list[str] = field(default_factory=list)


def read_article(document: Fetched) -> Article:
    if len(document.body) > MAX_PAGE_BYTES:
        raise RejectedError("too_many_bytes", f"the page is larger than the limit of {MAX_PAGE_BYTES // 2**20} MiB")
    root = parse_html(html_to_unicode(document.headers.get("Content-Type"), document.body)[1])
    base = absolute(document.url, root.xpath("string(//base/@href)")) or document.url
    tags = [
        (name.lower(), content.strip())
        for tag in root.iter("meta")
        if (name := tag.get("property") or tag.get("name") or tag.get("itemprop")) and (content := tag.get("content"))
    ]
    meta = dict(reversed(tags))
    nodes = list(itertools.islice(_linked_data(root), MAX_LINKED_NODES))
    stories = [node for node in nodes if not _NOT_THE_STORY & set(map(str, _listed(node.get("@type"))))]
    by_id = {str(node["@id"]): node for node in nodes if "@id" in node}

    renditions = itertools.chain(
        _open_graph(tags, base),
        (Rendition(url) for name, value in tags if name in _CARD_IMAGES and (url := absolute(base, value))),
        (rendition for story in stories for rendition in _linked_images(story, by_id, base)),
        (rendition for image in _story_images(root, base) for rendition in renditions_of(image, base)),
    )
    publishers = [*nodes, *(publisher for story in stories for publisher in _listed(story.get("publisher")))]
    logos = (logo.url for node in publishers for logo in _linked_images(node, by_id, base, "logo"))
    titles = [meta.get("og:title"), meta.get("twitter:title"), *(story.get("headline") for story in stories)]
    dates = [*map(meta.get, _DATES[:2]), *(story.get("datePublished") for story in stories), *map(meta.get, _DATES[2:])]
    title = next((title for title in titles if title and isinstance(title, str)), root.xpath("string(//title)"))
    return Article(
        url=document.url,
        outlet=outlet_of(document.url),
        title=" ".join(html.unescape(title).split()),
        published_at=_first_date([*dates, root.xpath("string(//article//time/@datetime)")]),
        photos=gather_photos(renditions, itertools.islice(logos, MAX_RENDITIONS))[:MAX_PHOTOS],
        feeds=[
            url
            for link in root.iter("link")
            if link.get("type", "").lower() in _FEED_TYPES and (url := absolute(base, link.get("href", "")))
        ],
    )


def _open_graph(tags: list[tuple[str, str]], base: str) -> Iterator[Rendition]:
    """Each `og:image` starts a picture, which the tags after it describe."""
    pictures: list[dict[str, str]] = []
    for name, value in tags:
        if name == "og:image" or (name in ("og:image:url", "og:image:secure_url") and not pictures):
            pictures.append({"url": value})
        elif name.startswith("og:image:") and pictures:
            pictures[-1].setdefault(name.removeprefix("og:image:"), value)
    for picture in pictures:
        if not is_tiny(picture.get("width"), picture.get("height")):
            for url in filter(None, (absolute(base, picture.get(name, "")) for name in ("secure_url", "url"))):
                yield Rendition(url, number(picture.get("width")), picture.get("alt", ""), f"og {picture['url']}")


def _linked_data(root: HtmlElement) -> Iterator[Node]:
    for script in root.iterfind(".//script[@type='application/ld+json']"):
        with contextlib.suppress(ValueError, RecursionError):
            for item in _listed(json.loads(script.text or "", strict=False)):
                if isinstance(item, dict):
                    inner = [*_listed(item.get("@graph")), *_listed(item.get("mainEntity"))]
                    yield from (node for node in [item, *inner] if isinstance(node, dict))


def _linked_images(node: Any, by_id: dict[str, Node], base: str, name: str = "image") -> Iterator[Rendition]:
    if not isinstance(node, dict):
        return
    stated = node.get(name) or (name == "image" and (node.get("primaryImageOfPage") or node.get("thumbnailUrl")))
    for item in _listed(stated)[:MAX_RENDITIONS]:
        image = by_id.get(str(item.get("@id")), {}) | item if isinstance(item, dict) else {"url": item}
        written, caption = image.get("contentUrl") or image.get("url"), image.get("caption")
        if isinstance(written, str) and (url := absolute(base, written)):
            yield Rendition(url, number(image.get("width")), caption if isinstance(caption, str) else "")


def _story_images(root: HtmlElement, base: str) -> Iterator[HtmlElement]:
    """The images of the story itself: not those around it, nor those that advertise another page."""
    # The story is the article with the headline; other articles are teasers.
    choices = ("(//article[descendant::h1[1]])[1]", "(//main)[1]", "(//article)[1]", "//body")
    story = next((found[0] for path in choices if (found := root.xpath(path)) and found[0].xpath("(.//img)[1]")), root)
    for image in itertools.islice(story.iter("img"), MAX_RENDITIONS):
        around = {part.tag for part in itertools.takewhile(lambda part: part is not story, image.iterancestors())}
        aside = around & {"nav", "aside", "footer"} or ("header" in around and story.tag == "body")
        link = absolute(base, link_around(image))
        teaser = link and link != base and not is_image_file(link) and "attachment" not in link
        if not aside and not teaser:
            yield image


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _first_date(values: list[Any]) -> datetime | None:
    for value in filter(None, values):
        with contextlib.suppress(RejectedError):
            return parse_date(str(value))
    return None
