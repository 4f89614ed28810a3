"""What the parts of one process share."""

import asyncio
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar, TypeVarTuple

from phylostream.detection.detector import DEFAULT_THRESHOLD, Densities
from phylostream.fetching import Fetcher
from phylostream.imaging.credentials import read_trust_list
from phylostream.stages.detector.stored_index import StoredIndex
from phylostream.stages.phylogeny.lineages import Lineages
from phylostream.store import uploads
from phylostream.store.database import Connection, Database
from phylostream.store.inbox import Depth
from phylostream.store.objects import read_reference
from phylostream_services.alerts.destinations import Destinations
from phylostream_services.runtime import metrics
from phylostream_services.runtime.health import Health
from phylostream_services.runtime.wakeup import Wakeup
from phylostream_services.settings import Settings, listed

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class Resources:
    """Make it inside the event loop. Nothing is connected to yet."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = settings.store()
        self.trust_list = read_trust_list(settings.trust_list) if settings.trust_list else None
        self.health = Health()
        self.process_id = uuid.uuid4().hex
        self.uploaded = Wakeup()  # this process has put a file in the inbox
        self.announced = Wakeup()  # this process has written news that has no note
        self.published = Wakeup()  # this process may have written events
        self._writer = ThreadPoolExecutor(1, "writer")  # writers take turns, and must not use up the readers' threads
        self._large_writer = ThreadPoolExecutor(1, "uploads")  # so that no small write queues behind a large file

    @cached_property
    def index(self) -> StoredIndex:
        densities = Densities.load(self.settings.densities) if self.settings.densities else None
        index = StoredIndex(
            self.store.database, threshold=self.settings.threshold or DEFAULT_THRESHOLD, densities=densities
        )
        metrics.INDEX_SIZE.set_function(lambda: len(index))
        return index

    @cached_property
    def fetcher(self) -> Fetcher:
        return self.settings.fetcher()

    @cached_property
    def destinations(self) -> Destinations:
        return Destinations(self.settings)

    def new_lineages(self, share: float = 1) -> Lineages:
        return Lineages(self.store, int(share * self.settings.cache_megabytes * 2**20))

    def is_full(self, depth: Depth) -> bool:
        return depth.uploads >= self.settings.inbox_images or depth.length >= self.settings.inbox_megabytes * 2**20

    async def fetch(self, url: str) -> bytes:
        if url.lower().startswith("s3://"):
            return await asyncio.to_thread(read_reference, url, listed(self.settings.fetch_buckets))
        return (await self.fetcher.fetch(url)).body

    async def read(self, query: Callable[[Connection, *Arguments], Result], *arguments: *Arguments) -> Result:
        """Call a function of the store off the event loop. Each of its statements stands alone."""

        def run() -> Result:
            with self.store.database.connect() as connection:
                return query(connection, *arguments)

        return await asyncio.to_thread(run)

    async def write(self, change: Callable[[Connection, *Arguments], Result], *arguments: *Arguments) -> Result:
        """Call a function of the store off the event loop, in one transaction."""

        def run() -> Result:
            with self.store.database.write() as connection:
                return change(connection, *arguments)

        return await asyncio.get_running_loop().run_in_executor(self._writer, run)

    async def upload(
        self, length: int, admit: Callable[[Database, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Call a function that puts a file of this length in the inbox."""
        thread = self._large_writer if uploads.is_large(length) else self._writer
        return await asyncio.get_running_loop().run_in_executor(thread, admit, self.store.database, *arguments)
