"""Send the outbox to Kafka, in order and at least once."""

import asyncio
import time

from phylostream.client.broker import Topic
from phylostream.client.kafka import Headers, Producer
from phylostream.store import ledger, outbox
from phylostream_services.runtime import metrics
from phylostream_services.runtime.resources import Resources

EVENT_POLL, DEAD_LETTER_POLL = 0.05, 0.25  # seconds that a row may wait; longer sends more in each request
MARK_INTERVAL = 1  # seconds of rows that are sent again after a kill

# CloudEvents' Kafka binding tells a structured event by this header.
_CLOUD_EVENT = [("content-type", b"application/cloudevents+json; charset=UTF-8")]
_OUTBOXES: dict[Topic, tuple[outbox.Box, Headers, float]] = {
    "provenance": ("events", _CLOUD_EVENT, EVENT_POLL),
    "dead-letters": ("dead_letters", [("content-type", b"application/json")], DEAD_LETTER_POLL),
}


async def relay(shared: Resources, producer: Producer, topic: Topic) -> None:
    box, headers, poll = _OUTBOXES[topic]
    sent = marked = await shared.read(ledger.get, box)
    marked_at = time.monotonic()
    while True:
        if rows := await shared.read(outbox.page_after, box, sent):
            await producer.send(topic, [(row.key, row.body.encode()) for row in rows], headers)
            metrics.RELAYED.labels(topic).inc(len(rows))
            sent = rows[-1].number
        if sent > marked and time.monotonic() > marked_at + MARK_INTERVAL:
            await shared.write(ledger.raise_to, box, sent)
            marked, marked_at = sent, time.monotonic()
        if not outbox.is_full(rows):
            await asyncio.sleep(poll)
