"""Carry a source's images to the service."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from phylostream.client import Client, UnreachableError
from phylostream.errors import RejectedError
from phylostream.fetching import Fetcher, TemporaryFetchError
from phylostream.messages import Sighting
from phylostream.redaction import redact

RETRY_SECONDS = 2.0

log = structlog.get_logger()


@dataclass(frozen=True)
class Publication:
    sighting: Sighting
    data: bytes | None  # None leaves the fetching to the service


class Publisher:
    """Waits for a service that is down, and gives up only on an image that can never be used."""

    def __init__(self, client: Client, fetcher: Fetcher) -> None:
        self._client = client
        self._fetcher = fetcher

    async def collect(self, sighting: Sighting) -> Publication | None:
        """Download a sighting's image. If its host is having trouble, the service's inbox will keep trying."""
        try:
            return Publication(sighting, (await self._fetcher.fetch(sighting.image_url or "")).body)
        except TemporaryFetchError:
            return Publication(sighting, None)
        except RejectedError as error:
            log.warning("skipped", image=redact(sighting.image_url or ""), reason=error.reason)
            return None

    async def deliver(self, publication: Publication) -> None:
        sighting = publication.sighting
        about = {"source": sighting.source} | ({"image": redact(sighting.image_url)} if sighting.image_url else {})
        try:
            await _patiently(lambda: self._client.publish(publication.data, sighting))
        except RejectedError as error:
            if error.code == "too_many_bytes" and publication.data and sighting.image_url:
                return await self.deliver(Publication(sighting, None))  # too large for the broker, but its URL is not
            log.warning("skipped", **about, reason=error.reason)
        else:
            log.info("published", **about)

    async def withdraw(self, sighting_id: str) -> None:
        await _patiently(lambda: self._client.remove_sighting(sighting_id))
        log.info("removed", sighting_id=sighting_id)


async def _patiently(call: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await call()
        except UnreachableError as error:
            log.warning("waiting for the service", reason=str(error))
            await asyncio.sleep(RETRY_SECONDS)
        else:
            return
