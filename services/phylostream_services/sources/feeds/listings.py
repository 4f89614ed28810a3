"""Read whatever a feed's address serves: entries, or leads to other addresses that have them."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from feedparser.encodings import convert_to_utf8
from lxml import etree

from phylostream.dates import parse_date
from phylostream.errors import PhylostreamError, RejectedError
from phylostream.fetching import Fetched
from phylostream.pages.articles import read_article
from phylostream.pages.renditions import Rendition, absolute, gather_photos, outlet_of
from phylostream_services.sources.feeds.entries import Entry, read_entries

MAX_FEED_BYTES = 20 * 2**20
MAX_ENTRIES = 1000  # the newest of one document; a news sitemap may hold no more
MAX_LEADS = 1000
NEWS_AGE = timedelta(days=2)  # a sitemap lists a whole site, of which only what changed this lately is news
SITEMAPS_OF_AN_INDEX = 3


@dataclass(frozen=True)
class Listing:
    entries: list[Entry] = field(default_factory=list)  # oldest first
    leads: list[str] = field(default_factory=list)
    is_site: bool = False  # a web page, whose robots.txt may name a sitemap if the page names no feed


def read_listing(document: Fetched) -> Listing:
    body = _unzipped(document.body)
    content_type = document.headers.get("Content-Type", "application/xml")
    text = convert_to_utf8({"content-type": content_type}, body, {})
    _refuse_entities(text)
    root = _parse_xml(text)
    match "" if root is None else root.tag.rpartition("}")[2].lower():
        case "opml":
            return Listing(leads=_outlines(root, document.url))
        case "sitemapindex":
            return Listing(leads=_newest_sitemaps(root, document.url))
        case "urlset":
            return _listing(list(_sitemap_entries(root, document.url)))
        case name if name not in ("rss", "feed", "rdf") and re.search(rb"(?i)<(html|head|body|link|meta)\b", text):
            feeds = [url for url in read_article(document).feeds if "comments" not in url]
            return Listing(leads=feeds[:1], is_site=True)  # the rest are usually the same in other formats
    return _listing(read_entries(document.url, content_type, body, root))


def read_list(path: Path) -> list[str]:
    """The feeds of an OPML file."""
    try:
        return _outlines(_parse_xml(convert_to_utf8({}, path.read_bytes(), {})), "")
    except OSError as error:
        raise PhylostreamError(f"cannot read {path}: {error.strerror}") from None
    except RejectedError as error:
        raise PhylostreamError(f"{path}: {error}") from None


def _listing(entries: list[Entry]) -> Listing:
    newest = sorted(entries, key=lambda entry: entry.published_at or datetime.max.replace(tzinfo=UTC), reverse=True)
    return Listing(newest[:MAX_ENTRIES][::-1])


def _unzipped(body: bytes) -> bytes:
    if not body.startswith(b"\x1f\x8b"):
        return body
    inflated = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, MAX_FEED_BYTES + 1)
    if len(inflated) > MAX_FEED_BYTES:
        raise RejectedError("too_many_bytes", f"the file is larger than the limit of {MAX_FEED_BYTES // 2**20} MiB")
    return inflated


def _refuse_entities(document: bytes) -> None:
    """Declared entities can expand a small document to gigabytes. Those that name one character are harmless."""
    prolog = re.split(rb"<\w", document, maxsplit=1)[0]
    if re.search(rb'<!ENTITY(?!\s+(%|\w+\s+"&#\w{1,8};"))', prolog):
        raise RejectedError("not_a_feed", "the document declares XML entities of its own, which are not accepted")


def _parse_xml(document: bytes) -> etree._Element | None:
    # Publishers forget to escape "&", and a parser that recovers would drop the rest of the URL's parameter.
    escaped = re.sub(rb"(?s)(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?\w+;)", lambda match: match[1] or b"&amp;", document)
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True, remove_comments=True)
    return etree.fromstring(escaped.lstrip(), parser)


def _outlines(root: etree._Element | None, base: str) -> list[str]:
    outlines = [] if root is None else root.iter("outline")
    written = [value for outline in outlines for name, value in outline.items() if name.lower() == "xmlurl"]
    urls = list(dict.fromkeys(filter(None, (absolute(base, url.replace("feed://", "http://")) for url in written))))
    if not 0 < len(urls) <= MAX_LEADS:
        raise RejectedError("not_a_feed", f"the list names {len(urls)} feeds, and must name from 1 to {MAX_LEADS:,}")
    return urls


def _newest_sitemaps(root: etree._Element, base: str) -> list[str]:
    newest = sorted(root.iterfind("{*}sitemap"), key=lambda sitemap: sitemap.findtext("{*}lastmod", ""), reverse=True)
    urls = [url for sitemap in newest if (url := absolute(base, sitemap.findtext("{*}loc", "")))]
    return (news_sitemaps(urls) or urls)[:SITEMAPS_OF_AN_INDEX]


def news_sitemaps(urls: list[str]) -> list[str]:
    return [url for url in urls if "news" in url.split("/", 3)[-1].lower()]


def _sitemap_entries(root: etree._Element, base: str) -> Iterator[Entry]:
    for element in root.iterfind("{*}url"):
        page, news = absolute(base, element.findtext("{*}loc", "")), element.find("{*}news")
        changed = _date(element.findtext("{*}lastmod"))
        if not page or (news is None and not (changed and datetime.now(UTC) - changed < NEWS_AGE)):
            continue
        renditions = [
            Rendition(url, caption=" ".join(image.findtext("{*}caption", "").split()))
            for image in element.iterfind("{*}image")
            if (url := absolute(base, image.findtext("{*}loc", "")))
        ]
        yield Entry(
            listed_as=(outlet_of(page), page),
            guid=page,
            page_url=page,
            outlet=outlet_of(page),
            headline=" ".join(element.findtext("{*}news/{*}title", "").split()),
            published_at=_date(element.findtext("{*}news/{*}publication_date")) or changed,
            photos=gather_photos(renditions),
        )


def _date(text: str | None) -> datetime | None:
    try:
        return parse_date(text) if text else None
    except RejectedError:
        return None
