"""Commit each offset with the origin of the partition that it was counted in, and trust it only there."""

import time
from collections import deque
from collections.abc import Mapping

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.structs import OffsetAndMetadata

from phylostream.client.topic_origins import Origin, origins_of


class TopicReplacedError(Exception):
    """Faust remembers offsets in several places, so only a new consumer can start over."""


class Offsets:
    """One consumer's. The coroutines run on its thread."""

    def __init__(self) -> None:
        self._origins: dict[TopicPartition, Origin] = {}
        self._rewound: deque[str] = deque()
        self._failures: deque[str] = deque()
        self._failing_since: float | None = None
        self._failed_at = 0.0

    async def take_up(self, consumer: AIOKafkaConsumer) -> None:
        """Rewind each newly assigned partition whose committed offset belongs to an earlier topic of its name."""
        if not (fresh := consumer.assignment() - self._origins.keys()):
            return
        committed = await consumer._coordinator.fetch_committed_offsets(list(fresh))
        origins, ends = await origins_of(consumer, fresh), await consumer.end_offsets(list(fresh))
        for partition, (offset, metadata) in committed.items():
            origin, earlier = origins[partition], Origin.decode(metadata or "")
            if offset > ends[partition] or (earlier and not origin.follows(earlier)):
                await consumer.commit({partition: OffsetAndMetadata(origin.offset, origin.encode())})
                consumer.seek(partition, origin.offset)
                self._rewound.append(f"{partition.topic}:{partition.partition}")
        self._origins |= origins

    def saw(self, partition: TopicPartition, offset: int, timestamp: int) -> None:
        if self._origins.get(partition) == Origin(offset, None):
            self._origins[partition] = Origin(offset, timestamp)

    async def check(self, consumer: AIOKafkaConsumer) -> None:
        known = {partition: self._origins[partition] for partition in consumer.assignment() & self._origins.keys()}
        for partition, origin in (await origins_of(consumer, known)).items():
            if not origin.follows(known[partition]):
                raise TopicReplacedError(f"topic {partition.topic} was deleted and made again")
            if self._origins[partition] == known[partition]:  # or else its first record has just come
                self._origins[partition] = origin

    async def commit(self, consumer: AIOKafkaConsumer, offsets: Mapping[TopicPartition, int]) -> bool:
        known = offsets.keys() & self._origins.keys()
        try:
            await consumer.commit(
                {each: OffsetAndMetadata(offsets[each], self._origins[each].encode()) for each in known}
            )
        except KafkaError as error:
            self._failures.append(repr(error))
            self._failing_since = self._failing_since or time.monotonic()
            self._failed_at = time.monotonic()
            return False
        self._failing_since = None
        return True

    def take_rewound(self) -> list[str]:
        return [self._rewound.popleft() for _ in range(len(self._rewound))]

    def take_failures(self) -> list[str]:
        return [self._failures.popleft() for _ in range(len(self._failures))]

    def failing_seconds(self) -> float:
        """From the first to the last of the latest commits, if all of those failed."""
        return 0 if self._failing_since is None else self._failed_at - self._failing_since
