"""Clients and backups that are slow, silent or many must not hold up the rest."""

import asyncio
import contextlib
import csv
import io
import json
import socket
import sqlite3

import pytest

from phylostream.client import HttpClient
from phylostream.limits import MAX_BYTES
from phylostream.messages import Update
from phylostream.store import outbox
from phylostream.store.store import Store
from phylostream_services.api.event_routes import MAX_STREAMS
from tests.pictures import copies
from tests.servers.processes import wait_for
from tests.servers.service import run
from tests.website import Website


@pytest.fixture
def service(shared_service):
    return shared_service


def connect(stack, service, head):
    connection = stack.enter_context(socket.socket())
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(90)
    connection.connect(("127.0.0.1", service.port))
    connection.sendall(f"{head}\r\nHost: 127.0.0.1\r\n\r\n".encode())
    return connection


def test_bodies_that_are_only_declared_take_no_room(service):
    with contextlib.ExitStack() as stack:
        for length in (MAX_BYTES, MAX_BYTES, 2**24, MAX_BYTES):
            connect(stack, service, f"POST /v1/images HTTP/1.1\r\nContent-Length: {length}").sendall(b"x")
        assert service.image(service.publish(copies(1, 1)[0] + bytes(20 * 2**20)))["status"] == "placed"
        assert service.http.post("/v1/search", content=copies(1, 1)[0]).is_success


def test_streams_that_open_at_once_keep_to_the_cap(service):
    with contextlib.ExitStack() as stack:
        opened = [connect(stack, service, "GET /v1/events HTTP/1.1") for _ in range(MAX_STREAMS + 60)]
        statuses = [int(connection.recv(12)[-3:]) for connection in opened]
    assert (statuses.count(200), statuses.count(429)) == (MAX_STREAMS, 60)
    wait_for(lambda: service.http.get("/v1/events?follow=false").is_success)


def test_subscribers_that_never_read_take_little_memory(start_service):
    service = start_service("monitor")
    with Store.at(service.data).database.write() as connection:
        for revision in range(1, 301):
            update = Update(group_id="g", revision=revision, roots=["x" * 60_000], size=1, changes=[], removed=[])
            outbox.add_event(connection, "phylostream.image.sighted.v1", update)
    before = service.peak_memory()
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            connect(stack, service, "GET /v1/events?from_start=true HTTP/1.1")
        assert len(service.events()) == 300
    assert service.peak_memory() - before < 150 * 2**20  # each could have taken 18 MB


def test_a_takedown_during_a_long_read_says_so_lets_writers_by_and_is_erased_afterwards(service):
    def is_on_disk():
        return any(b"a secret caption" in path.read_bytes() for path in service.data.glob("phylostream.db*"))

    image = service.publish(copies(2, 1)[0], text="a secret caption")
    service.settle()
    with contextlib.closing(sqlite3.connect(service.data / "phylostream.db")) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM sightings").fetchall()
        answer = service.http.delete(f"/v1/images/{image}")
        assert (answer.status_code, answer.json()["code"]) == (202, "erasing") and is_on_disk()
        assert service.image(service.publish(copies(3, 1)[0]))["status"] == "placed"
    wait_for(lambda: not is_on_disk())


def test_a_damaged_file_is_never_served_and_the_same_publication_repairs_it(service):
    [data] = copies(4, 1)
    image = service.publish(data, sighting_id="damaged")
    service.settle()
    next(service.data.rglob(image)).write_bytes(data[:-1] + b"\0")
    assert json.loads(run("verify", data=service.data).stdout) == {"id": image, "code": "file_damaged"}
    for part in ("file", "thumbnail"):
        answer = service.http.get(f"/v1/images/{image}/{part}")
        assert (answer.status_code, answer.json()["code"]) == (404, "file_damaged")
    assert service.http.get("/v1/status").json()["unreadable_images"] == 1
    assert service.http.post("/v1/images?sighting_id=damaged", content=data + b"\0").status_code == 409
    service.publish(data, sighting_id="damaged")
    service.settle()
    assert service.http.get(f"/v1/images/{image}/file").content == data
    assert run("verify", data=service.data).returncode == 0


def test_a_caption_gives_no_orders_to_a_terminal_or_a_spreadsheet(service):
    caption = "a\x1b[2Jb\x9b2Jc\u202ed"
    image = service.publish(copies(5, 1)[0], source="controls", text=caption)
    group_id = service.image(image)["group_id"]
    printed = run("subscribe", "--source", "controls", "--count", 1, url=service.url).stdout
    table = service.http.get(f"/v1/groups/{group_id}/export.csv").text
    assert not set("\x1b\x9b\u202e") & set(printed + table)
    assert json.loads(printed)["data"]["sighting"]["text"] == caption
    assert next(csv.DictReader(io.StringIO(table)))["text"] == r"a\u001b[2Jb\u009b2Jc\u202ed"


def test_the_client_hands_on_events_that_it_does_not_know():
    known = {"group_id": "g", "revision": 2, "roots": [], "size": 0, "changes": [], "removed": [], "mood": "new"}
    sent = [
        {"id": "1", "type": "phylostream.later.v1", "subject": "g", "time": "2030-01-01T00:00:00Z", "data": data}
        for data in (known, {"mood": "odd"})
    ]

    async def follow(url):
        async with HttpClient(url) as client, contextlib.aclosing(client.events()) as events:
            return [await anext(events) for _ in sent]

    with Website() as site:
        site.pages["/v1/events"] = "".join(f"data: {json.dumps(event)}\n\n" for event in sent).encode()
        events = asyncio.run(follow(site.url))
    assert [(event.type, event.data.mood) for event in events] == [(sent[0]["type"], "new"), (sent[0]["type"], "odd")]
