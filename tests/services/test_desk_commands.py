"""Searching and deciding by HTTP, the commands and the Python client."""

import asyncio
import json

import pytest

from phylostream.client import HttpClient
from phylostream.errors import RejectedError
from tests.pictures import copies
from tests.servers.service import run


def test_the_commands_find_judge_correct_undo_and_report(shared_service, tmp_path):
    def command(*arguments):
        done = run(*arguments, url=shared_service.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    files = copies(1, 2)
    ids = [shared_service.publish(data, text="Shark \x1b[2J on the freeway", source="Wire") for data in files]
    shared_service.settle()
    (path := tmp_path / "copy.jpg").write_bytes(files[1])
    command("decide", "verdict", path, "AI-generated", "--link", "https://checks.example/1")
    listed = command("find", "shark", "--source", "wir", "--verdict", "ai_generated")
    assert listed.startswith(ids[0]) and "ai_generated" in listed and "\x1b" not in listed
    assert "Verdict on the picture: ai_generated" in command("search", path)
    assert "AI-generated" in command("report", ids[0])
    made = json.loads(command("decide", "root", path, "--reason", "asked"))
    assert shared_service.image(ids[1])["parent"] is None
    command("undo", made["id"])
    command("takedown", "--whole", path)
    log = [json.loads(line) for line in command("decisions", "--group", ids[0]).splitlines()]
    assert [each["kind"] for each in log] == ["verdict", "root", "undo", "takedown"] and log[1]["reason"] == "asked"
    assert shared_service.image(ids[0])["status"] == "removed"


def test_a_file_stands_for_the_group_that_it_is_in_and_not_the_one_that_it_founded(shared_service):
    founder, copy = (shared_service.publish(data) for data in copies(6, 2))
    shared_service.settle()
    for command in (["detach"], ["takedown", "--whole"]):
        assert run(*command, founder, url=shared_service.url).returncode == 0
    assert [shared_service.image(each)["status"] for each in (founder, copy)] == ["removed", "placed"]


def test_the_client_pages_through_everything_and_undoes_a_detach(shared_service):
    ids = [shared_service.publish(data, text="paged") for data in [*copies(2, 2), *copies(3, 1), *copies(4, 1)]]
    shared_service.settle()
    detached = shared_service.http.post("/v1/detach", json={"image_ids": [ids[1]]}).json()

    async def use():
        async with HttpClient(shared_service.url) as client:
            await client.undo(detached["decision_id"])
            with pytest.raises(RejectedError, match="another group"):
                await client.decide("parent", image_id=ids[0], parent_id=ids[2])
            groups = [(each.id, each.size) async for each in client.groups(q="paged", sort="spread", limit=1)]
            return groups, [each.image_id async for each in client.sightings(ids[0], limit=1)]

    assert asyncio.run(use()) == ([(ids[0], 2), (ids[3], 1), (ids[2], 1)], ids[:2])


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("outlet=wire", "no parameter 'outlet'"),
        ("since=soon", "soon"),
        ("after=1~2", "next"),
        ("limit=x", "whole number"),
    ],
)
def test_a_mistaken_search_is_refused_in_plain_words(shared_service, query, complaint):
    response = shared_service.http.get(f"/v1/groups?{query}")
    assert response.status_code == 400 and complaint in response.json()["reason"]


def test_a_private_photo_shows_in_no_search_count_or_event(shared_service):
    [photo], http = copies(5, 1), shared_service.http
    before = http.get("/v1/groups").json(), shared_service.events()
    photo_id = http.post("/v1/watches", content=photo).raise_for_status().json()["image_id"]
    assert http.post("/v1/search", content=photo).json()["matches"] == []
    assert {http.get(f"/v1/images/{photo_id}{part}").status_code for part in ("", "/file", "/thumbnail")} == {404}
    assert (http.get("/v1/groups").json(), shared_service.events()) == before
    assert [watch["status"] for watch in http.get("/v1/watches").json()["watches"]] == ["private"]
    http.delete(f"/v1/watches/{photo_id}").raise_for_status()
    assert http.get("/v1/watches").json() == {"watches": []}


def test_only_the_proxys_token_may_name_a_user(start_service, tmp_path):
    service = start_service(read_token="one", correct_token="one,two", token_names="Day desk=one", proxy_token="two")
    for token in ("one", "two"):
        headers = {"Authorization": f"Bearer {token}", "X-Forwarded-User": "night-desk"}
        service.http.delete(f"/v1/images/{'0' * 64}", headers=headers).raise_for_status()
    log = service.http.get("/v1/decisions", headers={"Authorization": "Bearer one"}).json()["decisions"]
    assert [each["actor"] for each in log] == ["Day desk", "night-desk"]
    refused = run("serve", port=0, data=tmp_path / "other", read_token="one", token_names="Day desk=hunter2")
    assert "NAME=TOKEN" in refused.stderr and "hunter2" not in refused.stderr
