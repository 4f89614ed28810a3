"""Empty the inbox: fetch its URLs, and tell the feature stage of its files."""

import asyncio
import time
from collections import Counter

import structlog
from sqlalchemy import Connection

from phylostream import fetching
from phylostream.errors import RejectedError
from phylostream.messages import Position, Sighting
from phylostream.stages.records import Uploaded
from phylostream.store import inbox, outbox
from phylostream.store.database import OutageError
from phylostream.store.rows import AnyRow
from phylostream_services.pipeline.delivery import Send
from phylostream_services.runtime import metrics
from phylostream_services.runtime.resources import Resources

UPLOAD_POLL, URL_POLL = 0.05, 0.2  # seconds that a row written by another process may wait
REPEAT_SECONDS = 120  # without any upload being taken, after which its note is assumed lost
FETCHES, FETCHES_PER_HOST = 32, 8  # at once: each may hold a whole file, and one slow host must not take them all
RETRY_PAUSES = (1, 4, 15)  # seconds, after each failure that may pass
LONGEST_RETRY_AFTER = 3600

log = structlog.get_logger()


async def announce_uploads(shared: Resources, send: Send) -> None:
    last, oldest, checked_at = 0, None, time.monotonic()
    while True:
        woken = shared.uploaded.next
        if rows := await shared.read(inbox.uploads_after, last):
            await send([Uploaded(inbox=row.number, lane=row.lane) for row in rows])
            last = rows[-1].number
        if len(rows) < inbox.PAGE:
            await asyncio.wait([woken], timeout=UPLOAD_POLL)
        if time.monotonic() > checked_at + REPEAT_SECONDS:
            waiting = [row.number for row in await shared.read(inbox.uploads_after, 0)]
            if waiting and waiting[0] == oldest:
                last = 0
            oldest, checked_at = next(iter(waiting), None), time.monotonic()


async def fetch_urls(shared: Resources) -> None:
    fetches: dict[asyncio.Task[None], AnyRow] = {}
    try:
        while True:
            depth = await shared.read(inbox.depth)
            metrics.INBOX.labels("upload").set(depth.uploads)
            metrics.INBOX.labels("url").set(depth.urls)
            while depth.urls and len(fetches) < FETCHES and not shared.is_full(depth):
                hosts = Counter(row.lane for row in fetches.values())
                full = [host for host, count in hosts.items() if count >= FETCHES_PER_HOST]
                if not (row := await shared.read(inbox.next_url, [row.number for row in fetches.values()], full)):
                    break
                fetches[asyncio.create_task(_fetch(shared, row))] = row
            if not fetches:
                await asyncio.sleep(URL_POLL)
                continue
            done, _ = await asyncio.wait(fetches, timeout=URL_POLL, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                del fetches[task]
                task.result()
    finally:
        for task in fetches:
            task.cancel()


async def _fetch(shared: Resources, row: AnyRow) -> None:
    try:
        data = await shared.fetch(row.sighting["image_url"])
    except (fetching.TemporaryFetchError, OutageError) as error:
        if row.attempts < len(RETRY_PAUSES):
            asked = min(getattr(error, "retry_after", None) or 0, LONGEST_RETRY_AFTER)
            await shared.write(inbox.postpone, row.number, max(asked, RETRY_PAUSES[row.attempts]))
        else:
            await shared.write(_give_up, row, RejectedError(getattr(error, "code", "fetch_failed"), str(error)))
    except RejectedError as error:
        await shared.write(_give_up, row, error)
    except Exception as error:
        log.exception("a fetch failed", host=row.lane)
        await shared.write(_give_up, row, RejectedError("internal_error", f"the fetch raised {type(error).__name__}"))
    else:
        await shared.write(inbox.fill, row, data)
        metrics.RECORDS.labels("inbox", "done").inc()
        shared.uploaded.wake()


def _give_up(connection: Connection, row: AnyRow, error: RejectedError) -> None:
    if inbox.remove(connection, row.number):
        record = row.record and Position.model_validate(row.record)
        outbox.add_dead_letter(connection, "inbox", error, Sighting.model_validate(row.sighting), record=record)
        metrics.RECORDS.labels("inbox", "rejected").inc()
