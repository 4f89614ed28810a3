"""Break a whole deployment while images flow through it, and then check that nothing was lost or doubled."""

import asyncio
import contextlib
import itertools
import json
import random
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psycopg
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from phylostream.client import Broker, Client, HttpClient, KafkaClient, UnreachableError
from phylostream.client.broker import Topic
from phylostream.client.kafka import Producer
from phylostream.errors import RejectedError
from phylostream.imaging.decoding import image_id
from phylostream.messages import Sighting
from phylostream_services.pipeline.transport.topics import plans
from tests.pictures import copies, halves_then_whole
from tests.replay import Json, rebuild, trees_of
from tests.servers.kafka import Kafka
from tests.servers.postgresql import Postgresql
from tests.servers.processes import is_listening, wait_for
from tests.servers.releases import RELEASED, refitted, released
from tests.servers.s3 import S3
from tests.servers.service import Service

PARTITIONS = 4


def read_topic(broker: Broker, topic: Topic) -> list[Any]:
    """Every record that a topic holds now."""

    async def read() -> list[Any]:
        consumer = AIOKafkaConsumer(broker.topic(topic), **broker.options(), auto_offset_reset="earliest")
        async with consumer:
            ends: dict[TopicPartition, int] = await consumer.end_offsets(list(consumer.assignment()))
            records = []
            while any([await consumer.position(partition) < end for partition, end in ends.items()]):
                records += list(itertools.chain(*(await consumer.getmany(timeout_ms=200)).values()))
            return records

    return asyncio.run(read())


def recreate_topics(broker: Broker, topics: list[Topic], partitions: int) -> None:
    """Delete them and make them again, as an operator who wants them empty would."""

    async def recreate() -> None:
        admin = AIOKafkaAdminClient(**broker.options())
        await admin.start()
        wanted = [plan for plan in plans(broker, partitions) if plan.name in map(broker.topic, topics)]
        await admin.delete_topics([plan.name for plan in wanted], timeout_ms=60_000)
        while wanted:  # a worker may be the first to make one again
            await admin.create_topics([NewTopic(plan.name, plan.partitions, 1, None, plan.config) for plan in wanted])
            made = [topic for topic in await admin.describe_topics() if topic["partitions"]]
            wanted = [plan for plan in wanted if plan.name not in {topic["topic"] for topic in made}]
            await asyncio.sleep(0.2)
        await admin.close()

    asyncio.run(recreate())


