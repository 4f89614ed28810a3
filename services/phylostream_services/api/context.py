"""What routes work with."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Annotated

from cachetools import TTLCache
from fastapi import Depends, Request

from phylostream.curation import faults
from phylostream.stages.lookup import SearchResult, search
from phylostream.stages.phylogeny.lineages import Lineages
from phylostream.store import visibility
from phylostream.store.database import NotFoundError, OutageError
from phylostream_services.api.listeners import Listeners
from phylostream_services.api.refusals import BusyError
from phylostream_services.runtime.resources import Arguments, Resources, Result

PIXEL_THREADS = 2  # each may hold the largest image, decoded
PIXEL_QUEUE = 200  # jobs; a page of thumbnails comes all at once
SEARCH_FETCHES = 4  # each may hold the largest file
LINEAGE_SHARE = 0.25  # of the cache setting; readers need few decoded images
THUMBNAIL_BYTES, THUMBNAIL_SECONDS = 32 * 2**20, 600  # the time bounds how long one outlives a takedown elsewhere


class Service:
    def __init__(self, shared: Resources) -> None:
        self.shared, self.settings, self.store, self.fetch = shared, shared.settings, shared.store, shared.fetch
        self.listeners = Listeners(shared)
        self.thumbnails: TTLCache[tuple[str, int, bool], bytes] = TTLCache(
            THUMBNAIL_BYTES, THUMBNAIL_SECONDS, getsizeof=len
        )
        self.body_bytes = 0  # of the requests that are in memory
        self.search_fetches = asyncio.Semaphore(SEARCH_FETCHES)
        self._pixel_threads = ThreadPoolExecutor(PIXEL_THREADS, "pixels")
        self._pixel_jobs = 0

    @cached_property
    def lineages(self) -> Lineages:
        return self.shared.new_lineages(LINEAGE_SHARE)

    async def compute(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Do work on pixels, a few jobs at a time, so that memory stays bounded."""
        if self._pixel_jobs >= PIXEL_QUEUE:
            raise BusyError("too many images are being worked on")
        self._pixel_jobs += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pixel_threads, work, *arguments)
        finally:
            self._pixel_jobs -= 1

    def read_for_pixels(self, image_id: str) -> bytes:
        with self.store.database.connect() as connection:
            if visibility.is_withheld(connection, image_id):
                raise NotFoundError(f"image {image_id} is hidden")
        return faults.read_for_pixels(self.store, image_id)

    async def search(self, data: bytes) -> SearchResult:
        return await self.compute(search, self.store, self.shared.index, self.lineages, data)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _started_service(request: Request) -> Service:
    service = service_of(request)
    if not service.shared.health.started:
        raise OutageError("the service is starting or stopping")
    return service


Context = Annotated[Service, Depends(_started_service)]
