"""From the address of a page, to its pictures and their sightings."""

import asyncio
from dataclasses import dataclass

from phylostream.errors import RejectedError
from phylostream.fetching import Fetcher
from phylostream.messages import Sighting
from phylostream.pages.articles import Article, read_article
from phylostream.pages.downloads import Download, download_photos
from phylostream.pages.renditions import Photo, Rendition, outlet_of
from phylostream.sighting_fields import MAX_CAPTION


@dataclass(frozen=True)
class Link:
    article: Article
    files: list[Download]  # the lead picture first; there is at least one
    is_file: bool = False  # the address was of an image, and not of a page

    def sightings(self, given: Sighting) -> list[Sighting]:
        """One for each file. What the publisher gave stands, and the page fills in the rest."""
        return [
            given.model_copy(
                update={
                    "sighting_id": given.sighting_id if number == 1 else f"{given.sighting_id}#{number}",
                    "source": given.source or self.article.outlet,
                    "image_url": file.url,
                    "text": given.text or caption_of(self.article.title, file.photo),
                    "published_at": given.published_at or self.article.published_at,
                }
            )
            for number, file in enumerate(self.files, 1)
        ]


def caption_of(title: str, photo: Photo) -> str | None:
    return Sighting(text=" — ".join(dict.fromkeys(filter(None, [title, photo.caption])))[:MAX_CAPTION]).text


async def open_link(fetcher: Fetcher, url: str) -> Link:
    document = await fetcher.fetch(url)
    if not document.body[:1024].lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b"<") and (
        "html" not in document.headers.get("Content-Type", "") or b"\0" in document.body[:1024]
    ):
        file = Download(Photo((Rendition(document.url),)), document.url, document.body)
        return Link(Article(document.url, outlet_of(document.url)), [file], is_file=True)
    article = await asyncio.to_thread(read_article, document)
    downloads = await download_photos(fetcher, article.photos)
    if downloads.files:
        return Link(article, downloads.files)
    if downloads.failures:
        raise RejectedError(downloads.failures[0].code, f"the page's picture cannot be had: {downloads.failures[0]}")
    raise RejectedError("no_picture", "the page names no picture; if it needs signing in, save the image and use that")