class Load(threading.Thread):
    """Publishes copies at the same moment, groups that must merge, and repeats, through each client in turn."""

    def __init__(self, clients: Callable[[], list[Client]], rate: float, seed: int) -> None:
        super().__init__(daemon=True)
        self.accepted: dict[str, str] = {}  # sighting -> image
        self.files: dict[str, bytes] = {}  # by image
        self.families: list[list[str]] = []  # of images that are plainly copies of each other
        self.stopping = threading.Event()
        self.sending = threading.Lock()  # hold it to pause the publisher
        self._clients, self._rate, self._seed = clients, rate, seed

    def run(self) -> None:
        asyncio.run(self._publish())

    def finish(self) -> None:
        self.stopping.set()
        self.join()

    async def _publish(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            clients = itertools.cycle([await stack.enter_async_context(client) for client in self._clients()])
            for seed in itertools.count(self._seed * 10**6):
                if self.stopping.is_set():
                    return
                files = copies(seed, 4) if seed % 2 else halves_then_whole(seed)
                batches = [[*files, files[0]]] if seed % 2 else [files[:2], files[2:]]
                for batch in batches:
                    with self.sending:
                        await asyncio.gather(*(self._send(next(clients), data) for data in batch))
                    await asyncio.sleep(len(batch) / self._rate)
                if seed % 2:
                    self.families.append([image_id(data) for data in files])

    async def _send(self, client: Client, data: bytes) -> None:
        sighting = Sighting(sighting_id=uuid.uuid4().hex)
        while True:
            with contextlib.suppress(UnreachableError):
                with contextlib.suppress(RejectedError):  # it has been taken down
                    await client.publish(data, sighting)
                    self.files[image_id(data)] = data
                    self.accepted[sighting.sighting_id or ""] = image_id(data)
                return
            await asyncio.sleep(0.5)

    def check(self, groups: list[Json], events: list[Json], taken_down: set[str], detached: set[str]) -> None:
        images = [image for group in groups for image in group["images"]]
        expected = {sighting: image for sighting, image in self.accepted.items() if image not in taken_down}
        assert sorted(image["id"] for image in images) == sorted(set(expected.values())), "an image is lost or doubled"
        held = [(sighting["sighting_id"], image["id"]) for image in images for sighting in image["sightings"]]
        assert sorted(held) == sorted(expected.items()), "a sighting is lost or doubled"
        assert rebuild(events) == trees_of(groups), "the events do not rebuild the stored trees"
        sighted = [event["data"]["sighting"] for event in {event["id"]: event for event in events}.values()]
        told = [sighting["sighting_id"] for sighting in sighted if sighting and sighting["sighting_id"] in expected]
        assert sorted(told) == sorted(expected), "a sighting has no event, or two"
        homes = {image["id"]: group["id"] for group in groups for image in group["images"]}
        for family in self.families:
            if (taken_down | detached).isdisjoint(family):
                assert len({homes[image] for image in family}) == 1, "copies that came together missed each other"


class Deployment:
    """Two workers of each kind and a monitor, sharing only Kafka, PostgreSQL and S3."""

    def __init__(self, folder: Path, kafka: Kafka, postgresql: Postgresql, s3: S3, rate: float, seed: int = 0) -> None:
        self.broker = Broker(kafka.address, f"faults-{uuid.uuid4().hex[:8]}")
        self._settings = s3.environment | {"broker": kafka.address, "topic_prefix": self.broker.topic_prefix}
        self._settings |= {
            "database": postgresql.new_database(),
            "objects": s3.new_location(),
            "partitions": str(PARTITIONS),
        }
        self._folder, self._rng = folder, random.Random(seed)
        self._taken_down: set[str] = set()
        self._detached: set[str] = set()
        self._decided: list[int] = []
        self._damaged: set[str] = set()
        self._hidden: dict[str, bytes] = {}  # by path in the bucket
        self._s3, self._upgrades = s3, 0
        self._settings |= released(max(RELEASED), folder / "released")
        self.monitor = Service(folder, "monitor", **self._settings)
        self.workers = {role: [self._worker(role), self._worker(role)] for role in ("feature", "detector", "phylogeny")}
        self.load = Load(lambda: [KafkaClient(self.broker, ordered=False), HttpClient(self.monitor.url)], rate, seed)
        self.faults: dict[str, Callable[[], object]] = {
            **{f"kill a {role} worker": partial(self._kill, role) for role in self.workers},
            "kill the monitor": lambda: _restart(self.monitor),
            "restart the broker": kafka.restart,
            "restart the database": postgresql.restart,
            "restart the object store": s3.restart,
            "add or remove a worker": self._rescale,
            "redeliver": self._redeliver,
            "take an image down": self._take_down,
            "detach an image": self._detach,
            "decide something, or undo a decision": self._decide,
            "damage a file": self._damage,
            "hide a file": self._hide,
            "delete a topic and make it again": self._recreate_topic,
            "upgrade to other models": self._upgrade,
        }

    @property
    def services(self) -> list[Service]:
        return [self.monitor, *itertools.chain(*self.workers.values())]

    @contextlib.contextmanager
    def under_load(self) -> Iterator[None]:
        """It starts on the last release, and is upgraded as soon as that has taken some images."""
        try:
            self._start()
            self.load.start()
            wait_for(lambda: len(self.load.families) > 1, "the first images")
            self._upgrade()
            yield
        finally:
            self.load.stopping.set()
            for service in self.services:
                service.stop()

    def check(self) -> list[Json]:
        """Stop publishing, let everything finish, and audit it. Returns the events."""
        self.load.finish()
        assert all(service.running for service in self.services), "a process ended by itself"
        self.monitor.wait_ready()
        for image in set(self.load.accepted.values()):
            self.monitor.image(image)
        self._mend_files()
        wait_for(lambda: not sum(w.metric("phylostream_lag_records") for w in self.workers["feature"] if _is_up(w)))
        time.sleep(3)  # lag is measured every two seconds
        self.monitor.wait_upgraded()
        wait_for(lambda: not self.monitor.http.get("/v1/status").json()["events_to_relay"], "the relay")
        events = [json.loads(record.value) for record in read_topic(self.broker, "provenance")]
        letters = [json.loads(record.value) for record in read_topic(self.broker, "dead-letters")]
        assert all(letter["image_id"] in self._damaged for letter in letters), "a sound image became a dead letter"
        for image in self._damaged - self._taken_down:
            assert self.monitor.http.get(f"/v1/images/{image}/file").content == self.load.files[image]
        logged = self.monitor.http.get("/v1/decisions", params={"limit": 1000}).json()["decisions"]
        assert set(self._decided) <= {each["id"] for each in logged}, "a decision is lost"
        self.load.check(self.monitor.groups(), events, self._taken_down, self._detached)
        return events

    def time_takeover(self, role: str) -> float:
        """Kill a worker that has partitions, and return the seconds until the other is reading them all."""
        total = {"feature": PARTITIONS + 1, "detector": 1}.get(role, PARTITIONS)  # the removals' topic has one
        wait_for(lambda: sorted(map(_partitions, self.workers[role])) == [total // 2, total - total // 2])
        survivor, victim = sorted(self.workers[role], key=_partitions)
        started = time.monotonic()
        victim.stop()
        wait_for(lambda: _partitions(survivor) == total)
        seconds = time.monotonic() - started
        victim.start()
        victim.wait_ready()
        return seconds

    def _start(self) -> None:
        for service in self.services:
            service.start()
        for service in self.services:
            service.wait_ready()

    def _upgrade(self) -> None:
        """Stop everything, and start the next release on the same store. The publishers go on meanwhile."""
        assert all(service.running for service in self.services), "a process ended by itself"
        for service in self.services:
            service.stop()
        self._settings |= (
            refitted(self._folder / f"release-{self._upgrades}", self._upgrades)
            if self._upgrades
            else {"PYTHONPATH": ""}
        )
        self._upgrades += 1
        for service in self.services:
            service.set(PYTHONPATH=self._settings["PYTHONPATH"])
        self._start()

    def _placed_file(self) -> tuple[str, str]:
        """A recent image, which later copies will want to be compared with, and its path in the bucket."""
        image = self._rng.choice(list(self.load.accepted.values())[-10:])
        self.monitor.wait_ready()
        self.monitor.image(image)
        self._damaged.add(image)
        return image, f"{self._settings['objects'].rpartition('/')[2]}/{image[:2]}/{image}"

    def _damage(self) -> None:
        image, path = self._placed_file()
        if image not in self._taken_down:
            self._s3.bucket.put(path, self.load.files[image][:2000])
            assert self._correct("GET", f"/v1/images/{image}/file").content != self.load.files[image][:2000]

    def _hide(self) -> None:
        image, path = self._placed_file()
        if image not in self._taken_down:
            self._hidden[path] = self.load.files[image]
            self._s3.bucket.delete(path)

    def _mend_files(self) -> None:
        """Put back the hidden ones, as a restore would, and publish the damaged ones again under their old ids."""
        for path, data in self._hidden.items():
            if image_id(data) not in self._taken_down:
                self._s3.bucket.put(path, data)
        sighting_of = {image: sighting for sighting, image in self.load.accepted.items()}
        for image in self._damaged - self._taken_down:
            self.monitor.publish(self.load.files[image], sighting_id=sighting_of[image])
        self.monitor.settle()
        wait_for(lambda: not self.monitor.http.get("/v1/status").json()["unreadable_images"], "the repairs")

    def _recreate_topic(self) -> None:
        topics: list[Topic] = ["images", "features", "matches"]
        with contextlib.ExitStack() as stack:
            if (topic := self._rng.choice(topics)) == "images":
                # Its unread records go with it, which no consumer can help; so it is read to its end first.
                stack.enter_context(self.load.sending)
                wait_for(self._holds_every_sighting, "the images topic to be read")
            recreate_topics(self.broker, [topic], PARTITIONS)

    def _holds_every_sighting(self) -> bool:
        with psycopg.connect(self._settings["database"]) as connection:
            rows = connection.execute("SELECT sighting_id FROM sightings UNION SELECT sighting_id FROM inbox")
            held = {sighting for (sighting,) in rows}
            held_back = connection.execute("SELECT 1 FROM images WHERE state = 'received'").fetchone()
        accepted = self.load.accepted.items()
        return not held_back and all(sighting in held or image in self._taken_down for sighting, image in accepted)

    def _worker(self, role: str) -> Service:
        return Service(self._folder, "worker", role, **self._settings)

    def _kill(self, role: str) -> None:
        """The one that has done most, which for the detector is not the spare."""
        candidates = [worker for worker in self.workers[role] if _is_up(worker)] or self.workers[role]
        _restart(max(candidates, key=lambda worker: _is_up(worker) and worker.metric("phylostream_records_total")))

    def _rescale(self) -> None:
        role = self._rng.choice(list(self.workers))
        workers = self.workers[role]
        if len(workers) == 1 or (len(workers) == 2 and self._rng.random() < 0.5):
            workers.append(self._worker(role))
            workers[-1].start()
        else:
            workers[0].wait_ready()
            assert workers.pop(0).stop(signal.SIGTERM) == 0, "a worker did not stop cleanly"

    def _redeliver(self) -> None:
        async def send(topic: Topic, records: list[Any]) -> None:
            producer = Producer(self.broker)
            for record in self._rng.sample(records, min(10, len(records))):
                await producer.send(topic, [(record.key.decode(), record.value)], record.headers)
            await producer.close()

        topic: Topic
        for topic in ("images", "features", "matches"):
            asyncio.run(send(topic, read_topic(self.broker, topic)))

    def _take_down(self) -> None:
        image = self._rng.choice(list(self.load.accepted.values())[-20:])
        self._correct("DELETE", f"/v1/images/{image}").raise_for_status()
        self._taken_down.add(image)

    def _detach(self) -> None:
        image = self._rng.choice(self._rng.choice(self.load.families[-5:]))
        self._detached.add(image)
        self._correct("POST", "/v1/detach", json={"image_ids": [image]})  # it may not have company yet

    def _decide(self) -> None:
        """The images may not be placed yet, and then it is refused."""
        families = self._rng.choices(self.load.families[-8:], k=2)
        (one, sibling), other = self._rng.choices(families[0], k=2), families[1][0]
        proposals: list[Json] = [
            {"kind": "verdict", "image_id": one, "verdict": "staged"},
            {"kind": "graphic", "group_id": families[0][0]},
            {"kind": "root", "image_id": one},
            {"kind": "parent", "image_id": one, "parent_id": sibling},
            {"kind": "join", "group_id": families[0][0], "other_group_id": other},
        ]
        if (made := self._correct("POST", "/v1/decisions", json=self._rng.choice(proposals))).is_success:
            self._decided.append(made.json()["id"])
            if made.json()["kind"] == "join":
                self._detached.update(*families)  # undoing it goes by what each copy was matched to
        if self._decided and self._rng.random() < 0.4:
            self._correct("DELETE", f"/v1/decisions/{self._rng.choice(self._decided)}")

    def _correct(self, method: str, path: str, **options: Any) -> httpx.Response:
        self.monitor.wait_ready()
        while (response := self.monitor.http.request(method, path, **options)).status_code == 503:
            time.sleep(0.2)
        assert not response.is_server_error
        return response


def _restart(service: Service) -> None:
    assert service.running, "a process ended by itself"
    service.stop()
    service.start()


def _partitions(worker: Service) -> float:
    return worker.metric("phylostream_partitions")


def _is_up(service: Service) -> bool:
    return is_listening(service.port)
