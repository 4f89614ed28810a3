import asyncio
import contextlib
import io
import json
import subprocess
import sys
import threading
from pathlib import Path

import jsonschema
import pytest
from PIL import Image

from phylostream.client import Filter, HttpClient
from phylostream.imaging.decoding import image_id
from phylostream.limits import MAX_BYTES
from phylostream.messages import Sighting
from phylostream.store.reading import SIGHTINGS_PER_IMAGE
from tests.pictures import copies, halves_then_whole
from tests.replay import rebuild, trees_of
from tests.servers.processes import wait_for
from tests.servers.service import run
from tests.website import Website

SCHEMAS = Path(__file__).parents[2] / "schemas"


@pytest.fixture
def service(shared_service):
    return shared_service


def publish_all(service, files, **sighting):
    ids = [service.publish(data, **sighting) for data in files]
    service.settle()
    return ids


def test_the_schemas_are_those_that_the_code_generates(tmp_path):
    """In a process of its own, since pydantic's schemas can vary with which models were used before."""
    subprocess.run([sys.executable, "-m", "phylostream_services.schemas", tmp_path], check=True)
    stored, made = ({path.name: path.read_text() for path in folder.glob("*.json")} for folder in (SCHEMAS, tmp_path))
    assert made and stored == made, "run: python -m phylostream_services.schemas schemas"


def test_an_upload_is_placed_and_can_be_read_back(service):
    files = copies(1, 3)
    ids = publish_all(service, files, source="wire", text="a\0b", published_at="2024-03-01T14:00:00+02:00")
    image = service.image(ids[1])
    assert (image["status"], image["parent"], image["format"]) == ("placed", ids[0], "JPEG")
    group = service.group_of(ids[0])
    assert ([image["id"] for image in group["images"]], group["roots"], group["revision"]) == (ids, ids[:1], 3)
    sighting = group["images"][0]["sightings"][0]
    assert (sighting["text"], sighting["published_at"]) == ("a\ufffdb", "2024-03-01T12:00:00Z")
    assert service.http.get(f"/v1/images/{ids[0]}/file").content == files[0]
    assert Image.open(io.BytesIO(service.http.get(f"/v1/images/{ids[0]}/thumbnail?size=64").content)).size == (64, 48)
    assert len(service.http.get(f"/v1/groups/{group['id']}?trees=2").json()["roots"]) == 2
    assert service.http.get(f"/v1/groups/{group['id']}?trees=auto").json()["size"] == 3


def test_an_absorbed_id_leads_to_its_successor_and_so_does_a_filter(service):
    ids = publish_all(service, halves_then_whole(2))
    survivor = service.group_of(ids[2])
    [absorbed] = set(ids[:2]) - {survivor["id"]}
    assert service.http.get(f"/v1/groups/{absorbed}").json() == survivor
    assert rebuild(service.events(group=absorbed)) == trees_of([survivor])


def test_long_lists_come_in_pages(service):
    [data] = copies(3, 1)
    count = SIGHTINGS_PER_IMAGE + 3
    for number in [*range(count), 0]:
        image = service.publish(data, sighting_id=f"paged {number}", source="pager")
    publish_all(service, copies(4, 1))
    [listed] = service.group_of(image)["images"]
    assert (listed["sighting_count"], len(listed["sightings"])) == (count, SIGHTINGS_PER_IMAGE)
    first = service.http.get(f"/v1/images/{image}/sightings?limit=20").json()
    rest = service.http.get(f"/v1/images/{image}/sightings?after={first['next']}").json()
    assert [each["sighting_id"] for each in first["sightings"] + rest["sightings"]] == [
        f"paged {n}" for n in range(count)
    ]
    assert len(service.events(source="pager")) == count
    one = service.http.get("/v1/groups?limit=1").json()
    others = service.http.get(f"/v1/groups?after={one['next']}").json()
    assert one["groups"] + others["groups"] == service.http.get("/v1/groups").json()["groups"]


