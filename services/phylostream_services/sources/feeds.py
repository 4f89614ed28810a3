"""Poll RSS and Atom feeds, each on its own schedule."""

import asyncio
import time
from dataclasses import asdict, dataclass, field

import structlog

from phylostream.errors import RejectedError
from phylostream.fetching import Fetched, Fetcher, TemporaryFetchError
from phylostream.messages import Sighting
from phylostream.redaction import redact
from phylostream_services.sources import sighting_id
from phylostream_services.sources.feed_entries import read_feed
from phylostream_services.sources.ledger import Ledger
from phylostream_services.sources.publisher import Publisher

MAX_FEED_BYTES = 20 * 2**20
LONGEST_BACK_OFF = 3600.0  # seconds: longer spares a dead host, shorter notices sooner that it is back
LONGEST_RETRY_AFTER = 7 * 86400.0
DOWNLOADS = 4  # at once for one feed, which is about what a host expects of one visitor
VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}

log = structlog.get_logger()


@dataclass
class _Progress:
    conditions: dict[str, str] = field(default_factory=dict)  # the headers of the next conditional request
    sent: list[str | None] = field(default_factory=list)  # the sightings in the last document
    failures: int = 0
    not_before: float = 0  # from Retry-After, which binds a restarted process too


class Feed:
    def __init__(self, url: str, interval: float, fetcher: Fetcher, publisher: Publisher, ledger: Ledger) -> None:
        self._url = url
        self._interval = interval
        self._fetcher = fetcher
        self._publisher = publisher
        self._ledger = ledger
        self._key = sighting_id("progress", url)  # hashed, since the URL may hold a password

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(await self.poll())

    async def poll(self) -> float:
        """Publish what is new, and return the seconds until the next poll."""
        progress = _Progress(**self._ledger.get(self._key, {}))
        if progress.not_before > time.time():
            return progress.not_before - time.time()
        try:
            document = await self._fetcher.fetch(self._url, progress.conditions)
            sightings = None if document.status == 304 else await _parse(document)
        except RejectedError as error:
            return self._back_off(progress, error)
        if sightings is not None:
            sent = set(progress.sent)
            await self._publish([sighting for sighting in sightings if sighting.sighting_id not in sent])
            progress.sent = [sighting.sighting_id for sighting in sightings]
            progress.conditions = {
                condition: value
                for name, condition in VALIDATORS.items()
                if (value := document.headers.get(name)) and value.isascii()
            }
        progress.failures = 0
        self._ledger.put(self._key, asdict(progress))
        return self._interval

    async def _publish(self, sightings: list[Sighting]) -> None:
        for start in range(0, len(sightings), DOWNLOADS):
            for publication in await asyncio.gather(
                *map(self._publisher.collect, sightings[start : start + DOWNLOADS])
            ):
                if publication:
                    await self._publisher.deliver(publication)

    def _back_off(self, progress: _Progress, error: RejectedError) -> float:
        asked = min(error.retry_after or 0, LONGEST_RETRY_AFTER) if isinstance(error, TemporaryFetchError) else 0
        progress.failures = min(progress.failures + 1, 20)
        progress.not_before = time.time() + asked
        self._ledger.put(self._key, asdict(progress))
        delay = max(asked, self._interval, min(self._interval * 2**progress.failures, LONGEST_BACK_OFF))
        log.warning("feed failed", feed=redact(self._url), reason=error.reason, retry_in_seconds=round(delay))
        return delay


async def _parse(document: Fetched) -> list[Sighting]:
    try:
        return await asyncio.to_thread(read_feed, document)
    except RejectedError:
        raise
    except Exception as error:  # feedparser has no one exception for bad input, and one feed must not stop the rest
        raise RejectedError("not_a_feed", f"the document cannot be parsed: {error!r}") from error
