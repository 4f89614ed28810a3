import random

import pytest

from phylostream.curation import corrections
from phylostream.imaging.decoding import image_id
from phylostream.stages import description
from phylostream.stages.detector import detector_stage
from phylostream.stages.detector.stored_index import StoredIndex
from phylostream.stages.phylogeny import publishing
from phylostream.stages.records import Record
from phylostream.store import tables
from phylostream.store.database import ConflictError
from phylostream.store.rows import moment
from tests.pictures import copies, halves_then_whole
from tests.replay import trees_of
from tests.stages.bench import analyzed


@pytest.mark.parametrize("pace", ["one at a time", "trees last", "restarting"])
def test_the_trees_are_those_of_analyze_however_far_a_stage_lags(bench, tmp_path, pace):
    left, right, whole = halves_then_whole(2)
    files = [left, *copies(1, 3), right, whole]
    for data in files:
        bench.send(data)
        if pace != "trees last":
            bench.settle()
        if pace == "restarting":
            bench.restart()
    bench.settle()
    assert trees_of(bench.groups()) == analyzed(files, tmp_path)
    assert sorted(map(len, bench.members())) == [3, 3]


def test_redelivering_every_record_changes_nothing(bench):
    bench.publish([*copies(1, 3), b"not an image", *halves_then_whole(2)])
    before = bench.events(), bench.dead_letters(), bench.groups()
    bench.restart()
    bench.redeliver()
    assert (bench.events(), bench.dead_letters(), bench.groups()) == before


def test_the_same_bytes_elsewhere_are_a_new_sighting_and_are_not_decoded_again(bench, monkeypatch):
    [data] = copies(1, 1)
    bench.send(data, source="a", sighting_id="1")
    bench.settle()
    monkeypatch.setattr(description, "extract", None)
    bench.send(data, source="b", sighting_id="2", published_at="Tue, 02 Jan 2024 03:04:05 +0100")
    bench.send(data, source="c", sighting_id="2")
    bench.settle()
    [group] = bench.groups()
    assert [sighting["source"] for sighting in group["images"][0]["sightings"]] == ["a", "b"]
    first, second = (event["data"] for event in bench.events())
    assert first["detection"] and not second["detection"]
    assert (second["changes"], second["sighting"]["published_at"]) == ([], "2024-01-02T02:04:05Z")


def test_a_merge_ends_the_absorbed_group_and_lists_its_images_in_the_survivor(bench):
    ids = [bench.publish([data])[0] for data in halves_then_whole(2)]
    *_, last, survivor = (event["data"] for event in bench.events())
    assert last["merged_into"] == survivor["group_id"]
    assert last["group_id"] in [change["id"] for change in survivor["changes"]]
    assert (survivor["size"], survivor["roots"]) == (3, [ids[2]])


def test_a_large_update_takes_several_revisions(bench, monkeypatch):
    monkeypatch.setattr(publishing, "MAX_CHANGES", 1)
    bench.publish(copies(1, 2))
    assert [event["data"]["more"] for event in bench.events()] == [False, True, False]
    assert len(bench.groups()[0]["images"]) == 2


def test_a_replaced_detector_cannot_commit_its_decision(bench, monkeypatch):
    for data in copies(1, 2):
        bench.send(data)
    bench.drain("images")
    replaced = detector_stage.DetectorStage(bench.store, index := StoredIndex(bench.store.database))
    decide = index.decide

    def overtaken(query, **options):
        decision = decide(query, **options)
        bench.step("features")
        return decision

    monkeypatch.setattr(index, "decide", overtaken)
    with pytest.raises(ConflictError):
        replaced.process(bench.queues["features"][1])
    bench.settle()
    assert len(bench.groups()) == 1


@pytest.mark.parametrize("topic", ["images", "features"])
def test_the_bench_notices_a_stage_that_does_not_notify_the_next(bench, monkeypatch, topic):
    process = bench.stages[topic].process
    monkeypatch.setattr(bench.stages[topic], "process", lambda record: process(record)[:0])
    with pytest.raises(AssertionError):
        bench.publish(copies(1, 2))


def test_a_tree_goes_by_each_images_earliest_stated_date(bench):
    [data] = copies(1, 1)
    for name, year in (("late", 2020), ("early", 2010), ("middle", 2015)):
        bench.publish([data], sighting_id=name, published_at=f"{year}-01-01")
    assert moment(bench.rows(tables.placements)[0].stated_at).year == 2010
    bench.write(corrections.remove_sighting, "early")
    bench.settle()
    assert moment(bench.rows(tables.placements)[0].stated_at).year == 2015


