"""Send the outbox to Kafka, in order and at least once."""

import asyncio
import time
from collections.abc import Sequence

from sqlalchemy import Table

from phylostream.client.broker import Topic
from phylostream.client.kafka import Producer
from phylostream.store import outbox
from phylostream.store.rows import AnyRow
from phylostream.store.tables import dead_letters, events
from phylostream_services import metrics
from phylostream_services.resources import Resources

EVENT_POLL, DEAD_LETTER_POLL = 0.04, 0.25  # seconds that a row written by another process may wait
MARK_INTERVAL = 1  # seconds of rows that are sent again after a kill


async def relay_events(shared: Resources, producer: Producer) -> None:
    await _relay(shared, producer, events, "provenance", EVENT_POLL)


async def relay_dead_letters(shared: Resources, producer: Producer) -> None:
    await _relay(shared, producer, dead_letters, "dead-letters", DEAD_LETTER_POLL)


async def _relay(shared: Resources, producer: Producer, table: Table, topic: Topic, poll: float) -> None:
    sent = marked = await shared.read(outbox.mark, table.name)
    marked_at = time.monotonic()
    while True:
        rung = shared.published.rung
        rows: Sequence[AnyRow] = await shared.read(outbox.rows_after, table, sent)
        if rows:
            await producer.send(topic, [(_key(row, table), row.body.encode()) for row in rows])
            metrics.RELAYED.labels(topic).inc(len(rows))
            sent = rows[-1].number
        if sent > marked and time.monotonic() > marked_at + MARK_INTERVAL:
            await shared.write(outbox.set_mark, table.name, sent)
            marked, marked_at = sent, time.monotonic()
        if len(rows) < outbox.PAGE:
            await (asyncio.wait([rung], timeout=poll) if table is events else asyncio.sleep(poll))


def _key(row: AnyRow, table: Table) -> str:
    return str(row.group_id if table is events else row.image_id or row.digest)
