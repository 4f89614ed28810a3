"""Tell a topic that was deleted and made again from the one that an offset was counted in.

Offsets start over in the new topic, so an old one would skip its first records. Not every broker gives topics ids,
but a partition's oldest record serves as well: retention only ever moves it forward.
"""

from collections.abc import Collection
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition


class Origin(NamedTuple):
    """Where a partition begins."""

    offset: int
    timestamp: int | None  # None while it is empty

    def follows(self, earlier: "Origin") -> bool:
        if self.offset != earlier.offset:
            return self.offset > earlier.offset
        return earlier.timestamp in (None, self.timestamp)

    def encode(self) -> str:
        """For the metadata of a committed offset."""
        return f"origin:{self.offset}:{self.timestamp or ''}"

    @classmethod
    def decode(cls, metadata: str) -> "Origin | None":
        """None for an offset that another program committed."""
        match metadata.split(":"):
            case ["origin", offset, timestamp]:
                return cls(int(offset), int(timestamp) if timestamp else None)
        return None


async def origins_of(
    consumer: AIOKafkaConsumer, partitions: Collection[TopicPartition]
) -> dict[TopicPartition, Origin]:
    if not partitions:
        return {}
    starts = await consumer.beginning_offsets(list(partitions))
    oldest = await consumer.offsets_for_times(dict.fromkeys(partitions, 0))
    return {
        partition: Origin(record.offset, record.timestamp) if (record := oldest[partition]) else Origin(start, None)
        for partition, start in starts.items()
    }
