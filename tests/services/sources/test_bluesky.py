import asyncio
import json
import threading
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.asyncio.server import serve

from phylostream_services.sources.bluesky import jetstream
from phylostream_services.sources.bluesky.accounts import Directory
from phylostream_services.sources.bluesky.jetstream import Bluesky
from phylostream_services.sources.bluesky.posts import read_post
from phylostream_services.sources.bluesky.words import Words
from tests.servers.processes import wait_for

DESK, IMPOSTOR = "did:plc:desk", "did:plc:impostor"
START = 1_709_294_400_000_000  # noon on 1 March 2024


def blob(cid):
    return {"$type": "blob", "ref": {"$link": cid}, "mimeType": "image/jpeg", "size": 9}


def photos(*cids):
    return {"$type": "app.bsky.embed.images", "images": [{"alt": "", "image": blob(cid)} for cid in cids]}


def commit(name, operation="create", text="Flood downtown", cids=("one",), did=DESK, **record):
    change = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": name}
    if operation != "delete":
        change["record"] = {"text": text, "createdAt": "2024-03-01T12:00:00.000Z", "embed": photos(*cids)} | record
    return {"did": did, "kind": "commit", "commit": change}


@pytest.fixture
def follow(site, fetcher, publisher, ledger, monkeypatch):
    """Run a new source on a Jetstream that replays `events` from the cursor and hangs up, until it connects again."""
    monkeypatch.setattr(jetstream, "FIRST_RETRY", 0.01)
    monkeypatch.setattr(jetstream, "BLOB_SECONDS", 60)
    service = {"id": "#atproto_pds", "type": "AtprotoPersonalDataServer", "serviceEndpoint": site.url}
    document = json.dumps({"alsoKnownAs": ["at://desk.example"], "service": [service]}).encode()
    site.pages |= {
        f"/{DESK}": document,
        f"/{IMPOSTOR}": document,
        "/xrpc/com.atproto.identity.resolveHandle": json.dumps({"did": DESK}).encode(),
        "/xrpc/com.atproto.sync.getBlob": lambda request: request.path.partition("?")[2].encode(),
    }

    async def run(events, words=("flood",), dids=(), connections=1, apart=3_000_000):
        queries, done = [], asyncio.Event()

        async def stream(socket):
            queries.append(parse_qs(urlsplit(socket.request.path).query))
            if len(queries) > connections:
                done.set()
                return
            for index, event in enumerate(events):
                if (cursor := START + index * apart) >= int(queries[-1].get("cursor", [0])[0]):
                    await socket.send(event if isinstance(event, str) else json.dumps(event | {"time_us": cursor}))

        async with serve(stream, "127.0.0.1", 0) as server:
            url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}/subscribe"
            source = Bluesky(url, words, dids, Directory(fetcher, site.url, site.url), fetcher, publisher, ledger)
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
    assert queries[0]["cursor"] == [str(START + 9_000_000 - jetstream.REWIND)]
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
    found = [blob for embed in (quoted, card, older, video) for blob in read_post({"embed": embed}).blobs]
    assert [(blob.cid, blob.description) for blob in found] == [
        ("one", ""),
        ("two", "News"),
        ("three", "Rain"),
        ("four", ""),
    ]


NAMES = ["embed", "images", "image", "ref", "$link", "labels", "values", "val", "facets", "features", "tags", "tag"]
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.fixed_dictionaries(dict.fromkeys(["text", "tags", "facets", "labels", "createdAt"], JSON)), JSON)
def test_no_oddity_in_a_record_loses_its_photo(record, odd):
    post = read_post(record | {"embed": {"images": [{"image": blob("one")}, odd]}})
    assert post.blobs[0].cid == "one" and isinstance(post.searched_text, str)


@pytest.mark.parametrize(
    ("word", "text", "found"),
    [
        ("น้ำท่วม", "เกิดน้ำท่วมหนัก", True),
        ("inundação", "INUNDAC\u0327A\u0303O hoje", True),
        ("cafe", "cafe\u0301", False),
        ("बाढ", "बाढ़ी", False),
        ("straße", "STRASSE", True),
        ("storm surge", "a storm\nsurge", True),
        ("flood", "⚠\ufe0fflood", True),
        ("flood", "floods, and a flood", True),
    ],
)
def test_words_are_found_in_any_script_and_spelling(word, text, found):
    assert Words([word]).occur_in(text) == found


