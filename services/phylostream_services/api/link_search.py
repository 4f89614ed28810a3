"""Search for what a request names: a file, an image's address, or the pictures of a page."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import Field

from phylostream.errors import RejectedError
from phylostream.messages import Message, Sighting, Text
from phylostream.pages.following import open_link
from phylostream.redaction import redact
from phylostream.stages.lookup import SearchResult
from phylostream_services.api.context import Service
from phylostream_services.api.refusals import BusyError


class PagePicture(SearchResult):
    image_url: str
    caption: Text


class SearchedPage(Message):
    url: str
    title: Text
    outlet: str
    published_at: datetime | None = Field(description="As the page states it")
    pictures: list[PagePicture] = Field(description="Its lead picture first")
    unavailable: list[str] = Field(description="The addresses of those that could not be had just now")


class SearchAnswer(SearchResult):
    """For a page, these are its first picture's."""

    page: SearchedPage | None = None


@dataclass(frozen=True)
class Search:
    answer: SearchAnswer
    files: list[bytes]  # that were searched for, in the answer's order


async def search_for(context: Service, sighting: Sighting, data: bytes | None) -> Search:
    if data is not None:
        return Search(SearchAnswer(**dict(await context.search(data))), [data])
    if context.search_fetches.locked():
        raise BusyError("too many URLs are being fetched")
    async with context.search_fetches:
        if sighting.image_url:
            return await search_for(context, sighting, await context.fetch(sighting.image_url))
        link = await open_link(context.shared.fetcher, sighting.page_url or "")
        if link.is_file:
            return await search_for(context, sighting, link.files[0].data)
        found = [(file, file.data, await context.search(file.data)) for file in link.files if file.data is not None]
    if not found:
        raise RejectedError("fetch_failed", "the host of the page's pictures is failing; try again later")
    page = SearchedPage(
        url=redact(link.article.url),
        title=link.article.title,
        outlet=link.article.outlet,
        published_at=link.article.published_at,
        pictures=[
            PagePicture(**dict(result), image_url=redact(file.url), caption=file.photo.caption)
            for file, _, result in found
        ],
        unavailable=[redact(file.url) for file in link.files if file.data is None],
    )
    return Search(SearchAnswer(**dict(found[0][2]), page=page), [data for _, data, _ in found])
