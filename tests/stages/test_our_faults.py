"""Whatever goes wrong on our side, no sighting and no watch is deleted, and mending the cause mends the result."""

import itertools
import shutil

import pytest

from phylostream.curation import corrections, faults, opening, rebuilds, rejections
from phylostream.errors import PhylostreamError, UnreadableImageError
from phylostream.imaging.decoding import image_id
from phylostream.phylogeny.decode import decoded
from phylostream.phylogeny.lineage import Lineage
from phylostream.stages.stage import MAX_ATTEMPTS
from phylostream.store import tables, watches
from phylostream.store.database import OutageError
from phylostream.store.store import Store
from tests.pictures import copies
from tests.replay import trees_of
from tests.stages.bench import Bench, analyzed


def stored_file(folder, image):
    return folder / "objects" / image[:2] / image


def parents(trees):
    return {image: entry["parent"] for tree in trees.values() for image, entry in tree.items()}


def fail(*_, **__):
    raise KeyError


def die(*_, **__):
    raise SystemExit


HARMS = {
    "file_lost": lambda path: path.unlink(),
    "file_damaged": lambda path: path.write_bytes(path.read_bytes()[:3000]),
}


@pytest.mark.parametrize("victim", [0, 1])
@pytest.mark.parametrize("code", HARMS)
def test_a_bad_file_is_reported_harms_nothing_else_and_is_repaired_by_its_bytes(bench, tmp_path, code, victim):
    files = copies(1, 3)
    ids = bench.publish(files[:2])
    bench.write(watches.add, ids[victim], "")
    before = trees_of(bench.groups())[ids[0]]
    HARMS[code](stored_file(tmp_path, ids[victim]))
    bench.restart()
    [newcomer] = bench.publish(files[2:])

    after = trees_of(bench.groups())[ids[0]]
    assert {image: after[image]["parent"] for image in ids} == {image: before[image]["parent"] for image in ids}
    assert after[newcomer]["parent"] == ids[1] or after[newcomer]["confidence"] <= 0.5
    assert [(letter["image_id"], letter["code"]) for letter in bench.dead_letters()] == [(ids[victim], code)]
    assert (bench.status(ids[victim])["status"], bench.status(ids[victim])["code"]) == ("placed", code)
    assert (bench.count(tables.sightings), bench.count(tables.watches)) == (3, 1)
    with pytest.raises(UnreadableImageError):
        bench.store.objects.get(ids[victim])

    bench.redeliver()
    assert stored_file(tmp_path, ids[victim]).read_bytes() == files[victim]
    assert not bench.dead_letters() and not bench.status(ids[victim])["code"]
    assert parents(trees_of(bench.groups())) == parents(analyzed(files, tmp_path))
    assert bench.status(newcomer)["confidence"] > 0.5


def test_bytes_repair_a_file_whose_damage_nobody_has_noticed(bench, tmp_path):
    [data] = copies(1, 1)
    [image] = bench.publish([data])
    stored_file(tmp_path, image).write_bytes(data[::-1])
    bench.publish([data])
    assert stored_file(tmp_path, image).read_bytes() == data


def test_a_file_that_is_put_back_is_noticed(bench, tmp_path):
    [image] = bench.publish(copies(1, 1))
    stored_file(tmp_path, image).rename(tmp_path / "hidden")
    assert [fault.code for fault in faults.check_all(bench.store)] == ["file_lost"]
    (tmp_path / "hidden").rename(stored_file(tmp_path, image))
    faults.recheck(bench.store, "")
    assert not bench.dead_letters() and not bench.status(image)["code"]


def test_stores_that_do_not_belong_together_are_refused(tmp_path):
    ours, theirs = Store.at(tmp_path / "ours"), Store.at(tmp_path / "theirs")
    for store in (ours, theirs):
        opening.open_store(store)
    [image] = Bench(ours).publish(copies(1, 1))
    (tmp_path / "ours/objects").rename(tmp_path / "away")
    with pytest.raises(OutageError):  # while it runs, the loss of them all is an outage and not a thousand losses
        faults.read_file(ours, image)
    with pytest.raises(PhylostreamError, match="has none of this database's files"):
        opening.open_store(Store.at(tmp_path / "ours"))
    shutil.copytree(tmp_path / "theirs/objects", tmp_path / "ours/objects", dirs_exist_ok=True)
    with pytest.raises(PhylostreamError, match="belongs to another database"):
        opening.open_store(Store.at(tmp_path / "ours"))
    opening.open_store(Store.at(tmp_path / "ours"), adopt=True)
    opening.open_store(Store.at(tmp_path / "ours"))


