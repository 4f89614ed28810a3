"""Tell the stages of work in the store that has no note, or whose note may be lost."""

import asyncio
import time
from collections.abc import Sequence

from phylostream.curation import rejections
from phylostream.stages.records import Extracted, GroupNews, Note, Uploaded
from phylostream.store import images, inbox, news
from phylostream.store.database import Connection
from phylostream_services.pipeline.delivery import Send
from phylostream_services.runtime.resources import Resources

UPLOAD_POLL, NEWS_POLL = 0.05, 0.2  # seconds that a row written by another process may wait
REPEAT_SECONDS = 120  # without any upload being taken, after which its note is assumed lost
SWEEP_INTERVAL = 30  # seconds; work that is older than this is announced again
LONGEST_SWEEP_INTERVAL = 240
SWEEP_LIMIT = 500  # notes of each kind in a sweep, so that a backlog is not doubled again and again
UNSTORED_SECONDS = 240  # after which a record that a worker began on is not expected to come again


def unfinished(connection: Connection, before: float, limit: int | None = None) -> Sequence[Note]:
    """Notes for the work that is under way in the detector and phylogeny stages. Sending one twice does no harm."""
    return [
        *(GroupNews(group_id=each) for each in news.groups_waiting(connection, before, limit)),
        *(Extracted(image_id=each) for each in images.waiting_for_detector(connection, before, limit)),
    ]


def uploads_after(connection: Connection, number: int) -> list[Uploaded]:
    return [Uploaded(inbox=row, lane=lane) for row, lane in inbox.lanes_after(connection, number).items()]


async def announce_everything(shared: Resources, send: Send) -> None:
    """For when a topic has lost its notes."""
    await send(await shared.read(unfinished, float("inf")))
    last = 0
    while notes := await shared.read(uploads_after, last):
        await send(notes)
        last = notes[-1].inbox


async def announce_uploads(shared: Resources, send: Send) -> None:
    last, oldest, checked_at = 0, None, time.monotonic()
    while True:
        woken = shared.uploaded.next
        if notes := await shared.read(uploads_after, last):
            await send(notes)
            last = notes[-1].inbox
        if len(notes) < inbox.PAGE:
            await asyncio.wait([woken], timeout=UPLOAD_POLL)
        if time.monotonic() > checked_at + REPEAT_SECONDS:
            first = min(await shared.read(inbox.lanes_after, 0), default=None)
            if first and first == oldest:
                last = 0
            oldest, checked_at = first, time.monotonic()


async def announce_news(shared: Resources, send: Send) -> None:
    """A correction or a rebuild only writes its news, so that it needs no broker. This tells the phylogeny stage."""
    last = 0
    while True:
        woken = shared.announced.next
        if fresh := await shared.read(news.unannounced, last):
            await send([GroupNews(group_id=group_id) for group_id in dict.fromkeys(fresh.values())])
            last = max(fresh)
        await asyncio.wait([woken], timeout=NEWS_POLL)


async def sweep(shared: Resources, send: Send) -> None:
    """Announce old work again, in case its note is gone: a topic may have expired, or a backup been restored."""
    pause, previous = SWEEP_INTERVAL, set[bytes]()
    while True:
        await asyncio.sleep(pause)
        await shared.write(rejections.set_aside_unstored, time.time() - UNSTORED_SECONDS)
        notes = await shared.read(unfinished, time.time() - SWEEP_INTERVAL, SWEEP_LIMIT)
        await send(notes)
        current = {note.encode() for note in notes}
        # If the last notes are still unanswered, a stage is down or behind, and more would only add to its backlog.
        pause = min(2 * pause, LONGEST_SWEEP_INTERVAL) if current & previous else SWEEP_INTERVAL
        previous = current
