"""Find the sightings in an RSS or Atom document."""

import contextlib
import html
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urldefrag, urljoin, urlsplit
from xml.etree import ElementTree

import feedparser
from feedparser.encodings import convert_to_utf8

from phylostream.errors import RejectedError
from phylostream.fetching import Fetched
from phylostream.messages import Sighting
from phylostream_services.sources import sighting_id

SMALLEST_SIDE = 64  # pixels; an image that says it is smaller is a tracking pixel, an emoji or a button
_NOT_A_PHOTO = re.compile(r"\.(svg|mp[34]|m4[av]|mov|webm|ogg|wav|m3u8|pdf)($|\?)", re.IGNORECASE)
# What differs between the URLs of one photo's sizes: WordPress's suffix, and the usual resizing parameters.
_RENDITION = re.compile(r"-\d+x\d+(?=\.\w+($|\?))|(?<=[?&])(w|h|width|height|quality|resize|fit)=[^&]*&?")
_MASTODON_POST = re.compile(r"/(@[\w.-]+)/\d+")


@dataclass(frozen=True)
class _Picture:
    url: str
    caption: str
    area: float  # infinite if unstated, as it usually is for the full-size file


def read_feed(document: Fetched) -> list[Sighting]:
    """One sighting for each picture of each entry, oldest first."""
    headers = {
        "content-location": document.url,
        "content-type": document.headers.get("Content-Type", "application/xml"),
    }
    _refuse_entities(convert_to_utf8(headers, document.body, {}))
    # A stream, because feedparser would take bytes for the name of a file. We keep only text, so need no sanitizing.
    feed = feedparser.parse(
        io.BytesIO(document.body), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
    )
    if not feed.get("version"):
        raise RejectedError("not_a_feed", "the document is neither RSS nor Atom")
    media = _media_context(document.body)
    branding = {feed.feed.get("image", {}).get("href"), feed.feed.get("logo"), feed.feed.get("icon")}
    sightings: list[Sighting] = []
    for entry in reversed(feed.entries):
        try:
            sightings += [*_sightings(entry, document.url, media, branding)]
        except ValueError:  # a link that is no URL spoils its own entry only
            continue
    return sorted(sightings, key=lambda sighting: sighting.published_at or datetime.max.replace(tzinfo=UTC))


def _refuse_entities(document: bytes) -> None:
    """Declared entities can expand a small document to gigabytes. Those that name one character are harmless."""
    prolog = re.split(rb"<\w", document, maxsplit=1)[0]
    if re.search(rb'<!ENTITY(?!\s+(%|\w+\s+"&#\w{1,8};"))', prolog):
        raise RejectedError("not_a_feed", "the document declares XML entities of its own, which are not accepted")


def _sightings(
    entry: Any, feed_url: str, media: Mapping[str, tuple[str, str]], branding: set[str]
) -> Iterator[Sighting]:
    page = entry.get("link") or None
    address = urlsplit(page or feed_url)
    outlet = (address.hostname or urlsplit(feed_url).hostname or "").removeprefix("www.")
    account = _MASTODON_POST.fullmatch(address.path)
    bodies = [_Markup(body) for body in [entry.get("summary_detail"), *entry.get("content", [])] if body]
    headline = _Markup(entry.get("title_detail", {})).text or next((body.text for body in bodies), "")
    stated = next((entry[name] for name in ("published_parsed", "updated_parsed") if dict.get(entry, name)), None)

    largest: dict[str, _Picture] = {}
    for attributes in _candidates(entry, bodies):
        written = attributes.get("url") or attributes.get("href") or ""
        group, description = media.get(written, ("", ""))
        stated_base = attributes.get("base", feed_url)  # xml:base; without one, authors mean the article's page
        url = urldefrag(urljoin((page or feed_url) if stated_base == feed_url else stated_base, written.strip())).url
        sides = [float(side) for name in ("width", "height") if (side := attributes.get(name, "")).isdecimal()]
        if not written or not url.startswith(("http://", "https://")) or url in branding or _NOT_A_PHOTO.search(url):
            continue
        if any(0 < side < SMALLEST_SIDE for side in sides):
            continue
        area = sides[0] * sides[-1] if sides else float("inf")
        key = group or _RENDITION.sub("", url).rstrip("?&")
        if key not in largest or (area > largest[key].area and url != largest[key].url):
            largest[key] = _Picture(url, description or attributes.get("alt", "").strip(), area)

    for picture in largest.values():
        yield Sighting(
            # Not the feed's URL, so that an article in two of an outlet's feeds is one sighting. Nor the image URL's
            # signature, which may change at every poll.
            sighting_id=sighting_id("feed", outlet, entry.get("id") or page, _unsigned(picture.url)),
            source=f"{account[1]}@{outlet}" if account else outlet,
            page_url=page,
            image_url=picture.url,
            text=" — ".join(dict.fromkeys(filter(None, [headline, picture.caption]))),
            published_at=datetime(*stated[:6]).replace(tzinfo=UTC) if stated and stated.tm_year > 1800 else None,
        )


def _candidates(entry: Any, bodies: list["_Markup"]) -> list[Mapping[str, str]]:
    """Media RSS, enclosures and inline images; failing those, the thumbnails, which is all that a video has."""
    attached = [
        item
        for item in [*entry.get("media_content", []), *entry.get("enclosures", [])]
        if (item.get("medium") or item.get("type") or "image").lower().startswith("image")
    ]
    thumbnails = [] if attached else entry.get("media_thumbnail", [])
    return [*attached, *(image for body in bodies for image in body.images), *thumbnails]


def _unsigned(url: str) -> str:
    return re.sub(r"(?i)(?<=[?&])(x-amz-[\w-]+|expires|signature|sig|token|policy|key-pair-id)=[^&]*&?", "", url)


def _media_context(document: bytes) -> dict[str, tuple[str, str]]:
    """Each Media RSS URL's group and description, both of which feedparser loses."""
    context = {}
    with contextlib.suppress(ElementTree.ParseError, ValueError, LookupError):  # feedparser is more forgiving
        for parent in ElementTree.fromstring(document.lstrip()).iter():
            contents = [content for content in parent.findall("{*}content") if content.get("url")]
            grouped = parent.tag.endswith("}group")
            for content in contents:
                own = content.find("{*}description")
                element = parent.find("{*}description") if own is None and grouped else own
                value = "" if element is None else element.text or ""
                is_html = element is not None and element.get("type") == "html"
                description = _Markup({"value": value, "type": "text/html" if is_html else "text/plain"}).text
                context[content.attrib["url"]] = (contents[0].attrib["url"] if grouped else "", description)
    return context


class _Markup(HTMLParser):
    """The text and the images of one of feedparser's text fields."""

    def __init__(self, field: Mapping[str, str]) -> None:
        super().__init__()
        self.images: list[dict[str, str]] = []
        self._pieces: list[str] = []
        self._hidden = False
        self._base = {"base": field["base"]} if field.get("base") else {}
        value = field.get("value", "")
        self.feed(value if "html" in field.get("type", "") else html.escape(value))
        self.close()
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden = tag in ("script", "style")
        if tag == "img":
            attributes = {name: value or "" for name, value in attrs}
            if "emoji" not in attributes.get("class", "") + attributes.get("rel", ""):
                url = attributes.get("data-src") or attributes.get("src", "")  # the first is a lazy loader's
                self.images.append(attributes | self._base | {"url": url})
        elif tag in ("p", "br", "div", "li", "figcaption"):
            self._pieces.append(" ")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._pieces.append(data)
