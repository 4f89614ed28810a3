"""Poll feeds, each on its own schedule, and those that they lead to."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace

import structlog

from phylostream.errors import RejectedError
from phylostream.fetching import Fetched, Fetcher, TemporaryFetchError
from phylostream.pages.downloads import AT_ONCE
from phylostream.redaction import redact
from phylostream_services.sources import sighting_id
from phylostream_services.sources.feeds.entries import Entry
from phylostream_services.sources.feeds.harvest import Harvest, Harvester, listing_id
from phylostream_services.sources.feeds.listings import MAX_FEED_BYTES, Listing, news_sitemaps, read_listing
from phylostream_services.sources.feeds.visitor import Visitor
from phylostream_services.sources.ledger import Ledger
from phylostream_services.sources.publisher import Publisher
from phylostream_services.sources.vitals import Vitals

LONGEST_BACK_OFF = 3600.0  # seconds: longer spares a dead host, shorter notices sooner that it is back
LONGEST_RETRY_AFTER = 7 * 86400.0
LEADS_INTERVALS = 30  # a list or a site is polled this many times less often than a feed
MAX_DEPTH = 3  # a list leads to a site, that to an index of sitemaps, and that to a sitemap
MAX_FEEDS = 2000
POLLS_AT_ONCE = 16
VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}

log = structlog.get_logger()


@dataclass
class _Progress:
    conditions: dict[str, str] = field(default_factory=dict)  # the headers of the next conditional request
    sent: list[str] = field(default_factory=list)  # what the last document listed, and has been dealt with
    leads: list[str] = field(default_factory=list)
    failures: int = 0
    not_before: float = 0  # from Retry-After, which binds a restarted process too


class Feeds:
    def __init__(self, interval: float, fetcher: Fetcher, publisher: Publisher, ledger: Ledger) -> None:
        self._interval = interval
        self._fetcher = fetcher
        self._publisher = publisher
        self._ledger = ledger
        self._visitor = Visitor(fetcher)
        self._harvester = Harvester(fetcher, self._visitor, publisher, ledger)
        self._fetching = asyncio.Semaphore(POLLS_AT_ONCE)

    async def follow(self, urls: Iterable[str]) -> None:
        """Poll `urls`, and whatever they lead to for as long as they do."""
        roots, due, tidied = list(urls), dict[str, float](), 0.0
        polls: dict[str, asyncio.Task[float]] = {}
        leads: dict[str, list[str]] = {}
        try:
            while True:
                if time.time() - tidied > 86400:
                    self._harvester.forget_old_articles()
                    tidied = time.time()
                idle = [url for url in _reachable(roots, leads) if url not in polls]
                polls |= {url: asyncio.create_task(self.poll(url)) for url in idle if due.get(url, 0) <= time.time()}
                pause = min((due[url] - time.time() for url in idle if url not in polls), default=None)
                if polls:
                    await asyncio.wait(polls.values(), timeout=pause, return_when=asyncio.FIRST_COMPLETED)
                else:
                    await asyncio.sleep(pause or 0)
                for url in [url for url, poll in polls.items() if poll.done()]:
                    due[url] = time.time() + polls.pop(url).result()
                    leads[url] = self._progress(url).leads
        finally:
            for poll in polls.values():
                poll.cancel()

    async def poll(self, url: str) -> float:
        """Publish what is new, report the feed's health, and return the seconds until the next poll."""
        progress = self._progress(url)
        if progress.not_before > time.time():
            return progress.not_before - time.time()
        vitals = Vitals("feed", url, self._publisher, self._ledger)
        try:
            async with self._fetching:
                document = await self._fetcher.fetch(url, progress.conditions, max_bytes=MAX_FEED_BYTES)
                listing = None if document.status == 304 else await self._read(document)
        except RejectedError as error:
            delay = self._back_off(url, progress, error)
            vitals.failed(error.reason)
        else:
            if listing:
                await self._take(listing, document, progress, vitals)
            progress.failures = 0
            delay = self._interval * (LEADS_INTERVALS if progress.leads else 1)
            vitals.succeeded()
        self._ledger.put(_key(url), asdict(progress))
        await vitals.report(next_in=delay)
        return delay

    def _progress(self, url: str) -> _Progress:
        return _Progress(**self._ledger.get(_key(url), {}))

    async def _read(self, document: Fetched) -> Listing:
        try:
            listing = await asyncio.to_thread(read_listing, document)
        except RejectedError:
            raise
        except Exception as error:  # feedparser has no one exception for bad input, and one feed must not stop the rest
            raise RejectedError("not_a_feed", f"the document cannot be parsed: {error!r}") from error
        if listing.is_site and not listing.leads:
            sitemaps = await self._visitor.sitemaps(document.url)
            if not sitemaps:
                raise RejectedError("not_a_feed", "it is a web page that names no feed, and its site names no sitemap")
            return Listing(leads=(news_sitemaps(sitemaps) or sitemaps)[:1])
        return listing

    async def _take(self, listing: Listing, document: Fetched, progress: _Progress, vitals: Vitals) -> None:
        sent, turns = set(progress.sent), asyncio.Semaphore(AT_ONCE)

        async def take(entry: Entry) -> Harvest:
            new = [
                photo for photo in entry.photos if sent.isdisjoint(listing_id(entry, r.url) for r in photo.renditions)
            ]
            if not new and (entry.photos or listing_id(entry) in sent):
                return Harvest()
            return await self._harvester.harvest(replace(entry, photos=new), turns)

        tasks = [asyncio.create_task(take(entry)) for entry in listing.entries]
        try:
            harvests = await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        done = [entry for entry, harvest in zip(listing.entries, harvests, strict=True) if not harvest.postponed]
        progress.sent = [listing_id(entry, url) for entry in done for url in _addresses(entry)]
        progress.leads = listing.leads
        progress.conditions = {
            condition: value
            for name, condition in VALIDATORS.items()
            if (value := document.headers.get(name)) and value.isascii() and len(done) == len(harvests)
        }
        vitals.listed(entries=len(listing.entries), leads=len(listing.leads))
        for harvest in harvests:
            vitals.found(harvest.pictures)
            if harvest.problem:
                vitals.noticed(harvest.problem)

    def _back_off(self, url: str, progress: _Progress, error: RejectedError) -> float:
        asked = min(error.retry_after or 0, LONGEST_RETRY_AFTER) if isinstance(error, TemporaryFetchError) else 0
        progress.failures = min(progress.failures + 1, 20)
        progress.not_before = time.time() + asked
        delay = max(asked, self._interval, min(self._interval * 2**progress.failures, LONGEST_BACK_OFF))
        log.warning("feed failed", feed=redact(url), reason=error.reason, retry_in_seconds=round(delay))
        return delay


def _key(url: str) -> str:
    return sighting_id("progress", url)  # hashed, since the URL may hold a password


def _addresses(entry: Entry) -> list[str]:
    return [rendition.url for photo in entry.photos for rendition in photo.renditions] or [""]


def _reachable(roots: list[str], leads: dict[str, list[str]]) -> list[str]:
    found = dict.fromkeys(roots)
    for _ in range(MAX_DEPTH):
        found |= dict.fromkeys(lead for url in list(found) for lead in leads.get(url, []))
    return list(found)[: max(MAX_FEEDS, len(roots))]
