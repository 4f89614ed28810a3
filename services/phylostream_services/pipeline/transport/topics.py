"""The topics that a deployment needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import structlog
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import (
    InvalidConfigurationError,
    KafkaError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    for_code,
)

from phylostream.client import Broker, UnreachableError
from phylostream.client.broker import MAX_RECORD_BYTES, Topic
from phylostream_services.settings import ClusterSettings

PARTITIONS = 8  # the most workers of one kind that can share the work
REPLICAS = 3
DAY = 86_400_000  # in milliseconds
# What publishers sent stays in Kafka for this long, even after a takedown: a week's retention, and a day's segment.
_KEPT = {"cleanup.policy": "delete", "retention.ms": str(7 * DAY), "segment.ms": str(DAY)}
RECORD_LIMITS = (20 * 2**20, 10 * 2**20, 8 * 2**20, 2 * 2**20)  # that managed clusters allow, tried in turn
_REFUSALS = (PolicyViolationError.errno, InvalidConfigurationError.errno)

log = structlog.get_logger()


@dataclass(frozen=True)
class Plan:
    name: str
    partitions: int
    config: dict[str, str]


def plans(broker: Broker, partitions: int | None) -> list[Plan]:
    many = partitions or PARTITIONS
    counts: dict[Topic, int] = {"images": many, "removals": 1, "features": 1, "matches": many}
    counts |= {"provenance": many, "dead-letters": 1}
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
            for plan in missing:
                await _create(admin, plan, replicas)
    except KafkaError as error:
        raise UnreachableError(f"cannot reach or sign in to Kafka at {broker.address}: {error}") from error
    finally:
        await admin.close()


async def _create(admin: AIOKafkaAdminClient, plan: Plan, replicas: int) -> None:
    """With as much of the plan's settings as the cluster allows."""
    for config in _concessions(plan.config):
        answer = await admin.create_topics([NewTopic(plan.name, plan.partitions, replicas, topic_configs=config)])
        [(_, code, *message)] = answer.topic_errors
        if code not in _REFUSALS:
            break
    if code not in (0, TopicAlreadyExistsError.errno):
        raise UnreachableError(f"cannot create topic {plan.name}: {for_code(code).__name__} {message}")
    if not code and config != plan.config:
        settled = {
            name: config.get(name, "the cluster's") for name in plan.config if config.get(name) != plan.config[name]
        }
        log.warning(
            "the cluster refused a topic's settings, so it has these instead", topic=plan.name, settings=settled
        )


def _concessions(wanted: dict[str, str]) -> Iterator[dict[str, str]]:
    """The largest records first. Files beyond the limit that is settled on must be published as URLs."""
    size = "max.message.bytes"
    limits = [{size: str(limit)} for limit in (wanted[size], *RECORD_LIMITS)] if size in wanted else []
    for limit in [*limits, {}]:
        for refused in ([], ["segment.ms"], list(_KEPT)):
            yield {name: value for name, value in _KEPT.items() if name not in refused} | limit
