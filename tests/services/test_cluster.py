"""Clusters and stores as others run them: topics that vanish, policies, tokens, poolers and partial S3."""

import asyncio
import base64
import contextlib
import json
import signal
import time
import uuid

import httpx
import pytest
from aiokafka import TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError
from hypothesis import given, settings
from hypothesis import strategies as st

from phylostream.client import Broker, KafkaClient
from phylostream.client.topic_origins import Origin
from phylostream.errors import RejectedError
from phylostream.imaging.decoding import image_id
from phylostream.store.database import Database
from phylostream.store.objects import Objects
from phylostream_services.pipeline.transport.offsets import Offsets
from tests.faults import read_topic, recreate_topics
from tests.pictures import copies
from tests.servers.kafka import MANAGED_PREFIX
from tests.servers.pgbouncer import PgBouncer
from tests.servers.processes import wait_for
from tests.servers.service import run
from tests.website import Website


def publish(broker, seeds):
    async def send():
        async with KafkaClient(broker) as client:
            return [(await client.publish(copies(seed, 1)[0])).image_id for seed in seeds]

    return asyncio.run(send())


@pytest.mark.parametrize("is_running", [True, False])
def test_nothing_is_skipped_in_topics_that_were_deleted_and_made_again(cluster, start_service, is_running):
    broker, service = Broker(cluster["broker"], cluster["topic_prefix"]), start_service(**cluster)
    for image in publish(broker, range(6)):
        service.image(image)
    service.stop(signal.SIGTERM) if not is_running else service.process.send_signal(signal.SIGSTOP)
    recreate_topics(broker, ["images", "features", "matches"], partitions=1)
    later = publish(broker, range(10, 18))
    service.start() if not is_running else service.process.send_signal(signal.SIGCONT)
    service.wait_ready()
    assert [service.image(image)["status"] for image in later] == ["placed"] * 8


def test_a_subscriber_misses_nothing_in_a_topic_that_was_made_again(cluster, start_service):
    broker, service = Broker(cluster["broker"], cluster["topic_prefix"]), start_service(**cluster)

    async def follow():
        async with KafkaClient(broker) as client, contextlib.aclosing(client.events(from_start=True)) as events:
            for seed in range(3):
                service.publish(copies(seed, 1)[0])
                await anext(events)
            await asyncio.to_thread(recreate_topics, broker, ["provenance"], 1)
            later = {service.publish(copies(seed, 1)[0]) for seed in range(10, 15)}
            while later:
                later.discard((await anext(events)).data.image_id)

    asyncio.run(asyncio.wait_for(follow(), 120))
    assert dict(read_topic(broker, "provenance")[0].headers)["content-type"].startswith(b"application/cloudevents+json")


@settings(derandomize=True)
@given(st.builds(Origin, st.integers(0), st.none() | st.integers(1)))
def test_an_origin_survives_its_trip_through_a_commit(origin):
    assert Origin.decode(origin.encode()) == origin and origin.follows(origin)
    assert Origin.decode("another program's") is None


def test_commits_that_fail_are_counted_until_one_works():
    class Consumer:
        error = GroupAuthorizationFailedError()

        async def commit(self, offsets):
            if self.error:
                raise self.error

    offsets, consumer = Offsets(), Consumer()
    assert [asyncio.run(offsets.commit(consumer, {TopicPartition("a", 0): 1})) for _ in range(2)] == [False, False]
    assert len(offsets.take_failures()) == 2 and offsets.failing_seconds() > 0
    consumer.error = None
    assert asyncio.run(offsets.commit(consumer, {})) and not offsets.failing_seconds()


def test_a_managed_cluster_gets_what_it_allows_and_oauth_tokens(kafka, start_service, tmp_path):
    claims = {"sub": "desk", "iat": int(time.time()) - 60, "exp": int(time.time()) + 3600}
    parts = [base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in ({"alg": "none"}, claims)]
    token, prefix = b".".join([*parts, b""]).decode(), f"{MANAGED_PREFIX}{uuid.uuid4().hex}"
    (tmp_path / "token").write_text(token + "\n")
    cluster = {"broker": kafka.secure_address, "topic_prefix": prefix, "kafka_ca_file": kafka.ca_file}
    with Website() as issuer:
        issuer.pages["/token"] = json.dumps({"access_token": token, "expires_in": 3600}).encode()
        login = {"kafka_token_url": f"{issuer.url}/token", "kafka_username": "desk", "kafka_password": "hunter2"}
        service = start_service(**cluster, **login, kafka_mechanism="oauthbearer")
        (photo := tmp_path / "photo.jpg").write_bytes(copies(1, 1)[0] + bytes(3 * 2**20))
        assert run("publish", photo, **cluster, kafka_token_file=tmp_path / "token").returncode == 0
        assert service.image(image_id(photo.read_bytes()))["status"] == "placed"
    assert issuer.requests[0].body == b"grant_type=client_credentials"
    assert f'"max.message.bytes": "{8 * 2**20}"' in service.log.read_text()

    async def publish_too_much():
        async with KafkaClient(Broker(kafka.address, prefix)) as client:
            await client.publish(bytes(9 * 2**20))

    with pytest.raises(RejectedError, match="publish a URL"):
        asyncio.run(publish_too_much())


def test_images_are_placed_behind_pgbouncer_in_transaction_mode(launch, postgresql, start_service):
    pooler = launch(PgBouncer, postgresql.new_database())
    service = start_service(database=pooler.url)
    ids = [service.publish(data) for seed in range(8) for data in copies(seed, 2)]
    assert {service.image(image)["status"] for image in ids} == {"placed"}
    assert "failed" not in service.log.read_text()


def test_the_options_in_a_database_url_win_over_ours(postgresql):
    database = Database(postgresql.new_database() + "?connect_timeout=42")
    with database.connect() as connection:
        options = connection.connection.dbapi_connection.info.get_parameters()
    database.engine.dispose()
    assert (options["connect_timeout"], options["keepalives_idle"]) == ("42", "5")


def test_a_file_is_deleted_without_the_bulk_request_that_some_stores_lack(monkeypatch):
    with Website() as site:
        site.pages[f"/bucket/ab/{'ab' * 32}"] = (204, {}, b"")
        for name, value in {"ENDPOINT_URL": site.url, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        Objects("s3://bucket").delete("ab" * 32)
    assert [request.command for request in site.requests] == ["DELETE"]


def test_a_worker_with_overdue_work_is_not_ready(cluster, start_service):
    monitor = start_service("monitor")
    start_service("worker", "feature", **cluster)
    detector = start_service("worker", "detector", overdue_seconds=1, **cluster | {"topic_prefix": uuid.uuid4().hex})
    monitor.publish(copies(1, 1)[0])
    wait_for(lambda: detector.http.get("/readyz").json()["overdue"] == ["detector"])
    assert detector.http.get("/readyz").status_code == httpx.codes.SERVICE_UNAVAILABLE
    assert monitor.http.get("/v1/status").json()["oldest_seconds"]["detector"] > 1
    assert detector.metric("phylostream_oldest_work_seconds", stage="detector") > 1
