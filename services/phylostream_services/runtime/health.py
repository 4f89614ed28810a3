"""Wait for dependencies, and say whether the process is ready and whether it is stuck."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from aiokafka.errors import KafkaError

from phylostream.client import UnreachableError
from phylostream.store.database import OutageError

OUTAGES = (OutageError, UnreachableError, KafkaError)
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0  # seconds between tries
REMINDER = 30  # seconds between log lines about one outage

Result = TypeVar("Result")
log = structlog.get_logger()


class Health:
    def __init__(self) -> None:
        self.started = False
        self.outages: dict[str, str] = {}  # the job that is waiting -> what for
        self.overdue: list[str] = []  # this process's stages for which work has waited too long
        self.stall_checks: dict[str, Callable[[], bool]] = {}

    @property
    def ready(self) -> bool:
        return self.started and not self.outages and not self.overdue

    def stalled(self) -> list[str]:
        """The jobs that a restart might help. One that is waiting for a dependency is not among them."""
        return [job for job, is_stalled in self.stall_checks.items() if job not in self.outages and is_stalled()]

    async def persist(self, job: str, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Do something, however long the database, the object store or the broker takes to come back."""
        pause, logged_at = FIRST_PAUSE, -float("inf")
        try:
            while True:
                try:
                    return await attempt()
                except OUTAGES as error:
                    self.outages[job] = str(error)
                    if time.monotonic() > logged_at + REMINDER:
                        log.warning("waiting for a dependency", job=job, cause=str(error))
                        logged_at = time.monotonic()
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)
        finally:
            self.outages.pop(job, None)
