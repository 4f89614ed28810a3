"""Publish an entry's photos, or failing those its article's, each once however many feeds list the article."""

import asyncio
import re
import time
from dataclasses import asdict, dataclass, field, replace
from weakref import WeakValueDictionary

import structlog

from phylostream.errors import RejectedError
from phylostream.fetching import Fetcher, TemporaryFetchError
from phylostream.messages import Sighting
from phylostream.pages.downloads import Download, download_photos, without_resized_copies
from phylostream.pages.renditions import Photo
from phylostream.redaction import redact
from phylostream_services.sources import sighting_id
from phylostream_services.sources.feeds.entries import Entry, is_redirector
from phylostream_services.sources.feeds.visitor import NoTurnError, Visitor
from phylostream_services.sources.ledger import Ledger
from phylostream_services.sources.publisher import Publication, Publisher

USEFUL_SIDE = 400  # pixels; a picture whose longer side is shorter is a thumbnail, and its article has a better one
ARTICLE_TRIES = 3  # polls on which a failing article is tried, before the entry's thumbnail has to do
LEAD_CANDIDATES = 3
MEMORY_SECONDS = 30 * 86400  # for which an article's photos are remembered; feeds seldom list one again later
_MEMORY = "article/"

log = structlog.get_logger()


@dataclass
class _Memory:
    """What has been done for one article."""

    photos: list[str] = field(default_factory=list)  # the keys of those that were published
    visited: bool = False
    failures: int = 0
    at: float = 0


@dataclass
class Harvest:
    """What an entry came to."""

    pictures: int = 0
    problem: str | None = None
    postponed: bool = False  # its article could not be read yet


def listing_id(entry: Entry, image_url: str = "") -> str:
    """Stands for a picture as a document lists it."""
    return sighting_id("feed", *entry.listed_as, _unsigned(image_url))


class Harvester:
    def __init__(self, fetcher: Fetcher, visitor: Visitor, publisher: Publisher, ledger: Ledger) -> None:
        self._fetcher = fetcher
        self._visitor = visitor
        self._publisher = publisher
        self._ledger = ledger
        self._busy: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def forget_old_articles(self) -> None:
        for key in self._ledger.starting_with(_MEMORY):
            if self._ledger.get(key, {}).get("at", 0) < time.time() - MEMORY_SECONDS:
                self._ledger.delete(key)

    async def harvest(self, entry: Entry, turns: asyncio.Semaphore) -> Harvest:
        """`turns` limits a feed's downloads, and is not held while an article waits for its host."""
        key = _MEMORY + sighting_id("page", _article_key(entry))
        async with self._busy.setdefault(key, asyncio.Lock()):
            memory, harvest = _Memory(**self._ledger.get(key, {})), Harvest()
            new = [photo for photo in entry.photos if not photo.keys & set(memory.photos)]
            async with turns:
                files = await self._download(new, harvest)
                if not _needs_article(entry, files, memory):
                    await self._publish(entry, _without_thumbnails(files, memory), memory, harvest)
                    self._remember(key, memory, new)
                    return harvest
            try:
                entry, files = await self._with_article(entry, files, turns, harvest)
            except NoTurnError:
                return Harvest(postponed=True)
            except RejectedError as error:
                harvest.problem = error.reason
                memory.failures += 1
                if isinstance(error, TemporaryFetchError) and memory.failures < ARTICLE_TRIES:
                    self._remember(key, memory, [])
                    return replace(harvest, postponed=True)
            memory.visited = True
            await self._publish(entry, files, memory, harvest)
            self._remember(key, memory, new)
            return harvest

    async def _with_article(
        self, entry: Entry, files: list[Download], turns: asyncio.Semaphore, harvest: Harvest
    ) -> tuple[Entry, list[Download]]:
        """The entry with its gaps filled, and the article's lead picture in the place of a smaller one."""
        article = await self._visitor.read(entry.page_url or "")
        if is_redirector(entry.page_url) and not is_redirector(article.url):
            entry = replace(entry, page_url=article.url, outlet=article.outlet)
        entry = replace(
            entry, headline=entry.headline or article.title, published_at=entry.published_at or article.published_at
        )
        if any(map(_is_useful, files)):
            return entry, files
        for photo in article.photos[:LEAD_CANDIDATES]:
            async with turns:
                lead = next(iter(await self._download([photo], harvest)), None)
            if lead and (not files or _is_useful(lead) or lead.size > files[0].size):
                return entry, without_resized_copies([lead, *files[1:]])
        return entry, files

    async def _download(self, photos: list[Photo], harvest: Harvest) -> list[Download]:
        downloads = await download_photos(self._fetcher, photos)
        for failure in downloads.failures:
            log.warning("skipped a picture", reason=failure.reason)
            harvest.problem = failure.reason
        return downloads.files

    async def _publish(self, entry: Entry, files: list[Download], memory: _Memory, harvest: Harvest) -> None:
        for file in files:
            sighting = Sighting(
                # Not the feed's URL, so that an article in two of an outlet's feeds is one sighting. Nor the image
                # URL's signature, which may change at every poll.
                sighting_id=sighting_id("feed", entry.outlet, entry.guid, _unsigned(file.url)),
                source=entry.account or entry.outlet,
                page_url=entry.page_url,
                image_url=file.url,
                text=" — ".join(dict.fromkeys(filter(None, [entry.headline, file.photo.caption]))),
                published_at=entry.published_at,
                graphic=entry.graphic or None,
            )
            if refusal := await self._publisher.deliver(Publication(sighting, file.data)):
                harvest.problem = redact(refusal.reason)
            else:
                harvest.pictures += 1
            memory.photos += file.photo.keys

    def _remember(self, key: str, memory: _Memory, handled: list[Photo]) -> None:
        photos = {*memory.photos, *(name for photo in handled for name in photo.keys)}
        self._ledger.put(key, asdict(replace(memory, photos=sorted(photos), at=time.time())))


def _article_key(entry: Entry) -> str:
    """The same for one article in every feed, whatever they add to its link to count readers."""
    if not entry.page_url:
        return f"{entry.outlet} {entry.guid or entry.headline}"
    address = re.sub(r"^https?://(www\.)?|#.*", "", entry.page_url)
    return re.sub(r"(?i)(?<=[?&])(utm_\w+|at_\w+|ns_\w+|ref|rss|cmp|ito|ocid)=[^&]*&?", "", address).rstrip("?&/")


def _is_useful(file: Download) -> bool:
    if file.data is None:
        return (file.photo.renditions[0].width or USEFUL_SIDE) >= USEFUL_SIDE
    return max(file.size) >= USEFUL_SIDE


def _needs_article(entry: Entry, files: list[Download], memory: _Memory) -> bool:
    if not entry.page_url or entry.account or memory.visited or memory.photos:
        return False
    return is_redirector(entry.page_url) or not any(map(_is_useful, files))


def _without_thumbnails(files: list[Download], memory: _Memory) -> list[Download]:
    """A thumbnail is often a crop that neither its address nor its pixels give away, of a photo that we have."""
    if not memory.photos and not any(map(_is_useful, files)):
        return files
    return [file for file in files if _is_useful(file) or not (memory.photos or file.photo.renditions[0].is_thumbnail)]


def _unsigned(url: str) -> str:
    return re.sub(r"(?i)(?<=[?&])(x-amz-[\w-]+|expires|signature|sig|token|policy|key-pair-id)=[^&]*&?", "", url)
