"""Fetch the URLs that wait in the inbox."""

import asyncio
from collections import Counter

import structlog

from phylostream import fetching
from phylostream.curation import admission
from phylostream.errors import RejectedError
from phylostream.pages.following import open_link
from phylostream.store import inbox
from phylostream.store.database import Connection, OutageError
from phylostream.store.inbox import InboxRow
from phylostream_services.runtime import metrics
from phylostream_services.runtime.resources import Resources

URL_POLL = 0.2  # seconds that a row written by another process may wait
FETCHES, FETCHES_PER_HOST = 32, 8  # at once: each may hold a whole file, and one slow host must not take them all
RETRY_PAUSES = (1, 4, 15, 30, 60, 120, 300, 900, 1800, *[3600] * 24)  # seconds after each failure that may pass: a day
LONGEST_RETRY_AFTER = 3600

log = structlog.get_logger()


async def fetch_urls(shared: Resources) -> None:
    fetches: dict[asyncio.Task[None], InboxRow] = {}
    try:
        while True:
            depth = await shared.read(inbox.depth)
            metrics.INBOX.labels("upload").set(depth.uploads)
            metrics.INBOX.labels("url").set(depth.urls)
            while len(fetches) < FETCHES and not shared.is_full(depth):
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


async def _fetch(shared: Resources, row: InboxRow) -> None:
    try:
        link = None if row.sighting.image_url else await open_link(shared.fetcher, row.sighting.page_url or "")
        data = link.files[0].data if link else await shared.fetch(row.sighting.image_url or "")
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
        await shared.upload(
            len(data or b""), admission.fill, row, link.sightings(row.sighting) if link else [row.sighting], data
        )
        metrics.RECORDS.labels("inbox", "done").inc()
        shared.uploaded.wake()


def _give_up(connection: Connection, row: InboxRow, error: RejectedError) -> None:
    if admission.give_up(connection, row, error):
        metrics.RECORDS.labels("inbox", "rejected").inc()