@pytest.mark.parametrize(("harm", "code"), [(die, "crashed"), (fail, "internal_error")])
@pytest.mark.parametrize(
    ("topic", "target"),
    [
        ("images", "phylostream.stages.description.extract"),
        ("features", "phylostream.stages.detector.stored_index.StoredIndex.decide"),
    ],
)
def test_an_image_that_defeats_a_stage_keeps_its_sightings_and_can_be_resent(bench, topic, target, harm, code):
    original, poison = copies(1, 2)
    bench.publish([original])
    bench.send(poison, source="wire")
    bench.drain(*itertools.takewhile(lambda earlier: earlier != topic, bench.queues))
    bench.write(watches.add, image_id(poison), "")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(target, harm)
        kill_repeatedly(bench, topic) if harm is die else bench.settle()
    bench.restart()
    bench.settle()
    [letter] = bench.dead_letters()
    assert (letter["code"], letter["sighting"]["source"]) == (code, "wire")
    assert bench.status(image_id(poison))["status"] == "rejected"
    assert bench.members() == [[image_id(original)]]
    assert (bench.count(tables.sightings), bench.count(tables.watches)) == (2, 1)

    rejections.resend(bench.store, bench.rows(tables.dead_letters)[0].number)
    bench.settle()
    assert len(bench.groups()[0]["images"]) == 2 and bench.events()[-1]["data"]["watched"]
    assert not bench.dead_letters() and not bench.count(tables.inbox)


def kill_repeatedly(bench, topic):
    for _ in range(MAX_ATTEMPTS):
        bench.restart()
        with pytest.raises(SystemExit):
            bench.step(topic)


@pytest.mark.parametrize(("harm", "code"), [(die, "crashed"), (fail, "internal_error")])
def test_an_image_that_defeats_the_tree_is_placed_with_no_confidence_until_it_is_resent(bench, harm, code):
    original, poison = copies(1, 2)
    bench.publish([original])
    bench.send(poison)
    bench.drain("images", "features")
    make = decoded.DecodedImage.__init__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            decoded.DecodedImage, "__init__", lambda self, data: (harm if data == poison else make)(self, data)
        )
        if harm is die:
            kill_repeatedly(bench, "matches")
        bench.restart()
        bench.settle()
    status = bench.status(image_id(poison))
    assert (status["parent"], status["confidence"], status["code"]) == (image_id(original), 0, code)
    rejections.resend(bench.store, bench.rows(tables.dead_letters)[0].number)
    bench.settle()
    assert bench.status(image_id(poison))["confidence"] > 0.5 and not bench.dead_letters()


@pytest.mark.parametrize("broken", [["remove"], ["remove", "add"]])
def test_a_failure_while_healing_does_not_freeze_the_group(bench, broken):
    files = copies(1, 5)
    ids = bench.publish(files[:4])
    with pytest.MonkeyPatch.context() as patch:
        for name in broken:
            patch.setattr(Lineage, name, fail)
        bench.write(corrections.take_down, ids[0])
        bench.settle()
        assert bench.members() == [sorted(ids[1:])]
        [newcomer] = bench.publish(files[4:])
    assert bench.members() == [sorted([*ids[1:], newcomer])]
    assert bench.write(rebuilds.progress).failed_trees == (broken != ["remove"])
    for letter in bench.rows(tables.dead_letters)[:1]:
        rejections.resend(bench.store, letter.number)
    bench.settle()
    assert not bench.write(rebuilds.progress).failed_trees


def test_an_image_whose_record_never_comes_again_is_set_aside_and_its_bytes_bring_it_back(bench, monkeypatch):
    [data] = copies(1, 1)
    bench.send(data, source="first")
    monkeypatch.setattr("phylostream.stages.description.extract", die)
    with pytest.raises(SystemExit):
        bench.step("images")
    monkeypatch.undo()
    bench.queues["images"].clear()
    bench.write(rejections.set_aside_unstored, float("inf"))
    assert bench.status(image_id(data))["code"] == "file_lost"
    bench.publish([data], source="second")
    assert [each["source"] for each in bench.groups()[0]["images"][0]["sightings"]] == ["first", "second"]
