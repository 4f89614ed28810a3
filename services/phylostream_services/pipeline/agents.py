"""The three Faust agents. Each is the same thin loop, round its own stage."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import faust

from phylostream.client.broker import Topic
from phylostream.detection.detector import Assignment
from phylostream.messages import Position
from phylostream.stages.detector.detector_stage import DetectorStage
from phylostream.stages.feature.feature_stage import FeatureStage
from phylostream.stages.phylogeny.phylogeny_stage import PhylogenyStage
from phylostream.stages.records import Record
from phylostream.stages.stage import Stage
from phylostream_services.pipeline.delivery import Delivery
from phylostream_services.runtime import metrics
from phylostream_services.runtime.resources import Resources
from phylostream_services.settings import Role


@dataclass(frozen=True)
class Agent:
    reads: Topic
    stage: Callable[[Resources], Stage]


def _count_probes(decision: Assignment) -> None:
    metrics.PROBES.labels("copy" if decision.group_id else "new").observe(decision.probes)


AGENTS = {
    Role.FEATURE: Agent("images", lambda shared: FeatureStage(shared.store)),
    Role.DETECTOR: Agent("features", lambda shared: DetectorStage(shared.store, shared.index, _count_probes)),
    Role.PHYLOGENY: Agent("matches", lambda shared: PhylogenyStage(shared.store, shared.new_lineages())),
}


def add_agent(app: faust.App, channel: Any, delivery: Delivery) -> None:
    """`channel` is a Kafka topic, or one of Faust's in-memory channels."""

    @app.agent(channel, name=delivery.name, concurrency=1)
    async def agent(stream: Any) -> None:
        # Left to itself, Faust acknowledges a record when the loop moves on, even if that is because it was cancelled.
        async for event in stream.noack().events():
            await delivery.deliver(_record(event.message), partial(stream.ack, event))


def _record(message: Any) -> Record:
    if message.offset < 0:
        return Record(message.value)
    position = Position(topic=message.topic, partition=message.partition, offset=message.offset)
    return Record(message.value or b"", tuple(message.headers or ()), position, message.timestamp or 0)
