import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from phylostream.imaging.decoding import image_id
from tests.pictures import copies
from tests.replay import rebuild, trees_of
from tests.servers.processes import is_listening, wait_for
from tests.servers.service import run


def test_a_restart_and_a_backup_keep_everything_and_a_second_serve_is_refused(start_service, tmp_path):
    files = copies(1, 4)
    first = start_service()
    ids = [first.publish(data) for data in files[:3]]
    first.settle()
    before = first.groups()
    second = run("serve", "--data", first.data, "--port", 0)
    assert second.returncode == 1 and "already using" in second.stderr
    assert run("backup", tmp_path / "copy", "--data", first.data).returncode == 0
    assert "already exists" in run("backup", tmp_path / "copy", "--data", first.data).stderr
    assert first.stop(signal.SIGTERM) == 0

    results = []
    for service in [start_service(data=folder, wait=False) for folder in (first.data, tmp_path / "copy")]:
        service.wait_ready()
        assert service.groups() == before
        assert service.image(service.publish(files[3]))["parent"] == ids[2]
        results.append(trees_of(service.groups()))
        assert rebuild(service.events()) == results[-1]
    assert results[0] == results[1]


def test_postgresql_and_s3_are_waited_for_and_can_be_restored_from_a_dump(start_service, postgresql, s3):
    files = copies(1, 3)
    store = s3.environment | {"database": postgresql.new_database(), "objects": s3.new_location()}
    postgresql.crash()
    try:
        service = start_service(wait=False, **store)
        service.wait_until(lambda: is_listening(service.port))
        assert [service.http.get(path).status_code for path in ("/healthz", "/readyz", "/v1/groups")] == [200, 503, 503]
    finally:
        postgresql.start()
    service.wait_ready()
    ids = [service.publish(data) for data in files[:2]]
    service.settle()

    restored = store | {"database": postgresql.new_database(), "objects": s3.new_location()}
    dump = subprocess.run([postgresql.programs / "pg_dump", "-Fc", store["database"]], capture_output=True, check=True)
    subprocess.run([postgresql.programs / "pg_restore", "-d", restored["database"]], input=dump.stdout, check=True)
    old, new = (settings["objects"].rpartition("/")[2] for settings in (store, restored))
    for file in s3.bucket.list(old).collect():
        s3.bucket.put(file["path"].replace(old, new), s3.bucket.get(file["path"]).bytes())
    copy = start_service(**restored)
    assert copy.groups() == service.groups()
    assert copy.image(copy.publish(files[2]))["parent"] == ids[1]
    assert "-for-tests" not in service.log.read_text()


def test_reading_publishing_and_correcting_are_separate_rights(start_service):
    service = start_service("monitor", read_token="reader, both", publish_token="writer,both", correct_token="editor")
    requests = [("GET", "/v1/groups"), ("POST", "/v1/images"), ("DELETE", "/v1/sightings/x")]

    def statuses(**headers):
        return [service.http.request(*request, content=b"x", headers=headers).status_code for request in requests]

    assert statuses() == statuses(Authorization="Bearer wrong") == statuses(Authorization="Bearer") == [401, 401, 401]
    assert statuses(Authorization="Bearer reader") == statuses(Cookie="phylostream_token=reader") == [200, 403, 403]
    assert statuses(Authorization="Bearer writer") == [403, 202, 403]
    assert statuses(Authorization="Bearer editor") == [403, 403, 204]
    assert statuses(Authorization="Bearer both", Host="monitor.example") == [200, 202, 403]
    assert [service.http.get(path).status_code for path in ("/healthz", "/metrics", "/v1/events")] == [200, 401, 401]
    assert "token that may correct" in run("takedown", "0" * 64, url=service.url).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--host", "0.0.0.0"], "needs access tokens"),
        (["worker", "feature"], "needs --broker"),
        (["migrate", "--database", "mysql://me:hunter2@127.0.0.1/name"], "must be a URL such as postgresql"),
        (["publish", "missing.jpg"], "no file or folder missing.jpg"),
    ],
)
def test_a_command_that_cannot_run_says_why_in_one_line(tmp_path, arguments, cause):
    result = run(*arguments, data=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr and "hunter2" not in result.stderr


def test_a_full_inbox_answers_429_and_what_it_accepted_is_not_lost(start_service):
    monitor = start_service("monitor", inbox_images=2)
    answers = [monitor.http.post("/v1/images", content=data) for data in copies(1, 3)]
    assert [answer.status_code for answer in answers] == [202, 202, 429]
    assert answers[2].headers["Retry-After"] == "1"
    monitor.stop()
    service = start_service()
    assert [service.image(answer.json()["image_id"])["status"] for answer in answers[:2]] == ["placed"] * 2


def test_a_burst_of_large_files_in_and_out_keeps_memory_within_its_bound(service):
    large = copies(1, 1)[0] + Random(0).randbytes(24 * 2**20)
    before, statuses = service.peak_memory(), []
    with ThreadPoolExecutor(24) as pool:
        for wave in (range(24), range(24, 48)):  # the second meets whatever the first has left behind
            statuses += pool.map(lambda n: service.http.post("/v1/images", content=large + bytes(n)).status_code, wave)
        service.settle()
        file = large + bytes(statuses.index(202))
        path = f"/v1/images/{image_id(file)}/file"
        assert all(pool.map(lambda _: service.http.get(path).content == file, range(24)))
    assert set(statuses) == {202, 429}
    assert service.groups()[0]["size"] == statuses.count(202)
    assert service.peak_memory() - before < 500 * 2**20  # 1,150 MB were sent


def test_retention_gives_back_the_files_and_says_when_a_stream_is_too_old_to_resume(start_service):
    service = start_service(retention_days=2 / 86_400)
    image = service.publish(copies(1, 1)[0])
    wait_for(lambda: service.http.get(f"/v1/images/{image}").status_code == 404)
    wait_for(lambda: not list(service.data.rglob(image)) and not service.events())
    answer = service.http.get("/v1/events", headers={"Last-Event-ID": "0"})
    assert (answer.status_code, answer.json()["code"]) == (410, "too_old")


def test_the_topics_command_lists_what_a_cluster_must_provide():
    needs = json.loads(run("topics", topic_prefix="news", group_prefix="desk").stdout)
    assert {topic["name"]: topic["partitions"] for topic in needs["topics"]}["news.features"] == 1
    assert needs["consumer_groups"] == ["desk.feature", "desk.detector", "desk.phylogeny"]
