"""The slow jobs beside the agents: find forgotten work, empty the trash, and expire what is old."""

import asyncio
import time
from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from phylostream.curation import corrections, retention
from phylostream.stages.records import Extracted, GroupNews, Note
from phylostream.store.tables import CORRECTIONS, State, images, news
from phylostream_services.pipeline.delivery import Send
from phylostream_services.runtime.resources import Resources

CORRECTION_POLL = 0.2  # seconds that a correction made by another process may wait
SWEEP_INTERVAL = 30  # seconds; work that is older than this is announced again
LONGEST_SWEEP_INTERVAL = 1800
SWEEP_LIMIT = 500  # notes of each kind in a sweep, so that a backlog is not doubled again and again
TIDY_INTERVAL = 1  # seconds
DAY = 86_400


def unfinished(connection: Connection, before: float, limit: int | None = None) -> Sequence[Note]:
    """Notes for all the work that is under way. Sending one twice does no harm."""
    waiting = select(images.c.id).where(images.c.state == State.EXTRACTED, images.c.changed_at < before)
    stale = select(news.c.group_id).where(news.c.created_at < before).group_by(news.c.group_id)
    group_ids = connection.scalars(stale.order_by(func.min(news.c.number)).limit(limit)).all()
    image_ids = connection.scalars(waiting.order_by(images.c.changed_at).limit(limit)).all()
    return [*(GroupNews(group_id=each) for each in group_ids), *(Extracted(image_id=each) for each in image_ids)]


async def announce_corrections(shared: Resources, send: Send) -> None:
    """A correction only writes its news, so that it needs no broker. This tells the phylogeny stage."""
    last = 0
    while True:
        woken = shared.corrected.next
        if fresh := await shared.read(_corrections_after, last):
            await send([GroupNews(group_id=group_id) for group_id in dict.fromkeys(fresh.values())])
            last = max(fresh)
        await asyncio.wait([woken], timeout=CORRECTION_POLL)


async def sweep(shared: Resources, send: Send) -> None:
    """Announce old work again, in case its note is gone: a topic may have expired, or a backup been restored."""
    pause, previous = SWEEP_INTERVAL, set[bytes]()
    while True:
        await asyncio.sleep(pause)
        notes = await shared.read(unfinished, time.time() - SWEEP_INTERVAL, SWEEP_LIMIT)
        await send(notes)
        current = {note.encode() for note in notes}
        # If the last notes are still unanswered, a stage is down or behind, and more would only add to its backlog.
        pause = min(2 * pause, LONGEST_SWEEP_INTERVAL) if current & previous else SWEEP_INTERVAL
        previous = current


async def tidy(shared: Resources) -> None:
    days, relayed = shared.settings.retention_days, bool(shared.settings.broker)
    while True:
        deleted = False
        while await asyncio.to_thread(corrections.empty_trash, shared.store) or (
            days and await shared.write(retention.expire, time.time() - days * DAY, relayed)
        ):
            deleted = True
            await asyncio.sleep(0.01)  # let other writers in
        if deleted:
            await asyncio.to_thread(shared.store.database.give_back_space)
        await asyncio.sleep(TIDY_INTERVAL)


def _corrections_after(connection: Connection, number: int) -> dict[int, str]:
    rows = connection.execute(
        select(*news.c["number", "group_id"]).where(news.c.kind.in_(CORRECTIONS), news.c.number > number)
    )
    return {row.number: row.group_id for row in rows}
