import asyncio
import json
import subprocess
import uuid
from pathlib import Path

import jsonschema
import pytest

from phylostream.analysis import analyze
from phylostream.client import Broker, KafkaClient, UnreachableError
from phylostream.imaging.decoding import image_id
from tests.faults import read_topic
from tests.photos import family
from tests.pictures import copies
from tests.replay import rebuild, trees_of
from tests.servers.kafka import PASSWORD, USER
from tests.servers.processes import is_listening, wait_for
from tests.servers.s3 import BUCKET
from tests.servers.service import run


@pytest.fixture
def produce(kcat, cluster):
    def send(*arguments, value=None):
        command = [kcat, "-P", "-b", cluster["broker"], "-t", f"{cluster['topic_prefix']}.images", *arguments]
        subprocess.run(command, input=value, check=True, timeout=60)

    return send


def test_kcat_workers_and_subscribe_give_the_same_trees_as_analyze_and_the_embedded_service(
    cluster, produce, start_service, tmp_path
):
    files = [data for pair in zip(family(0, 5), family(1, 5), strict=True) for data in pair]
    paths = [tmp_path / f"{number}.jpg" for number in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    workers = [start_service("worker", role, wait=False, **cluster) for role in ("feature", "detector", "phylogeny")]
    embedded = start_service(data=tmp_path / "embedded")
    for worker in workers:
        worker.wait_ready()

    produce("-k", "in order", *paths)
    printed = run("subscribe", "--count", len(files), **cluster).stdout.splitlines()
    for data in files:
        embedded.publish(data)
    embedded.settle()

    expected = trees_of(analyze(paths).model_dump(mode="json")["groups"])
    assert [len(tree) for tree in expected.values()] == [5, 5]
    assert rebuild(map(json.loads, printed)) == expected
    assert trees_of(embedded.groups()) == expected
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"data", "embedded"}  # and no litter


def test_awkward_records_never_jam_the_feature_agent(cluster, produce, start_service, s3, tmp_path):
    service = start_service(**cluster, **s3.environment, fetch_buckets=BUCKET)
    files = [copies(seed, 1)[0] for seed in range(7)]
    files[0] += bytes(20 * 2**20)
    paths = [tmp_path / str(number) for number in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    s3.bucket.put("incoming/photo.jpg", files[6])

    produce("-X", "message.max.bytes=52428800", paths[0])
    produce(b"-H", b"\xff\xfe=not UTF-8", "-H", "text", b"-H", b"source=caf\xe9", paths[1])
    for codec, path in zip(("gzip", "snappy", "lz4", "zstd"), paths[2:], strict=False):
        produce("-z", codec, path)
    produce("-Z", "-K", ":", value=b"tombstone:\n")
    references = [f"s3://{BUCKET}/incoming/photo.jpg", f"s3://{BUCKET}/missing", "s3://unlisted/a", "file:///photo.jpg"]
    produce(value="\n".join(["junk", *(json.dumps({"image_url": url}) for url in references)]).encode())

    assert [service.image(image_id(data))["status"] for data in files] == ["placed"] * len(files)
    broker = Broker(cluster["broker"], cluster["topic_prefix"])
    wait_for(lambda: len(read_topic(broker, "dead-letters")) == 5)
    letters = [json.loads(record.value) for record in read_topic(broker, "dead-letters")]
    codes = ["bad_url", "empty", "fetch_failed", "forbidden_address", "not_an_image"]
    assert sorted(letter["code"] for letter in letters) == codes
    schema = json.loads((Path(__file__).parents[2] / "schemas/dead-letter.schema.json").read_text())
    for letter in letters:
        jsonschema.validate(letter, schema)
        assert letter["record"]["topic"] == broker.topic("images")

    sighting = service.group_of(image_id(files[1]))["images"][0]["sightings"][0]
    assert sighting["source"] == "caf\ufffd"
    assert run("remove-sighting", sighting["sighting_id"], **cluster).returncode == 0
    wait_for(lambda: service.http.get(f"/v1/images/{image_id(files[1])}").status_code == 404)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "certificate"])
def test_it_fits_a_cluster_with_tls_sasl_and_topics_that_others_create(kafka, start_service, tmp_path, mechanism):
    cluster = {"broker": kafka.secure_address, "topic_prefix": uuid.uuid4().hex, "kafka_ca_file": kafka.ca_file}
    if mechanism == "certificate":
        cluster["broker"] = kafka.mutual_address
        cluster |= {"kafka_certificate_file": kafka.certificate_file, "kafka_key_file": kafka.key_file}
    else:
        cluster |= {"kafka_mechanism": mechanism, "kafka_username": USER, "kafka_password": PASSWORD}
    service = start_service(wait=False, create_topics=False, log_level="debug", **cluster)
    service.wait_until(lambda: is_listening(service.port))
    assert service.http.get("/readyz").json()["waiting"] == ["topics"]
    assert run("topics", "--create", **cluster).returncode == 0
    (photo := tmp_path / "photo.jpg").write_bytes(copies(1, 1)[0])
    assert run("publish", photo, "--source", "wire", **cluster).returncode == 0
    assert json.loads(run("subscribe", "--count", 1, **cluster).stdout)["data"]["sighting"]["source"] == "wire"
    assert PASSWORD not in service.log.read_text()


def test_a_wrong_password_or_an_untrusted_or_missing_certificate_is_an_error(kafka):
    async def publish(broker):
        async with KafkaClient(broker) as client:
            await client.publish(b"x")

    for broker in (
        Broker(kafka.secure_address, ca_file=kafka.ca_file, username=USER, password="wrong"),
        Broker(kafka.secure_address, tls=True, username=USER, password=PASSWORD),
        Broker(kafka.mutual_address, ca_file=kafka.ca_file),
    ):
        with pytest.raises(UnreachableError, match="Unable to bootstrap"):
            asyncio.run(publish(broker))