def test_words_are_found_in_tags_and_in_a_card_s_description(client, follow):
    card = {"external": {"title": "News", "description": "A flood", "thumb": blob("two")}}
    follow([commit("a", text="", tags=["flood"]), commit("b", text="", embed=card), commit("c", text="")])
    assert [sighting.page_url[-1] for _, sighting in client.sent] == ["a", "b"]


def test_a_backdated_post_counts_from_its_arrival_and_its_date_is_a_claim(client, follow):
    follow([commit("a", createdAt="2009-01-01T00:00:00Z"), commit("b")])
    backdated, honest = (sighting for _, sighting in client.sent)
    assert (backdated.published_at.year, backdated.claimed_at.year, honest.claimed_at) == (2024, 2009, None)


def test_adult_and_graphic_labels_are_passed_on(client, follow):
    follow([commit(label, labels={"values": [{"val": label}]}) for label in ("graphic-media", "porn", "spoiler")])
    assert [sighting.graphic for _, sighting in client.sent] == [True, True, None]


@pytest.mark.parametrize("status", ["deactivated", "suspended"])
def test_an_account_s_posts_are_hidden_until_it_returns(client, follow, status):
    events = [commit("a"), commit("b", did=IMPOSTOR), {"did": DESK, "account": {"active": False, "status": status}}]
    follow(events)
    assert client.hidden == {client.sent[0][1].sighting_id}
    follow([*events, {"did": DESK, "account": {"active": True}}])
    assert not client.hidden and not client.removed


def test_a_failed_look_up_of_a_handle_is_not_remembered(site, fetcher, follow):
    path = "/xrpc/com.atproto.identity.resolveHandle"
    answers = iter([(400, {}, b""), (503, {}, b""), site.pages[path], (503, {}, b""), (503, {}, b"")])
    site.pages[path] = lambda request: next(answers)
    directory = Directory(fetcher, site.url, site.url)

    async def name():
        return await directory.name_of(await directory.account(DESK))

    assert [asyncio.run(name()) for _ in range(2)] == [DESK, "@desk.example"]
    directory.forget(DESK)
    assert asyncio.run(name()) == "@desk.example"


def test_downloads_overlap_however_rare_the_matches(site, client, follow):
    together = threading.Barrier(40, timeout=30)
    site.pages["/xrpc/com.atproto.sync.getBlob"] = lambda request: b"%d" % together.wait()
    follow([commit(str(index), text="" if index % 40 else "flood") for index in range(1600)], apart=1000)
    assert [sighting.page_url.rpartition("/")[2] for data, sighting in client.sent if data] == [
        *map(str, range(0, 1600, 40))
    ]


def test_with_a_backlog_a_slow_file_holds_up_no_other_and_deletions_still_come_after(site, client, follow, monkeypatch):
    monkeypatch.setattr(jetstream, "BACKLOG", 0)
    path = "/xrpc/com.atproto.sync.getBlob"
    site.pages[path] = lambda request: ("slow" not in request.path or wait_for(lambda: client.sent)) and b"pixels"
    follow([commit("a", cids=["slow"]), commit("b"), commit("a", "delete")])
    assert [sighting.page_url[-1] for _, sighting in client.sent] == ["b", "a"]
    assert client.removed == [client.sent[1][1].sighting_id]


def test_a_large_file_is_left_to_the_service(site, client, follow, monkeypatch):
    monkeypatch.setattr(jetstream, "BLOB_BYTES", 5)
    follow([commit("a", embed={"video": blob("clip")})])
    assert [(data, sighting.image_url[-4:]) for data, sighting in client.sent] == [(None, "clip")]


def test_a_gap_is_reported(client, follow):
    follow([commit("a")])
    assert not client.health["flood"].gaps
    follow(["forgotten", commit("b")], apart=2 * 86400 * 10**6)
    (gap,) = client.health["flood"].gaps
    assert (gap.since.day, gap.until.day) == (1, 3)


def test_the_lag_is_the_age_of_the_oldest_unfinished_post(site, client, follow, monkeypatch):
    monkeypatch.setattr(jetstream, "REPORT_SECONDS", 0.01)

    def when_reported(request):
        while client.health["flood"].state != "behind":
            time.sleep(0.01)
        return b"%d" % client.health["flood"].lag_seconds

    site.pages["/xrpc/com.atproto.sync.getBlob"] = when_reported
    follow([commit("a")])
    assert int(client.sent[0][0]) == pytest.approx(time.time() - START / 1e6, abs=300)
