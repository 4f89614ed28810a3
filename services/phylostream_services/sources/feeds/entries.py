"""Read the entries of an RSS or Atom document."""

import calendar
import html
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

import feedparser
from lxml import etree
from lxml.html import HtmlElement

from phylostream.errors import RejectedError
from phylostream.pages.markup import parse_html, renditions_of, text_of
from phylostream.pages.renditions import Photo, Rendition, absolute, gather_photos, is_tiny, number, outlet_of

MAX_PHOTOS = 50  # of one entry

_MASTODON_POST = re.compile(r"/(@[\w.-]+)/\d+")
_REDIRECTOR = re.compile(
    r"https?://(?:(?:[\w-]+\.)*(?:feedburner\.com|feedproxy\.google\.com|news\.google\.com|feedblitz\.com"
    r"|feedsportal\.com|feedpress\.me|t\.co|bit\.ly|dlvr\.it|ift\.tt|trib\.al)[/:]|[^/]+/~r/)"
)


@dataclass(frozen=True)
class Entry:
    listed_as: tuple[str, str | None]  # its link's host and its guid, as written
    guid: str | None  # without a fragment, which some publishers use for the entry's place in the list
    page_url: str | None
    outlet: str
    headline: str
    published_at: datetime | None
    photos: list[Photo]
    account: str | None = None  # of a social post, whose page has no picture that the entry lacks
    graphic: bool = False


def is_redirector(url: str | None) -> bool:
    return bool(url and _REDIRECTOR.match(url))


def read_entries(url: str, content_type: str, body: bytes, root: etree._Element | None) -> list[Entry]:
    """`root` is the same document as plain XML, for what feedparser loses."""
    headers = {"content-location": url, "content-type": content_type}
    # A stream, because feedparser would take bytes for the name of a file. We keep only text, so need no sanitizing.
    feed = feedparser.parse(
        io.BytesIO(body), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
    )
    if not feed.get("version"):
        raise RejectedError("not_a_feed", "the document is neither RSS nor Atom, nor a sitemap, a list or a web page")
    elements = [] if root is None else list(root.iter("{*}item", "{*}entry"))
    if len(elements) != len(feed.entries):
        elements = [etree.Element("item")] * len(feed.entries)
    logos = (feed.feed.get("image", {}).get("href"), feed.feed.get("logo"), feed.feed.get("icon"))
    branding = [address for logo in logos if (address := absolute(url, logo or ""))]
    site = absolute(url, feed.feed.get("link", "")) or url
    return [_entry(entry, element, url, site, branding) for entry, element in zip(feed.entries, elements, strict=True)]


def _entry(entry: Any, element: etree._Element, feed_url: str, site: str, branding: list[str]) -> Entry:
    link, guid = entry.get("link") or None, entry.get("id") or entry.get("link") or None
    linked = absolute(feed_url, link or "")
    page = link if linked else None
    if original := absolute(feed_url, entry.get("feedburner_origlink", "")):
        page = original
    elif is_redirector(page) and (permalink := absolute("", entry.get("id", ""))) and not is_redirector(permalink):
        page = permalink
    publisher = absolute("", entry.get("source", {}).get("href", "")) or site
    outlet = outlet_of(publisher if is_redirector(page) else absolute(feed_url, page or "") or feed_url)
    account = _MASTODON_POST.fullmatch(urlsplit(linked or "").path)

    fields = [field for field in [entry.get("summary_detail"), *entry.get("content", [])] if field]
    # xml:base; without one, authors mean the article's page
    bases = [base if (base := field.get("base")) and base != feed_url else page or feed_url for field in fields]
    bodies = [_markup(field) for field in fields]
    inline = [each for body, base in zip(bodies, bases, strict=True) for each in _inline(body, base)]
    stated = next((entry[name] for name in ("published_parsed", "updated_parsed") if dict.get(entry, name)), None)
    return Entry(
        listed_as=(outlet_of(linked or feed_url), guid),
        guid=guid and re.sub(r"(?<=[^#])#\d{1,3}$", "", guid),
        page_url=page,
        outlet=outlet,
        headline=_title(entry) or next(map(text_of, bodies), ""),
        published_at=_moment(stated),
        photos=_photos(entry, element, page or feed_url, inline, branding)[:MAX_PHOTOS],
        account=f"{account[1]}@{outlet}" if account else None,
        graphic=entry.get("rating") == "adult",
    )


def _photos(
    entry: Any, element: etree._Element, base: str, inline: list[Rendition], branding: list[str]
) -> list[Photo]:
    """Media RSS, enclosures, the item's own image and inline ones; and thumbnails, which are all that a video has."""
    attached = [
        item
        for item in [*entry.get("media_content", []), *entry.get("enclosures", [])]
        if (item.get("medium") or item.get("type") or "image").lower().startswith("image")
    ]
    attached += [{"url": _image_address(image)} for image in element.iterfind("{*}image") if "itunes" not in image.tag]
    context = _media_context(element)
    full = list(_attachments(attached, context, base, is_thumbnail=False))
    thumbnails = [] if gather_photos(full, branding) else entry.get("media_thumbnail", [])
    return gather_photos([*full, *inline, *_attachments(thumbnails, context, base, is_thumbnail=True)], branding)


def _attachments(
    items: list[Mapping[str, str]], context: Mapping[str, etree._Element], base: str, *, is_thumbnail: bool
) -> Iterator[Rendition]:
    for item in items:
        written = item.get("url") or item.get("href") or ""
        if not (url := absolute(base, written)) or is_tiny(item.get("width"), item.get("height")):
            continue
        caption, family = "", "thumbnails" if is_thumbnail else ""  # an entry's thumbnails are alternatives
        if (content := context.get(written)) is not None:
            if _is_portrait_of_author(content):
                continue
            group = next(content.iterancestors("{*}group"), None)
            description = content.find("{*}description")
            if group is not None:
                family = f"group {group.getparent().index(group)}"
                description = group.find("{*}description") if description is None else description
            if description is not None:
                caption = text_of(_markup({"value": description.text or "", "type": description.get("type", "")}))
        yield Rendition(url, number(item.get("width")), caption, family, is_thumbnail)


def _media_context(element: etree._Element) -> dict[str, etree._Element]:
    return {content.get("url"): content for content in element.iter("{*}content") if content.get("url")}


def _is_portrait_of_author(content: etree._Element) -> bool:
    labels = (content.findtext(name, "").strip().lower() for name in ("{*}title", "{*}category"))
    return any(label in ("author", "avatar") for label in labels)


def _image_address(image: etree._Element) -> str:
    inner = next((child.get("src") for child in image.iter("{*}img")), None)
    stated = image.findtext("{*}url") or image.get("url") or image.get("href") or inner or image.text or ""
    return parse_html(stated).xpath("string(//img/@src)") if "<img" in stated else stated


def _inline(body: HtmlElement, base: str) -> Iterator[Rendition]:
    for image in body.iter("img"):
        yield from renditions_of(image, base)


def _title(entry: Any) -> str:
    """feedparser lets a picture's title overwrite the details of the entry's, but not the title itself."""
    title, details = entry.get("title", ""), entry.get("title_detail", {})
    return text_of(_markup(details if details.get("value") == title else {"value": title, "type": "html"}))


def _markup(field: Mapping[str, str]) -> HtmlElement:
    value = field.get("value", "")
    return parse_html(value if "html" in field.get("type", "") else html.escape(value))


def _moment(stated: Any) -> datetime | None:
    if not stated or not 1800 < stated.tm_year < 9000:
        return None
    return datetime.fromtimestamp(calendar.timegm(stated), UTC)
