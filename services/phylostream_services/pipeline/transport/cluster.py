"""Run the agents on Kafka, each in a consumer group of its own."""

import asyncio
import contextlib
import ssl
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby
from typing import cast

import faust
import faust.auth
import structlog
from aiokafka.errors import KafkaError

from phylostream.client import Broker
from phylostream.client.broker import Topic
from phylostream.client.kafka import Producer
from phylostream.stages.records import Note
from phylostream_services.pipeline.agents import add_agent
from phylostream_services.pipeline.delivery import Delivery
from phylostream_services.pipeline.transport.consumer import Consumer, Transport, tolerate_bad_header_names
from phylostream_services.pipeline.transport.faust_app import App
from phylostream_services.pipeline.transport.offsets import TopicReplacedError
from phylostream_services.pipeline.transport.topics import ensure_topics, group_prefix
from phylostream_services.runtime import metrics
from phylostream_services.runtime.health import Health
from phylostream_services.settings import ClusterSettings

SESSION_TIMEOUT = 7  # seconds until a dead worker's partitions move; brokers refuse under 6 by default
COMMIT_INTERVAL = 1  # seconds of records that are read again after a kill
LAG_INTERVAL = 2  # seconds
JAM_SECONDS = 30  # with records waiting and none coming, after which the consumer is replaced
STOP_TIMEOUT = 5  # seconds to commit and leave the group

log = structlog.get_logger()


class Cluster:
    def __init__(
        self, broker: Broker, settings: ClusterSettings, health: Health, on_loss: Callable[[], Awaitable[None]]
    ) -> None:
        """`on_loss` is called when a topic turns out to have been deleted and made again."""
        self._on_loss = on_loss
        self.producer = Producer(broker)
        self._broker, self._settings, self._health = broker, settings, health
        tolerate_bad_header_names()

    async def send(self, notes: Sequence[Note]) -> None:
        for topic, run in groupby(notes, lambda note: note.topic):
            await self.producer.send(topic, [(note.key, note.encode()) for note in run])

    async def consume(self, deliveries: dict[Topic, Delivery], started: asyncio.Event) -> None:
        started.set()  # records wait in their topics
        async with asyncio.TaskGroup() as tasks:
            for topic, delivery in deliveries.items():
                tasks.create_task(self._supervise(topic, delivery))

    async def _supervise(self, topic: Topic, delivery: Delivery) -> None:
        """Faust can crash or jam while the process lives on. Then a new app takes over from the old."""
        job, was_replaced = f"{delivery.name} consumer", False
        while True:
            await self._health.persist(job, self._check_broker)  # without one, Faust does not start
            if was_replaced:  # the broker may have dropped the old offsets too, and then nothing needs rewinding
                await self._health.persist(job, self._on_loss)
                was_replaced = False
            app = self._new_app(topic, delivery)
            try:
                await app.start()
                await self._watch(app, delivery, job)
            except TopicReplacedError as error:
                log.warning("restarting the consumer", stage=delivery.name, cause=str(error))
                was_replaced = True
            except Exception as error:
                log.warning("restarting the consumer", stage=delivery.name, cause=repr(error))
            finally:
                await asyncio.wait([asyncio.create_task(_stop(app))], timeout=STOP_TIMEOUT)
                cast(Consumer, app.consumer).abandon()
            await asyncio.sleep(1)

    async def _watch(self, app: faust.App, delivery: Delivery, job: str) -> None:
        """Measure the lag, and raise if the app has crashed or jammed."""
        sound_at = time.monotonic()
        consumer = cast(Consumer, app.consumer)
        metrics.PARTITIONS.labels(delivery.name).set_function(consumer.partition_count)
        while not (app.crashed or app.should_stop):
            try:
                await asyncio.wait_for(consumer.check_topics(), 2 * LAG_INTERVAL)
                delivery.report_lag(await asyncio.wait_for(consumer.lag(), 2 * LAG_INTERVAL))
                is_sound = not app.rebalancing and delivery.seconds_without_progress() < LAG_INTERVAL
            except (KafkaError, TimeoutError):
                asked_at = time.monotonic()
                await self._health.persist(job, self._check_broker)
                is_sound = time.monotonic() > asked_at + LAG_INTERVAL  # the broker was away, so it was not our fault
            await self._mind_offsets(consumer, delivery.name)
            if is_sound or delivery.busy.locked():
                sound_at = time.monotonic()
            elif time.monotonic() > sound_at + JAM_SECONDS:
                raise TimeoutError("no records are coming")
            await asyncio.sleep(LAG_INTERVAL)
        raise app.crash_reason or RuntimeError("Faust stopped")

    async def _mind_offsets(self, consumer: Consumer, stage: str) -> None:
        offsets = consumer.offsets
        if rewound := offsets.take_rewound():
            log.warning("a topic was deleted and made again, and is read from its start", partitions=rewound)
            await self._health.persist(f"{stage} notes", self._on_loss)
        if failures := offsets.take_failures():
            metrics.FAILED_COMMITS.labels(stage).inc(len(failures))
            log.warning("offsets could not be committed; records may be read twice", stage=stage, cause=failures[-1])
        if offsets.failing_seconds() > JAM_SECONDS:
            self._health.outages[f"{stage} commits"] = "offsets cannot be committed"
        else:
            self._health.outages.pop(f"{stage} commits", None)

    async def _check_broker(self) -> None:
        await ensure_topics(self._broker, self._settings)

    def _new_app(self, topic: Topic, delivery: Delivery) -> faust.App:
        options = self._broker.options()
        app = App(
            f"{group_prefix(self._settings)}.{delivery.name}",
            broker=[f"kafka://{server}" for server in options["bootstrap_servers"]],
            broker_credentials=self._credentials(options["ssl_context"]),
            broker_session_timeout=SESSION_TIMEOUT,
            broker_heartbeat_interval=1,
            broker_rebalance_timeout=10,
            broker_request_timeout=15,
            broker_commit_interval=COMMIT_INTERVAL,
            broker_max_poll_records=16,
            consumer_auto_offset_reset="earliest",
            # A broker that has just started knows of no partitions, and until this passes nobody is assigned any.
            consumer_metadata_max_age_ms=3000,
            stream_recovery_delay=0,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
        )
        names: list[Topic] = [topic, "removals"] if topic == "images" else [topic]
        app.transport = Transport(app.conf.broker_consumer, app)
        add_agent(app, app.topic(*map(self._broker.topic, names)), delivery)
        app.finalize()
        return app

    def _credentials(self, context: ssl.SSLContext | None) -> faust.types.auth.CredentialsT | None:
        broker = self._broker
        if broker.token_provider:
            return faust.auth.OAuthCredentials(oauth_cb=broker.token_provider, ssl_context=context)
        if broker.username:
            return faust.SASLCredentials(
                username=broker.username, password=broker.password, mechanism=broker.mechanism, ssl_context=context
            )
        return faust.SSLCredentials(context) if context else None


async def _stop(app: faust.App) -> None:
    with contextlib.suppress(Exception):  # one that never started fails to stop in many ways
        await app.stop()
