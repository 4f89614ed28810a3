"""`watch`, `search`, `publish --manifest` and `demo`, as processes against a real service."""

import json
import signal

import httpx

from tests.photos import encode, family, photo
from tests.servers.processes import Program, free_port, is_listening, wait_for
from tests.servers.service import PHYLOSTREAM, environment, run
from tests.website import Website


def sightings_of(service, image_id):
    return [sighting for image in service.group_of(image_id)["images"] for sighting in image["sightings"]]


def test_a_feed_is_followed_past_a_broken_one_and_never_doubles_a_sighting(shared_service, tmp_path):
    files = family("coffee", 3)
    original = shared_service.publish(files[0], source="wire")

    def feed(*numbers):
        items = [
            f'<item><link>https://news.example/{n}</link><enclosure url="{site.url}/{n}"/></item>' for n in numbers
        ]
        return f'<rss version="2.0"><channel>{"".join(items)}</channel></rss>'.encode()

    with Website() as site:
        site.pages |= {"/1": files[1], "/2": files[2], "/broken": (500, {}, b"")}
        for numbers in ([1], [2, 1]):
            site.pages["/feed"] = feed(*numbers)
            urls = [f"{site.url}/broken", f"{site.url}/feed"]
            settings = {"url": shared_service.url, "data": tmp_path / f"lost-progress-{len(numbers)}"}
            watcher = Program([PHYLOSTREAM, "watch", "feed", *urls], tmp_path / "log", env=environment(settings))
            watcher.start()
            try:
                watcher.wait_until(lambda numbers=numbers: len(sightings_of(shared_service, original)) > len(numbers))
            finally:
                assert watcher.stop(signal.SIGTERM) == 0
    shared_service.settle()
    pages = [sighting["page_url"] for sighting in sightings_of(shared_service, original)]
    assert pages == [None, "https://news.example/1", "https://news.example/2"]


def test_an_archive_is_searchable_but_is_not_spreading_now(shared_service, tmp_path):
    for name, data in zip(
        ["old.jpg", "copy.jpg", "new.jpg"], [*family("chelsea", 2), encode(photo("gravel"))], strict=True
    ):
        (tmp_path / name).write_bytes(data)
    (tmp_path / "list.csv").write_text("File;Outlet;Caption;Date\nold.jpg;Archive;A cat;25.03.2014\n", "utf-8-sig")
    assert run("publish", "--manifest", tmp_path / "list.csv", url=shared_service.url).returncode == 0
    shared_service.settle()
    assert shared_service.http.get("/v1/monitor/spreading?source=Archive").json()["groups"] == []

    found = run("search", tmp_path / "copy.jpg", url=shared_service.url).stdout
    assert 'Earliest sighting: Archive, 2014-03-25 00:00 UTC, "A cat"' in found and "Likeliest parent" in found
    assert "seen from 2014-03-25" in run("search", tmp_path / "new.jpg", url=shared_service.url).stdout
    group_id = json.loads(run("search", "--json", tmp_path / "old.jpg", url=shared_service.url).stdout)["group_id"]
    exported = shared_service.http.get(f"/v1/groups/{group_id}/export.json").json()
    assert [image["sightings"][0]["published_at"] for image in exported["images"]] == ["2014-03-25T00:00:00Z"]


def test_the_demo_spreads_a_folder_s_photos_and_leaves_nothing_behind(tmp_path):
    for name in ("photos", "temporary"):
        (tmp_path / name).mkdir()
    photo("coffee").save(tmp_path / "photos" / "harbour.png")
    (tmp_path / "photos" / "notes.txt").write_text("not a photo")
    port = free_port()
    command = [PHYLOSTREAM, "demo", "--no-browser", "--port", port, "--photos", tmp_path / "photos"]
    settings = {"TMPDIR": tmp_path / "temporary", "database": "postgresql://127.0.0.1:1/must-not-be-used"}
    demo = Program(command, tmp_path / "log", env=environment(settings))

    def spreading():
        ranking = httpx.get(f"http://127.0.0.1:{port}/v1/monitor/spreading", trust_env=False).json()
        return [group for group in ranking.get("groups", []) if group["versions"] >= 4]

    demo.start()
    try:
        demo.wait_until(lambda: is_listening(port))
        assert wait_for(spreading)[0]["earliest"]["text"] == "New photo: harbour"
    finally:
        assert demo.stop(signal.SIGTERM) == 0
    assert not is_listening(port) and not list((tmp_path / "temporary").iterdir())
