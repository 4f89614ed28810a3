"""The client that talks to a Kafka broker."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import AsyncGenerator, Sequence

import orjson
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError, MessageSizeTooLargeError
from cachetools import LRUCache

from phylostream.client.base import Client, UnreachableError
from phylostream.client.broker import MAX_RECORD_BYTES, Broker, Topic
from phylostream.client.filters import Filter
from phylostream.client.topic_origins import Origin, origins_of
from phylostream.errors import RejectedError
from phylostream.imaging.decoding import image_id
from phylostream.messages import Event, Hiding, Receipt, Sighting, Withdrawal
from phylostream.sighting_fields import stated_fields
from phylostream.source_health import HealthReport, SourceHealth

Headers = Sequence[tuple[str, bytes]]

SEND_TIMEOUT = 20  # seconds; aiokafka itself would wait for ever for a broker that is down
ORIGIN_INTERVAL = 2  # seconds between checks that a topic is still the same one
REMEMBERED_GROUPS = 100_000  # repeats come within seconds of the original, so recent groups are enough


class Producer:
    """Sends records, connecting when first needed and again after a failure."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._producer: AIOKafkaProducer | None = None
        self._connecting = asyncio.Lock()

    async def send(self, topic: Topic, records: Sequence[tuple[str, bytes]], headers: Headers = ()) -> None:
        """Send (key, value) pairs in order, and wait until every replica has them."""
        producer = None
        try:
            async with asyncio.timeout(SEND_TIMEOUT):
                producer = await self._connect()
                name = self._broker.topic(topic)
                sent = [await producer.send(name, value, key.encode(), headers=list(headers)) for key, value in records]
                await asyncio.gather(*sent)
        except MessageSizeTooLargeError:
            reason = "the file is larger than the topic's max.message.bytes; publish a URL or an s3:// reference"
            raise RejectedError("too_many_bytes", reason) from None
        except (KafkaError, TimeoutError) as error:
            if producer is self._producer:
                await self.close()
            cause = str(error) or f"it did not answer, or has no topic {self._broker.topic(topic)}"
            raise UnreachableError(f"cannot send to Kafka at {self._broker.address}: {cause}") from error

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            await asyncio.wait([asyncio.create_task(producer.stop())], timeout=1)

    async def _connect(self) -> AIOKafkaProducer:
        async with self._connecting:
            if self._producer is None:
                producer = AIOKafkaProducer(**self._broker.options(), acks="all", max_request_size=MAX_RECORD_BYTES)
                try:
                    await producer.start()
                except BaseException:
                    await producer.stop()
                    raise
                self._producer = producer
            return self._producer


class KafkaClient(Client):
    """With `ordered=False`, images spread over all the partitions, and so over all the feature workers."""

    def __init__(self, broker: Broker | str, *, ordered: bool = True) -> None:
        self._broker = Broker(broker) if isinstance(broker, str) else broker
        self._producer = Producer(self._broker)
        self._key = uuid.uuid4().hex if ordered else None

    async def remove_sighting(self, sighting_id: str) -> None:
        record = Withdrawal(remove_sighting=sighting_id).model_dump_json().encode()
        await self._producer.send("removals", [("", record)])

    async def hide_sighting(self, sighting_id: str, hidden: bool = True) -> None:
        record = Hiding(hide_sighting=sighting_id, hidden=hidden).model_dump_json().encode()
        await self._producer.send("removals", [("", record)])

    async def report_source(self, health: SourceHealth) -> None:
        await self._producer.send(
            "images", [(health.id, HealthReport(source_health=health).model_dump_json().encode())]
        )

    async def events(self, only: Filter | None = None, *, from_start: bool = False) -> AsyncGenerator[Event, None]:
        consumer = AIOKafkaConsumer(
            self._broker.topic("provenance"),
            **self._broker.options(),
            auto_offset_reset="earliest" if from_start else "latest",
            metadata_max_age_ms=5000,
        )
        revisions: LRUCache[str, int] = LRUCache(REMEMBERED_GROUPS)
        try:
            await consumer.start()
            async for value in _values(consumer):
                event = Event.model_validate_json(value)
                if 0 < event.data.revision <= revisions.get(event.subject, 0):
                    continue
                revisions[event.subject] = event.data.revision or revisions.get(event.subject, 0)
                if not only or only.passes(event.data):
                    yield event
        except KafkaError as error:
            raise UnreachableError(f"cannot read from Kafka at {self._broker.address}: {error}") from error
        finally:
            await consumer.stop()

    async def close(self) -> None:
        await self._producer.close()

    async def _send(self, image: bytes | None, sighting: Sighting) -> Receipt:
        fields = stated_fields(sighting)
        key = self._key or fields["sighting_id"]
        if image is None:
            await self._producer.send("images", [(key, orjson.dumps(fields))])
        else:
            await self._producer.send("images", [(key, image)], [(name, fields[name].encode()) for name in fields])
        return Receipt(image_id=image_id(image) if image else None, sighting_id=fields["sighting_id"])


async def _values(consumer: AIOKafkaConsumer) -> AsyncGenerator[bytes, None]:
    """Every record's value, starting over in a topic that is deleted and made again."""
    origins: dict[TopicPartition, Origin] = {}
    checked_at = -float("inf")
    while True:
        batches = await consumer.getmany(timeout_ms=1000)
        has_begun = any(each not in origins or origins[each].timestamp is None for each in batches)
        if has_begun or time.monotonic() > checked_at + ORIGIN_INTERVAL:
            with contextlib.suppress(KafkaError, TimeoutError):  # the broker or the topic may be away
                for partition, origin in (await origins_of(consumer, consumer.assignment())).items():
                    if not origin.follows(origins.get(partition, origin)):
                        consumer.seek(partition, origin.offset)
                        batches.pop(partition, None)
                    origins[partition] = origin
            checked_at = time.monotonic()
        for records in batches.values():
            for record in records:
                yield record.value
