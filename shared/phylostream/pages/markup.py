"""The text and the images of HTML."""

import itertools
import re
from collections.abc import Iterator

from lxml import etree, html
from lxml.html import HtmlElement

from phylostream.pages.renditions import Rendition, absolute, is_image_file, is_tiny, number
from phylostream.plain_text import storable

MAX_TEXT_ELEMENTS = 1000  # text is only ever a caption

# Lazy loaders keep the real address aside, and put a stand-in where a browser looks.
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")
_SOURCE_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:,+(?=\s|$)|\s*([^,]*))")  # a URL in a srcset may itself hold commas
_FURNITURE_CLASS = re.compile(r"(?:^|[\s_-])(?:avatar|emoji|smiley|icon|logo|byline|headshot)(?:$|[\s_-])", re.I)
_SHARING_LINK = re.compile(r"/(?:sharer?|shareArticle|intent/\w+|submit|share_save|pin/create/\w+)(?:\.php)?/?[?#]")
_BLOCKS = ("p", "br", "div", "li", "figcaption", "h1", "h2", "h3", "td", "blockquote")


def parse_html(text: str) -> HtmlElement:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(storable(text).encode(), parser)
    return html.Element("html") if root is None else root


def text_of(element: HtmlElement) -> str:
    pieces = []
    for event, node in itertools.islice(etree.iterwalk(element, events=("start", "end")), 2 * MAX_TEXT_ELEMENTS):
        pieces.append(" " if node.tag in _BLOCKS else "")
        if event == "start" and node.tag not in ("script", "style"):
            pieces.append(node.text or "")
        elif event == "end" and node is not element:
            pieces.append(node.tail or "")
    return " ".join("".join(pieces).split())


def renditions_of(image: HtmlElement, base: str) -> Iterator[Rendition]:
    """Every address that an `<img>` offers: the file that it links to, its `srcset`s and its own."""
    link = link_around(image)
    if is_tiny(image.get("width"), image.get("height")) or _SHARING_LINK.search(link):
        return
    if _FURNITURE_CLASS.search(f"{image.get('class', '')} {image.get('rel', '')}"):
        return
    picture = next(image.iterancestors("picture"), None)
    # The `<img>`'s own come first, because a `<source>` is often a conversion to another format.
    holders = [image, *([] if picture is None else itertools.islice(picture.iter("source"), 10))]
    offered = [entry for holder in holders for entry in _source_set(holder)]
    source = next((value for name in _SOURCES if (value := image.get(name, "")) and value[:5] != "data:"), "")
    found = [(url, width) for written, width in offered if (url := absolute(base, written))]
    if not any(width for _, width in found):
        found = found[:1]
    if not found and (url := absolute(base, source)):
        found = [(url, None)]
    # A wiki's "File:photo.jpg" is a page about the file.
    if found and (url := absolute(base, link)) and is_image_file(url) and ":" not in url.rpartition("/")[2]:
        found.insert(0, (url, None))
    own = absolute(base, source)
    caption, family = _caption(image), f"img {found[0][0]}" if found else ""
    yield from (Rendition(url, width, caption, family) for url, width in found)
    if own and own not in dict(found):
        yield Rendition(own, None, caption, family, is_thumbnail=True)


def link_around(image: HtmlElement) -> str:
    return next((anchor.get("href", "") for anchor in image.iterancestors("a")), "")


def _source_set(element: HtmlElement) -> list[tuple[str, int | None]]:
    """Each URL and its width, the widest or densest first."""
    written = next((value for name in _SOURCE_SETS if (value := element.get(name))), "")
    candidates = [(url, descriptor.strip()) for url, descriptor in _CANDIDATE.findall(written[:20_000].strip(" ,\n\t"))]

    def amount(descriptor: str) -> float:
        return float(descriptor[:-1]) if re.fullmatch(r"\d+(\.\d+)?[wx]", descriptor) else 1

    candidates.sort(key=lambda candidate: -amount(candidate[1]))
    return [(url, number(descriptor[:-1]) if descriptor.endswith("w") else None) for url, descriptor in candidates]


def _caption(image: HtmlElement) -> str:
    figure = next(image.iterancestors("figure"), None)
    caption = None if figure is None else figure.find(".//figcaption")
    return (caption is not None and text_of(caption)) or " ".join(image.get("alt", "").split())
