"""What a client can do, whichever way it reaches the service."""

import abc
import uuid
from collections.abc import AsyncGenerator
from typing import Self

from phylostream.client.filters import Filter
from phylostream.errors import PhylostreamError, RejectedError
from phylostream.imaging.decoding import check_length
from phylostream.messages import Event, Receipt, Sighting
from phylostream.sighting_fields import address_of, parse_sighting, stated_fields
from phylostream.source_health import SourceHealth


class UnreachableError(PhylostreamError):
    """The broker or the service did not take the request. Sending it again is safe."""


class Client(abc.ABC):
    """Publishes images and follows updates. Use it in `async with`."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def publish(self, image: bytes | None, sighting: Sighting | None = None) -> Receipt:
        """Send a file's bytes, or None to have the sighting's `image_url` fetched. Returns once it cannot be lost.

        With neither, the pictures of its `page_url` are published.
        One client's files are handled in the order in which they were sent.
        """
        sighting = parse_sighting(stated_fields(sighting or Sighting()))
        sighting.sighting_id = sighting.sighting_id or uuid.uuid4().hex
        if image is not None:
            check_length(len(image))
        elif not address_of(sighting):
            raise RejectedError("bad_sighting", "a sighting needs an image, an image_url or a page_url")
        return await self._send(image, sighting)

    async def publish_page(self, url: str, sighting: Sighting | None = None) -> Receipt:
        """Publish a page's pictures with its title, outlet and date. The receipt's id is that of the lead picture."""
        return await self.publish(
            None, (sighting or Sighting()).model_copy(update={"page_url": url, "image_url": None})
        )

    @abc.abstractmethod
    async def hide_sighting(self, sighting_id: str, hidden: bool = True) -> None:
        """Hide a sighting, even if it has yet to arrive; or show it again."""

    @abc.abstractmethod
    async def report_source(self, health: SourceHealth) -> None: ...

    @abc.abstractmethod
    async def remove_sighting(self, sighting_id: str) -> None:
        """Remove a sighting for good, even if it has yet to arrive. An image goes with its last sighting."""

    @abc.abstractmethod
    def events(self, only: Filter | None = None, *, from_start: bool = False) -> AsyncGenerator[Event, None]:
        """Provenance events from now on, or from the oldest kept, each group's in order. It outlasts restarts."""

    @abc.abstractmethod
    async def close(self) -> None: ...

    @abc.abstractmethod
    async def _send(self, image: bytes | None, sighting: Sighting) -> Receipt: ...