def test_a_search_places_a_copy_and_stores_nothing(service):
    *held, query = copies(5, 3)
    ids = publish_all(service, held)
    answer = service.http.post("/v1/search", content=query).json()
    assert (answer["group_id"], answer["placement"]["parent"], answer["known"]) == (ids[0], ids[1], False)
    assert service.http.get(f"/v1/images/{image_id(query)}").status_code == 404
    assert service.http.post("/v1/search", content=held[1]).json()["placement"]["parent"] == ids[0]
    stranger = service.http.post("/v1/search", content=copies(6, 1)[0]).json()
    assert (stranger["group_id"], stranger["matches"]) == (None, [])
    assert stranger["searched"]["images"] == sum(group["size"] for group in service.groups())
    assert stranger["searched"]["first_seen_at"] <= stranger["searched"]["last_seen_at"]


@pytest.mark.parametrize(
    ("method", "path", "length", "status", "code"),
    [
        ("POST", "/v1/images", 0, 400, "empty"),
        ("POST", "/v1/images", MAX_BYTES + 1, 413, "too_many_bytes"),
        ("POST", "/v1/images?published_at=yesterday", 9, 400, "bad_date"),
        ("POST", "/v1/search", 9, 400, "not_an_image"),
        ("GET", "/v1/images/%00", 0, 404, "not_found"),
        ("GET", f"/v1/groups/{'0' * 64}", 0, 404, "not_found"),
        ("GET", f"/v1/groups/{'0' * 64}?trees=0", 0, 400, "bad_request"),
        ("GET", f"/v1/groups?after={2**70}", 0, 400, "bad_request"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(service, method, path, length, status, code):
    response = service.http.request(method, path, content=b"x" * length)
    assert (response.status_code, response.json()["code"]) == (status, code)


def test_a_decompression_bomb_is_rejected_without_being_decoded(service):
    bomb = io.BytesIO()
    Image.new("1", (20_000, 20_000)).save(bomb, "PNG")
    before = service.peak_memory()
    image = service.image(service.publish(bomb.getvalue()))
    assert (image["status"], image["code"]) == ("rejected", "too_many_pixels")
    assert service.peak_memory() - before < 20 * 2**20


def test_the_event_stream_is_live_and_resumes_where_it_left_off(service):
    with service.http.stream("GET", "/v1/events") as response:
        lines = response.iter_lines()
        start = next(line for line in lines if line.startswith("id: "))[4:]
        ids = publish_all(service, copies(7, 2))
        event = json.loads(next(line for line in lines if line.startswith("data: "))[6:])
    assert event["data"]["image_id"] == ids[0]
    resumed = service.http.get("/v1/events?follow=false", headers={"Last-Event-ID": str(int(start) + 1)}).text
    assert [json.loads(line[6:])["data"]["image_id"] for line in resumed.split("\n") if line[:5] == "data:"] == ids[1:]
    assert service.http.get("/v1/events", headers={"Last-Event-ID": "999999"}).status_code == 410


def test_the_python_client_publishes_and_follows(service):
    async def converse():
        async with HttpClient(service.url) as client:
            receipt = await client.publish(copies(8, 1)[0], Sighting(source="python", text="line\u2028break"))
            async with contextlib.aclosing(client.events(Filter(sources=["python"]), from_start=True)) as events:
                return receipt, await anext(events)

    receipt, event = asyncio.run(converse())
    assert (event.data.image_id, event.data.sighting.text) == (receipt.image_id, "line\u2028break")


def test_a_slow_host_holds_up_no_other_image_and_a_failed_fetch_can_be_resent(service):
    slow, quick, late = (copies(seed, 1)[0] for seed in (9, 10, 11))
    release = threading.Event()
    with Website() as site:
        site.pages |= {"/slow": lambda _: release.wait() and slow, "/quick": quick}
        for name in ("slow", "quick", "late"):
            assert service.http.post("/v1/images", json={"image_url": f"{site.url}/{name}?token=hunter2"}).is_success
        assert service.image(image_id(quick))["status"] == "placed"
        release.set()
        service.settle()
        assert service.image(image_id(slow))["status"] == "placed"

        letters = [json.loads(line) for line in run("dead-letters", url=service.url).stdout.splitlines()]
        assert (letters[-1]["stage"], letters[-1]["code"]) == ("inbox", "fetch_failed")
        site.pages["/late"] = late
        assert run("dead-letters", "--resend", letters[-1]["number"], url=service.url).returncode == 0
        assert service.image(image_id(late))["status"] == "placed"
        assert site.requests[-1].path == "/late?token=hunter2"
    assert "hunter2" not in json.dumps([letters, service.events(), service.groups()]) + service.log.read_text()


def test_the_command_line_publishes_corrects_and_subscribes(service, tmp_path):
    files = copies(12, 4)
    for number, data in enumerate(files):
        (tmp_path / f"{number}.jpg").write_bytes(data)
    (tmp_path / "empty.jpg").touch()
    published = run("publish", tmp_path, "--text", "from the shell", url=service.url)
    assert published.returncode == 1 and "empty.jpg: the file is empty" in published.stderr
    receipts = [json.loads(line) for line in published.stdout.splitlines()]
    ids = [receipt["image_id"] for receipt in receipts]
    service.settle()
    assert service.http.get(f"/v1/images/{ids[0]}/thumbnail").is_success

    assert run("takedown", tmp_path / "0.jpg", url=service.url).returncode == 0
    assert run("remove-sighting", receipts[1]["sighting_id"], url=service.url).returncode == 0
    new_group = json.loads(run("detach", ids[3], url=service.url).stdout)["group_id"]
    service.settle()
    assert service.image(ids[0])["status"] == "removed"
    assert {service.http.get(f"/v1/images/{ids[0]}/{part}").status_code for part in ("file", "thumbnail")} == {404}
    assert service.http.post("/v1/images", content=files[0]).status_code == 410
    assert not list(service.data.rglob(ids[0]))
    assert service.group_of(ids[3])["id"] == new_group
    printed = run("subscribe", "--group", ids[0], "--count", 7, url=service.url).stdout.splitlines()
    assert rebuild(map(json.loads, printed)) == trees_of([service.group_of(ids[2])])


def test_every_event_matches_its_schema_and_together_they_rebuild_the_groups(service):
    left, right, whole = publish_all(service, halves_then_whole(13))
    service.publish(halves_then_whole(13)[2], sighting_id="a/b c")
    service.settle()
    service.http.delete("/v1/sightings/a%2Fb%20c").raise_for_status()
    service.http.post(f"/v1/groups/{left}/detach", json={"image_ids": [right]}).raise_for_status()
    service.http.delete(f"/v1/images/{whole}").raise_for_status()
    service.http.post("/v1/decisions", json={"kind": "verdict", "group_id": left, "verdict": "staged"})
    service.settle()
    events, schema = service.events(), json.loads((SCHEMAS / "event.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for event in events:
        validator.validate(event)
    assert {event["type"] for event in events} == set(schema["properties"]["type"]["examples"]) - {
        "phylostream.group.rebuilt.v1",
        "phylostream.group.linked.v1",
    }
    assert rebuild(events) == trees_of(service.groups())


def test_metrics_count_what_each_stage_does_and_logs_are_json(service):
    publish_all(service, copies(14, 2))
    for stage in ("feature", "detector", "phylogeny"):
        assert service.metric("phylostream_stage_seconds_count", stage=stage) >= 2
    assert service.metric("phylostream_probes_count", answer="copy") >= 1
    wait_for(lambda: service.metric("phylostream_index_images") >= 2)
    assert all("level" in json.loads(line) for line in service.log.read_text().splitlines())


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_web_site_can_neither_read_nor_drive_a_local_monitor(service, headers):
    assert service.http.get("/v1/groups", headers=headers).status_code == 403
    assert service.http.post("/v1/images", content=b"x", headers=headers).status_code == 403
    assert service.http.get("/v1/groups", headers={"Origin": service.url}).status_code == 200
