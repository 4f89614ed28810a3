"""The topics that a deployment needs."""

from dataclasses import dataclass

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from phylostream.client import Broker, UnreachableError
from phylostream.client.broker import MAX_RECORD_BYTES, Topic
from phylostream_services.settings import ClusterSettings

PARTITIONS = 8  # the most workers of one kind that can share the work
REPLICAS = 3
DAY = 86_400_000  # in milliseconds
# What publishers sent stays in Kafka for this long, even after a takedown: a week's retention, and a day's segment.
_KEPT = {"cleanup.policy": "delete", "retention.ms": str(7 * DAY), "segment.ms": str(DAY)}


@dataclass(frozen=True)
class Plan:
    name: str
    partitions: int
    config: dict[str, str]


def plans(broker: Broker, partitions: int | None) -> list[Plan]:
    many = partitions or PARTITIONS
    counts: dict[Topic, int] = {"images": many, "features": 1, "matches": many, "provenance": many, "dead-letters": 1}
    large = {"images": {"max.message.bytes": str(MAX_RECORD_BYTES)}}
    return [Plan(broker.topic(topic), count, _KEPT | large.get(topic, {})) for topic, count in counts.items()]


def group_prefix(settings: ClusterSettings) -> str:
    return (settings.group_prefix or settings.topic_prefix).removesuffix(".")


async def ensure_topics(broker: Broker, settings: ClusterSettings) -> None:
    """Create the missing topics if that is allowed. Raises UnreachableError while any is missing."""
    admin = AIOKafkaAdminClient(**broker.options(), request_timeout_ms=10_000)
    try:
        await admin.start()
        existing = await admin.list_topics()
        missing = [plan for plan in plans(broker, settings.partitions) if plan.name not in existing]
        if missing and not settings.create_topics:
            raise UnreachableError(f"topic {missing[0].name} does not exist; `phylostream topics` lists what is needed")
        if missing:
            replicas = settings.replicas or min(REPLICAS, len((await admin.describe_cluster())["brokers"]))
            new = [NewTopic(plan.name, plan.partitions, replicas, topic_configs=plan.config) for plan in missing]
            for name, code, *message in (await admin.create_topics(new)).topic_errors:
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise UnreachableError(f"cannot create topic {name}: {for_code(code).__name__} {message}")
    except KafkaError as error:
        raise UnreachableError(f"cannot reach or sign in to Kafka at {broker.address}: {error}") from error
    finally:
        await admin.close()
