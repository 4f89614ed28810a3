import asyncio
import json
from urllib.parse import parse_qs, urlsplit

import pytest
from websockets.asyncio.server import serve

from phylostream_services.sources import bluesky
from phylostream_services.sources.atproto import Directory, embedded_images
from phylostream_services.sources.bluesky import Bluesky

DESK, IMPOSTOR = "did:plc:desk", "did:plc:impostor"
START = 1_700_000_000_000_000


def blob(cid):
    return {"$type": "blob", "ref": {"$link": cid}, "mimeType": "image/jpeg", "size": 9}


def photos(*cids):
    return {"$type": "app.bsky.embed.images", "images": [{"alt": "", "image": blob(cid)} for cid in cids]}


def commit(name, operation="create", text="Flood downtown", cids=("one",), did=DESK):
    change = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": name}
    if operation != "delete":
        change["record"] = {"text": text, "createdAt": "2024-03-01T12:00:00.000Z", "embed": photos(*cids)}
    return {"did": did, "kind": "commit", "commit": change}


@pytest.fixture
def follow(site, fetcher, publisher, ledger, monkeypatch):
    """Run a new source on a Jetstream that replays `events` from the cursor and hangs up, until it connects again."""
    monkeypatch.setattr(bluesky, "FIRST_RETRY", 0.01)
    service = {"id": "#atproto_pds", "type": "AtprotoPersonalDataServer", "serviceEndpoint": site.url}
    document = json.dumps({"alsoKnownAs": ["at://desk.example"], "service": [service]}).encode()
    site.pages |= {
        f"/{DESK}": document,
        f"/{IMPOSTOR}": document,
        "/xrpc/com.atproto.identity.resolveHandle": json.dumps({"did": DESK}).encode(),
        "/xrpc/com.atproto.sync.getBlob": lambda request: request.path.partition("?")[2].encode(),
    }

    async def run(events, words=("flood",), dids=(), connections=1):
        queries, done = [], asyncio.Event()

        async def jetstream(socket):
            queries.append(parse_qs(urlsplit(socket.request.path).query))
            if len(queries) > connections:
                done.set()
                return
            for index, event in enumerate(events):
                if (time := START + index * 3_000_000) >= int(queries[-1].get("cursor", [0])[0]):
                    await socket.send(event if isinstance(event, str) else json.dumps(event | {"time_us": time}))

        async with serve(jetstream, "127.0.0.1", 0) as server:
            url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}/subscribe"
            source = Bluesky(url, words, dids, Directory(fetcher, site.url, site.url), publisher, ledger)
            tasks = [asyncio.create_task(source.follow()), asyncio.create_task(done.wait())]
            finished, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finished.pop().result()
            tasks[0].cancel()
        return queries

    return lambda *arguments, **options: asyncio.run(run(*arguments, **options))


def test_a_post_gives_its_uploaded_blob_with_account_page_caption_and_time(client, follow):
    queries = follow([commit("3k")], dids=[DESK])
    assert queries[0] == {"wantedCollections": ["app.bsky.feed.post"], "wantedDids": [DESK]}
    ((data, sighting),) = client.sent
    assert parse_qs(data.decode()) == {"did": [DESK], "cid": ["one"]}
    assert (sighting.source, sighting.page_url) == ("@desk.example", f"https://bsky.app/profile/{DESK}/post/3k")
    assert (sighting.text, sighting.published_at.isoformat()) == ("Flood downtown", "2024-03-01T12:00:00+00:00")


def test_a_handle_that_does_not_point_back_is_not_believed(client, follow):
    follow([commit("a", did=IMPOSTOR)])
    assert client.sent[0][1].source == IMPOSTOR


def test_words_match_whole_and_in_any_case(client, follow):
    texts = ["#FLOOD!", "floodlights", "nothing", "市内で洪水が発生"]
    follow([commit(str(index), text=text) for index, text in enumerate(texts)], words=["flood", "洪水"])
    assert [sighting.text for _, sighting in client.sent] == [texts[0], texts[3]]


def test_a_restart_resumes_from_the_cursor_with_no_gap_or_double(client, follow):
    events = [commit(str(index), cids=[str(index)]) for index in range(6)]
    follow(events[:4])
    queries = follow(events)
    assert queries[0]["cursor"] == [str(START + 9_000_000 - bluesky.REWIND)]
    assert [sighting.page_url[-1] for _, sighting in client.sent] == list("012345")


def test_deleting_a_post_or_an_account_removes_its_sightings_even_after_a_restart(client, follow):
    events = [commit("a", cids=["one", "two"]), commit("ab"), commit("c", did=IMPOSTOR)]
    follow(events)
    ids = [sighting.sighting_id for _, sighting in client.sent]
    events += [commit("a", "delete"), commit("never-seen", "delete")]
    events.append({"did": DESK, "kind": "account", "account": {"active": False, "status": "deactivated"}})
    events.append({"did": IMPOSTOR, "kind": "account", "account": {"active": False, "status": "deleted"}})
    follow(events)
    assert sorted(client.removed) == sorted([ids[0], ids[1], ids[3]])


def test_an_edit_withdraws_only_the_images_that_it_took_out(client, follow):
    follow([commit("a", cids=["one", "two"]), commit("a", "update", cids=["two"])])
    assert client.removed == [client.sent[0][1].sighting_id]


def test_the_stream_waits_for_the_directory_rather_than_skipping(site, client, follow):
    answers = iter([(503, {}, b""), site.pages[f"/{DESK}"]])
    site.pages[f"/{DESK}"] = lambda request: next(answers)
    follow([commit("a")], connections=2)
    assert len(client.sent) == 1


def test_malformed_events_and_unknown_accounts_are_passed_over(client, follow):
    odd = {"did": DESK, "commit": {"collection": "app.bsky.feed.post", "rkey": "x", "record": {"embed": [1]}}}
    follow(["not json", "[]", odd, commit("a", did="did:plc:unknown"), commit("b")])
    assert [sighting.page_url[-1] for _, sighting in client.sent] == ["b"]


def test_every_kind_of_embed_gives_its_images():
    quoted = {"$type": "app.bsky.embed.recordWithMedia", "record": {"record": {}}, "media": photos("one")}
    card = {"$type": "app.bsky.embed.external", "external": {"title": "News", "thumb": blob("two")}}
    older = {"images": [{"alt": "Rain", "image": {"cid": "three", "mimeType": "image/png"}}]}
    video = {"$type": "app.bsky.embed.video", "video": blob("four")}
    found = [image for embed in (quoted, card, older, video, None) for image in embedded_images(embed)]
    assert found == [("one", ""), ("two", "News"), ("three", "Rain")]