@pytest.mark.parametrize(
    ("value", "headers", "code"),
    [
        (b"", {}, "empty"),
        (b"<html>", {}, "not_an_image"),
        (copies(1, 1)[0][:2000], {}, "truncated"),
        (copies(1, 1)[0], {"published_at": "01/02/2024"}, "bad_date"),
        (copies(1, 1)[0], {"sighting_id": "x" * 3000}, "bad_sighting"),
        (b"{not json", {}, "bad_sighting"),
        (b'{"a":' * 100_000, {}, "bad_sighting"),
        (b'{"image_url": ["\\u0000"]}', {}, "bad_sighting"),
        (b'{"text": "\\ud83d"}', {}, "bad_sighting"),
        (b'{"remove_sighting": {}}', {}, "wrong_topic"),
    ],
    ids=range(10),
)
def test_what_cannot_be_used_is_a_dead_letter_and_the_next_image_is_unaffected(bench, value, headers, code):
    bench.send(value, source="wire", **headers)
    [good] = bench.publish(copies(2, 1))
    [letter] = bench.dead_letters()
    assert (letter["code"], letter["sighting"]["source"], letter["record"]["offset"]) == (code, "wire", 0)
    assert bench.members() == [[good]]


def test_awkward_text_is_stored_and_credentials_are_not(bench):
    url = "https://me:hunter2@example.org/a.jpg?w=1&X-Amz-Signature=hunter2"
    bench.send(copies(1, 1)[0], source=b"caf\xe9\0", text="long " * 5000, image_url=url)
    bench.settle()
    sighting = bench.events()[0]["data"]["sighting"]
    assert (sighting["source"], len(sighting["text"])) == ("caf\ufffd\ufffd", 10_000)
    assert sighting["image_url"] == "https://example.org/a.jpg?w=1&X-Amz-Signature=redacted"


def test_a_stranger_on_an_internal_topic_is_a_dead_letter(bench):
    bench.queues["features"].append(Record(b"\xff"))
    bench.queues["matches"].append(Record(b'{"group_id": "%s"}' % (b"0" * 64)))
    bench.settle()
    assert [letter["code"] for letter in bench.dead_letters()] == ["bad_record"]


@pytest.mark.parametrize("seed", range(3))
def test_any_interleaving_of_stages_and_corrections_leaves_events_and_trees_in_step(bench, seed):
    rng = random.Random(seed)
    files = [*halves_then_whole(2), *halves_then_whole(3), *copies(1, 4)]
    live, banned = {}, set()
    for number in range(160):
        action, data = rng.random(), rng.choice(files)
        if action < 0.2:
            live[str(number)] = bench.send(data, sighting_id=str(number), source=rng.choice("abc"))
        elif action < 0.21:
            bench.write(corrections.take_down, image_id(data))
            banned.add(image_id(data))
        elif action < 0.27 and live:
            bench.write(corrections.remove_sighting, sighting_id := rng.choice(list(live)))
            del live[sighting_id]
        elif action < 0.3:
            _detach_if_possible(bench, image_id(data))
        elif action < 0.33 and bench.history:
            topic, record = rng.choice(bench.history)
            bench.queues[topic].append(record)
        elif action < 0.38:
            bench.empty_trash()
            bench.restart()
        elif bench.queues[topic := rng.choices(list(bench.queues), [4, 3, 1])[0]]:
            bench.step(topic)
    bench.settle()
    held = [
        (s["sighting_id"], image["id"]) for g in bench.groups() for image in g["images"] for s in image["sightings"]
    ]
    assert sorted(held) == sorted(pair for pair in live.items() if pair[1] not in banned)
    assert sum(map(len, bench.members())) == len({image for _, image in held}) == bench.count(tables.placements)
    assert not bench.dead_letters() and not bench.count(tables.news)


def _detach_if_possible(bench, image):
    members = [row for row in bench.rows(tables.images) if row.group_id]
    group_id = next((row.group_id for row in members if row.id == image), None)
    if sum(row.group_id == group_id for row in members) > 1:
        bench.write(corrections.detach, group_id, [image])


def test_a_new_picture_does_not_wait_for_the_trees_of_others(bench):
    for data in [*copies(1, 3), *copies(2, 1)]:
        last = bench.send(data)
    bench.drain("images", "features")
    assert bench.status(last)["status"] == "placed" and len(bench.queues["matches"]) == 2
    bench.settle()
    assert sorted(map(len, bench.members())) == [1, 3]
