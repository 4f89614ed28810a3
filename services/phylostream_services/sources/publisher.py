"""Carry a source's images to the service."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from phylostream.client import Client, UnreachableError
from phylostream.errors import PhylostreamError, RejectedError
from phylostream.messages import Sighting
from phylostream.redaction import redact
from phylostream.source_health import SourceHealth

RETRY_SECONDS = 2.0

log = structlog.get_logger()


@dataclass(frozen=True)
class Publication:
    sighting: Sighting
    data: bytes | None  # None leaves the fetching to the service


class Publisher:
    """Waits for a service that is down, and gives up only on an image that can never be used."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def deliver(self, publication: Publication) -> RejectedError | None:
        """Returns the reason if the image was refused."""
        sighting = publication.sighting
        about = {"source": sighting.source} | ({"image": redact(sighting.image_url)} if sighting.image_url else {})
        try:
            await _patiently(lambda: self._client.publish(publication.data, sighting))
        except RejectedError as error:
            if error.code == "too_many_bytes" and publication.data and sighting.image_url:
                return await self.deliver(Publication(sighting, None))  # too large for the broker, but its URL is not
            log.warning("skipped", **about, reason=error.reason)
            return error
        log.info("published", **about)
        return None

    async def withdraw(self, sighting_id: str) -> None:
        await _patiently(lambda: self._client.remove_sighting(sighting_id))
        log.info("removed", sighting_id=sighting_id)

    async def set_hidden(self, sighting_id: str, hidden: bool) -> None:
        await _patiently(lambda: self._client.hide_sighting(sighting_id, hidden))
        log.info("hidden" if hidden else "shown again", sighting_id=sighting_id)

    async def report(self, health: SourceHealth) -> None:
        """A report that does not get through is dropped, since the next says it all again."""
        try:
            await self._client.report_source(health)
        except PhylostreamError as error:
            log.warning("could not report the source's health", reason=str(error))


async def _patiently(call: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await call()
        except UnreachableError as error:
            log.warning("waiting for the service", reason=str(error))
            await asyncio.sleep(RETRY_SECONDS)
        else:
            return
