"""Send the outbox to Kafka, in order and at least once."""

import asyncio
import time

from phylostream.client.broker import Topic
from phylostream.client.kafka import Producer
from phylostream.store import outbox
from phylostream.store.tables import dead_letters, events
from phylostream_services.runtime import metrics
from phylostream_services.runtime.resources import Resources

EVENT_POLL, DEAD_LETTER_POLL = 0.05, 0.25  # seconds that a row may wait; longer sends more in each request
MARK_INTERVAL = 1  # seconds of rows that are sent again after a kill

_OUTBOXES = {"provenance": (events, "group_id", EVENT_POLL), "dead-letters": (dead_letters, "digest", DEAD_LETTER_POLL)}


async def relay(shared: Resources, producer: Producer, topic: Topic) -> None:
    table, key, poll = _OUTBOXES[topic]
    sent = marked = await shared.read(outbox.mark, table.name)
    marked_at = time.monotonic()
    while True:
        if rows := await shared.read(outbox.rows_after, table, sent):
            await producer.send(topic, [(getattr(row, key), row.body.encode()) for row in rows])
            metrics.RELAYED.labels(topic).inc(len(rows))
            sent = rows[-1].number
        if sent > marked and time.monotonic() > marked_at + MARK_INTERVAL:
            await shared.write(outbox.set_mark, table.name, sent)
            marked, marked_at = sent, time.monotonic()
        if len(rows) < outbox.PAGE:
            await asyncio.sleep(poll)
