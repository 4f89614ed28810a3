"""What an earlier release stored opens whole, and is recomputed while the service runs."""

import signal
from importlib import metadata

import pytest
from sqlalchemy import text

from phylostream.imaging.decoding import image_id
from phylostream.store import ledger
from phylostream.store.store import Store
from tests.pictures import copies, halves_then_whole
from tests.replay import rebuild, trees_of
from tests.servers.processes import CannotStartError
from tests.servers.releases import RELEASED, refitted, released
from tests.servers.service import run

SIGNED = "https://cdn.example/a.jpg?token=hunter2"


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request):
    return {"database": request.getfixturevalue("postgresql").new_database()} if request.param == "postgresql" else {}


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_store_opens_whole_with_its_unfinished_work(start_service, store, tmp_path, version):
    try:
        release = released(version, tmp_path / "release")
    except CannotStartError as error:
        pytest.skip(str(error))
    family, (left, right, whole), [banned], [waiting] = copies(1, 4), halves_then_whole(2), copies(3, 1), copies(4, 1)
    old = start_service(**store, **release)
    ids = [old.publish(data, source="wire", published_at="2020-01-01") for data in [*family[:3], left, right, whole]]
    for suffix in "ab":
        old.publish(family[0], sighting_id=SIGNED + suffix)
    old.settle()
    old.http.delete(f"/v1/sightings/{SIGNED.replace('?', '%3F')}a").raise_for_status()
    old.http.put(f"/v1/watches/{ids[1]}?label=bridge").raise_for_status()
    old.http.delete(f"/v1/images/{image_id(banned)}").raise_for_status()
    old.settle()
    events = old.events()
    old.stop(signal.SIGTERM)
    unattended = start_service("monitor", **store, **release)  # so that this work is still waiting at the upgrade
    detached = unattended.http.post("/v1/detach", json={"image_ids": [ids[3]]}).json()["group_id"]
    unattended.publish(waiting + bytes(5 * 2**20))
    unattended.stop(signal.SIGTERM)

    new = start_service(**store)
    copy, _ = new.publish(family[3]), new.publish(left + b"\0")
    new.wait_upgraded()
    assert new.image(copy)["group_id"] == ids[0]
    assert new.image(ids[3])["group_id"] == detached != new.image(ids[4])["group_id"]
    assert new.image(image_id(waiting + bytes(5 * 2**20)))["status"] == "placed"
    assert new.http.post("/v1/images", content=banned).status_code == 410
    assert new.http.post("/v1/images", content=family[0], params={"sighting_id": SIGNED + "a"}).status_code == 410
    assert [(each["image_id"], each["label"]) for each in new.http.get("/v1/watches").json()["watches"]] == [
        (ids[1], "bridge")
    ]
    assert [len(image["sightings"]) for image in new.group_of(copy)["images"]] == [2, 1, 1, 1]
    now = new.events()
    assert [event["id"] for event in now[: len(events)]] == [event["id"] for event in events]
    assert now[:6] == events[:6] and "hunter2" not in str(now)
    assert rebuild(now) == trees_of(new.groups())
    assert not new.http.get("/v1/dead-letters").json()["dead_letters"]
    assert len(new.http.get("/v1/groups", params={"source": "WIRE"}).json()["groups"]) == 3
    [detach] = new.http.get("/v1/decisions").json()["decisions"]
    new.http.delete(f"/v1/decisions/{detach['id']}").raise_for_status()
    assert new.image(ids[3])["group_id"] == new.image(ids[4])["group_id"]
    assert "needs_phylostream" in run("migrate", data=new.data, **store, **release).stderr.splitlines()[-1]


def test_new_models_are_applied_while_copies_of_old_pictures_arrive(start_service, store, tmp_path):
    families = [copies(seed, 3) for seed in range(10)]
    old = start_service(**store)
    founders = [[old.publish(data) for data in family[:2]][0] for family in families]  # noqa: RUF015
    old.settle()
    before, told = old.groups(), len(old.events())
    old.stop(signal.SIGTERM)

    release = refitted(tmp_path / "release", seed=1)
    monitor = start_service("monitor", **store, **release)
    assert monitor.http.get("/v1/status").json()["rebuild"] == {"features": 20, "trees": 10, "failed_trees": 0}
    assert monitor.groups() == before
    searched = monitor.http.post("/v1/search", content=families[0][2]).json()["searched"]
    assert (searched["images"], searched["not_yet_searchable"]) == (0, 20)
    newcomers = [monitor.publish(family[2]) for family in families[:8]]
    monitor.stop()

    new = start_service(**store, **release)
    new.wait_upgraded()
    assert [new.image(image)["group_id"] for image in newcomers] == founders[:8]
    assert [group for group in new.groups() if group["id"] in founders[8:]] == before[8:]
    assert not {event["subject"] for event in new.events()[told:]} & set(founders[8:]), "nothing really changed there"
    assert new.http.post("/v1/search", content=families[9][2]).json()["group_id"] == founders[9]
    assert rebuild(new.events()) == trees_of(new.groups())


def newer_tables(connection):
    connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))


def newer_models(connection):
    ledger.set_fact(connection, "release", {"version": "99.0", "codebook": "other"})


@pytest.mark.parametrize("upgrade", [newer_tables, newer_models])
def test_older_code_gives_way_to_a_newer_store_in_plain_words(service, upgrade):
    with Store.at(service.data).database.write() as connection:
        upgrade(connection)
    assert service.process.wait(60) == 1
    refused = run("serve", data=service.data, port=0)
    for said in (service.log.read_text(), refused.stderr):
        assert "upgraded by a newer release" in said.splitlines()[-1] and "Traceback" not in said


def test_the_version_is_printed():
    assert run("--version").stdout == "phylostream " + metadata.version("phylostream") + "\n"
