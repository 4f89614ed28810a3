"""Tell the open event streams when there is something new, with one poll of the database for all of them."""

import asyncio
import contextlib

from phylostream.store import outbox
from phylostream.store.database import OutageError
from phylostream_services.runtime.resources import Resources
from phylostream_services.runtime.wakeup import Wakeup

POLL = 0.05  # seconds that an event written by another process may wait


class Listeners:
    def __init__(self, shared: Resources) -> None:
        self.closed = False
        self.count = 0
        self._shared = shared
        self._latest = 0
        self._grown = Wakeup()
        self._polling: asyncio.Task[None] | None = None

    async def wait_beyond(self, number: int, timeout: float) -> None:
        """Return when there is a later event, the time is up, or the service is stopping."""
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        if self._latest <= number and not self.closed:
            await asyncio.wait([self._grown.next], timeout=timeout)

    def close(self) -> None:
        self.closed = True
        self._grown.wake()

    async def _poll(self) -> None:
        while self.count:
            woken = self._shared.published.next
            with contextlib.suppress(OutageError):
                if (latest := await self._shared.read(outbox.last_event)) != self._latest:
                    self._latest = latest
                    self._grown.wake()
            await asyncio.wait([woken], timeout=POLL)
