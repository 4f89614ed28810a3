"""Expire what is old, erase what is forgotten, and look again at damaged files."""

import asyncio
import time

import structlog

from phylostream.curation import clock, erasure, faults, retention
from phylostream.store import ledger
from phylostream_services.runtime.resources import Resources

INTERVAL = 1  # seconds
REST = 0.05  # seconds between the turns of a long job, for other writers
RECHECK_INTERVAL = 5  # seconds
DAY = 86_400

log = structlog.get_logger()


async def expire(shared: Resources) -> None:
    """The store's clock ticks even with no retention, so that it knows a stop from a leap once one is set."""
    days, relayed, warned_of = shared.settings.retention_days, bool(shared.settings.broker), 0.0
    while True:
        now = await shared.write(clock.tick, time.time())
        if days and (doubt := now.doubt(days * DAY)) != warned_of:
            log.warning("a leap of the clock does not count towards retention yet", days=round(doubt / DAY, 2))
            warned_of = doubt
        next_tick = time.monotonic() + min(clock.TICK, max(INTERVAL, (days or 1) * DAY / 100))
        while days and time.monotonic() < next_tick:
            expired = await shared.write(retention.expire, now.cutoff(days * DAY), relayed)
            if not any(expired):
                break
            log.info("expired", **expired._asdict())
            await asyncio.sleep(REST)
        await asyncio.sleep(next_tick - time.monotonic())


async def empty_trash(shared: Resources) -> None:
    while True:
        for step in (erasure.discard_some_upload, erasure.erase_some):
            while await asyncio.to_thread(step, shared.store):
                pass
        await asyncio.sleep(INTERVAL)


async def wipe_journal(shared: Resources) -> None:
    """Deleted rows stay in SQLite's journal for as long as an earlier read, such as a backup, goes on."""
    database, wiped = shared.store.database, -1
    while True:
        if (deletions := await shared.read(ledger.get, ledger.DELETIONS)) != wiped:
            while await asyncio.to_thread(database.give_back_space):
                await asyncio.sleep(REST)
            if await asyncio.to_thread(database.erase_deleted):
                wiped = deletions
        await asyncio.sleep(INTERVAL)


async def recheck_files(shared: Resources) -> None:
    after = ""
    while True:
        after = await asyncio.to_thread(faults.recheck, shared.store, after)
        await asyncio.sleep(RECHECK_INTERVAL)
