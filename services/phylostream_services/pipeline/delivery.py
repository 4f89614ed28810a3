"""Store, send, acknowledge: the order that loses nothing, written once for all three agents."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import structlog

from phylostream.errors import RejectedError
from phylostream.stages.records import Note, Record
from phylostream.stages.stage import Stage
from phylostream.store.database import ConflictError, OutageError
from phylostream_services.runtime import metrics
from phylostream_services.runtime.health import Health

TRIES_AFTER_A_BUG = 3  # an unexpected exception might be passing, such as a lack of memory
STALL_SECONDS = 120  # far above the slowest single step, which is decoding the largest image

Send = Callable[[Sequence[Note]], Awaitable[None]]
log = structlog.get_logger()


class Delivery:
    """Takes one stage's records through it, one at a time. No exception leaves it, or Faust would skip the record."""

    def __init__(self, stage: Stage, send: Send, health: Health, on_stored: Callable[[], None]) -> None:
        self.name = stage.name
        self.busy = asyncio.Lock()
        self.lag = 0
        self._stage, self._send, self._health, self._on_stored = stage, send, health, on_stored
        self._thread = ThreadPoolExecutor(1, stage.name)  # in the event loop, the work would hold up everything else
        self._progress = (stage.steps, time.monotonic())
        health.stall_checks[self.name] = lambda: self.seconds_without_progress() > STALL_SECONDS

    async def deliver(self, record: Record, acknowledge: Callable[[], Awaitable[object]]) -> None:
        async with self.busy:
            started = time.monotonic()
            self._progress = (self._stage.steps, started)
            notes = await self._health.persist(self.name, lambda: self._store(record))
            self._on_stored()
            await self._health.persist(self.name, lambda: self._send(notes))
            await acknowledge()
            self._progress = (self._stage.steps, time.monotonic())
            metrics.LATENCY.labels(self.name).observe(time.monotonic() - started)
            log.debug("handled", stage=self.name, record=record.position, sent=notes)

    def report_lag(self, records: int) -> None:
        if not self.lag and not self.busy.locked():
            self._progress = (self._stage.steps, time.monotonic())
        self.lag = records
        metrics.LAG.labels(self.name).set(records)

    def seconds_without_progress(self) -> float:
        """For how long there has been work to do, and none of it done."""
        if self._stage.steps != self._progress[0]:
            self._progress = (self._stage.steps, time.monotonic())
        return time.monotonic() - self._progress[1] if self.lag or self.busy.locked() else 0

    async def _store(self, record: Record) -> Sequence[Note]:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._process, record)

    def _process(self, record: Record) -> Sequence[Note]:
        started, bugs = time.thread_time(), 0
        while True:
            try:
                notes = self._stage.process(record)
            except ConflictError:
                metrics.RETRIES.labels(self.name, "conflict").inc()
            except OutageError:
                metrics.RETRIES.labels(self.name, "outage").inc()
                raise
            except RejectedError as error:
                return self._reject(record, error)
            except Exception as error:
                log.exception("a stage failed", stage=self.name, record=record.position)
                metrics.RETRIES.labels(self.name, "error").inc()
                if (bugs := bugs + 1) == TRIES_AFTER_A_BUG:
                    reason = f"the {self.name} stage failed with {type(error).__name__}; its log has the details"
                    return self._reject(record, RejectedError("internal_error", reason))
            else:
                metrics.RECORDS.labels(self.name, "done").inc()
                metrics.CPU.labels(self.name).inc(time.thread_time() - started)
                return notes

    def _reject(self, record: Record, error: RejectedError) -> Sequence[Note]:
        log.info("rejected", stage=self.name, code=error.code, reason=error.reason, record=record.position)
        metrics.RECORDS.labels(self.name, "rejected").inc()
        try:
            return self._stage.reject(record, error)
        except OutageError:
            raise
        except Exception:
            log.exception("a dead letter could not be stored", stage=self.name, record=record.position)
            return []
