"""Faust's Kafka consumer, changed where it would run out of memory, crash or jam. Both libraries are pinned."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any, cast

import aiokafka.consumer.fetcher
from aiokafka.record.default_records import DefaultRecordBatch, _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy
from aiokafka.structs import TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from phylostream_services.pipeline.transport.offsets import Offsets


class Consumer(driver.Consumer):
    """Hands over a record only when the last is acknowledged.

    Faust's own buffer counts records rather than bytes, so a large one could fill the memory with images, and a small
    one makes it sleep for a second whenever it fills.
    """

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._acknowledged = asyncio.Event()
        self.offsets = Offsets()

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        async for partition, message in super().getmany(timeout):
            self.offsets.saw(TopicPartition(*partition), message.offset, round(message.timestamp * 1000))
            yield partition, message
            while not message.acked and self._is_delivering(message):
                self._acknowledged.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0.1):
                        await self._acknowledged.wait()

    def ack(self, message: Message) -> bool:
        self._acknowledged.set()
        return message.tracked and super().ack(message)  # Faust may acknowledge one that it skipped in a rebalance

    async def check_topics(self) -> None:
        """Raises TopicReplacedError if this consumer's offsets were counted in a topic that is gone."""
        thread = cast(_Thread, self._thread)
        await thread.call_thread(self.offsets.check, thread._ensure_consumer())

    async def lag(self) -> int:
        """The records of this process's partitions that it has yet to read."""
        partitions = self.assignment()
        ends = await self.highwaters(*partitions) if partitions else {}
        return sum([max(0, end - (await self.position(partition) or 0)) for partition, end in ends.items()])

    def partition_count(self) -> int:
        """How many it is reading now, which during a rebalance is none."""
        return 0 if self.app.rebalancing or self.should_stop else len(self.assignment())

    def abandon(self) -> None:
        """Make sure that a consumer that failed to stop sends no more heartbeats, which would keep its partitions."""
        loop = self._thread.thread_loop
        with contextlib.suppress(RuntimeError):  # it did stop, and closed its loop
            loop.call_soon_threadsafe(lambda: [task.cancel() for task in asyncio.all_tasks(loop)])

    def _is_delivering(self, message: Message) -> bool:
        is_current = message.generation_id == self.app.consumer_generation_id
        return is_current and self.flow_active and self._read_offset[message.tp] == message.offset

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)


class _Thread(driver.AIOKafkaConsumerThread):
    async def on_start(self) -> None:
        await super().on_start()
        # If one partition's records lie unread for 0.1 s, aiokafka asks the broker for the others alone. When they are
        # idle that takes 1.5 s, during which the busy one cannot be fetched.
        self._ensure_consumer()._fetcher._prefetch_backoff = 30

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        """Faust would end the worker if a commit failed. That only means that some records may be read twice."""
        assigned = {TopicPartition(*partition): offsets[partition] for partition in self.assignment() & offsets.keys()}
        return await cast(Consumer, self.consumer).offsets.commit(self._ensure_consumer(), assigned)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        await self.call_thread(cast(Consumer, self.consumer).offsets.take_up, self._ensure_consumer())
        return await super().seek_to_committed()

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's warnings of slowness are replaced by the lag metric and the liveness check."""


class Transport(driver.Transport):
    Consumer = Consumer


def tolerate_bad_header_names() -> None:
    """aiokafka can never get past a record with a header whose name is not UTF-8, and any publisher can send one."""
    aiokafka.consumer.fetcher.MemoryRecords = _TolerantRecords


class _TolerantRecords(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> Any:
        data, batch = self._next_slice, super().next_batch()
        try:
            if isinstance(batch, DefaultRecordBatch):
                list(DefaultRecordBatch(data))
        except UnicodeDecodeError:
            return _TolerantBatch(data)
        return batch


class _TolerantBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer = _TolerantBytes(self._buffer)


class _TolerantBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _TolerantBytes(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return super().decode(encoding, "replace")
