import contextlib
from random import Random

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from phylostream.curation import admission, corrections, erasure
from phylostream.errors import RejectedError
from phylostream.features.extraction import extract
from phylostream.imaging.decoding import image_id
from phylostream.messages import Sighting
from phylostream.phylogeny.lineage import Lineage
from phylostream.stages import description
from phylostream.store import sightings, tables, uploads
from phylostream.store.database import NotFoundError
from tests.pictures import copies, halves_then_whole
from tests.stages.bench import files_held


def test_the_migration_makes_the_tables_that_the_code_declares(bench):
    options = {"include_name": lambda name, *_: not (name or "").startswith("sighting_search")}  # each database's own
    differences = bench.write(
        lambda connection: compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata)
    )
    assert differences == []


def test_a_transaction_that_fails_leaves_nothing(bench):
    def fail(connection):
        corrections.take_down(connection, "0" * 64)
        raise KeyError

    with pytest.raises(KeyError):
        bench.write(fail)
    assert not bench.count(tables.images)


@pytest.mark.parametrize("parts", [2, 2 * uploads.PARTS_AT_ONCE])
def test_a_waiting_upload_comes_back_whole_and_a_takedown_deletes_all_its_parts(bench, parts):
    kept, banned = (Random(seed).randbytes(parts * uploads.PART_BYTES + seed) for seed in (0, 1))
    for data in (kept, banned):
        admission.admit_file(bench.store.database, Sighting(), data)
    bench.empty_trash()
    assert [bench.write(uploads.read, row.upload, row.length) for row in bench.rows(tables.inbox)] == [kept, banned]
    bench.write(corrections.take_down, image_id(banned))
    with pytest.raises(RejectedError):
        admission.admit_file(bench.store.database, Sighting(), banned)
    bench.empty_trash()
    assert b"".join(part.data for part in bench.rows(tables.upload_parts)) == kept


def test_a_takedown_erases_many_sightings_in_turns_and_deletes_its_file_outside_the_lock(bench, monkeypatch):
    monkeypatch.setattr(erasure, "ROWS_AT_ONCE", 3)
    [image, *_] = bench.publish(copies(1, 1) * 10, text="secret")
    left, write, delete = [], bench.store.database.write, bench.store.objects.delete

    @contextlib.contextmanager
    def counted():
        with write() as connection:
            yield connection
            left.append(sightings.count_of_image(connection, image))

    def delete_beside_a_writer(image):
        assert not bench.store.database._writer.locked()
        delete(image)

    monkeypatch.setattr(bench.store.database, "write", counted)
    monkeypatch.setattr(bench.store.objects, "delete", delete_beside_a_writer)
    bench.write(corrections.take_down, image)
    assert erasure.erase(bench.store, [image])
    assert left[:5] == [10, 7, 4, 1, 0]
    bench.redeliver()
    assert "secret" not in repr(bench.events()) and not bench.count(tables.sightings)


def test_a_takedown_leaves_only_the_ban_and_nothing_brings_the_image_back(bench, tmp_path):
    files = copies(1, 4)
    ids = [bench.send(data, text=f"caption {number}") for number, data in enumerate(files)]
    bench.settle()
    bench.write(corrections.take_down, ids[0])
    bench.settle()
    assert bench.events()[-1]["data"]["removed"] == [ids[0]]
    bench.restart()
    bench.redeliver()
    bench.publish(files[:1])

    assert bench.members() == [sorted(ids[1:])]
    assert bench.status(ids[0])["status"] == "removed"
    assert files_held(tmp_path) == set(ids[1:])
    for table in tables.metadata.sorted_tables:
        assert "caption 0" not in repr([tuple(row) for row in bench.rows(table)]) + repr(bench.events()), table
    for table in (tables.features, tables.nodes, tables.cells, tables.placements):
        assert ids[0] not in [value for row in bench.rows(table) for value in row[table is not tables.features : 3]]
    assert [row.entries for row in bench.rows(tables.index_log) if row.image_id == ids[0]] == [b""]
    bench.index.catch_up()
    assert len(bench.index) == 3
    bench.store.database.erase_deleted()
    assert not any(b"caption 0" in path.read_bytes() for path in tmp_path.glob("phylostream.db*"))


@pytest.mark.parametrize("stages_done", range(3))
def test_a_takedown_stops_an_image_that_is_in_flight(bench, tmp_path, stages_done):
    original, copy = copies(1, 2)
    bench.publish([original])
    bench.send(copy)
    bench.drain(*list(bench.queues)[:stages_done])
    bench.write(corrections.take_down, image_id(copy))
    bench.settle()
    assert bench.members() == [[image_id(original)]]
    assert files_held(tmp_path) == {image_id(original)}
    assert len(bench.events()) == 1


def test_a_takedown_during_extraction_leaves_no_file(bench, tmp_path, monkeypatch):
    def overtaken(data):
        bench.write(corrections.take_down, image_id(data))
        bench.empty_trash()
        return extract(data)

    monkeypatch.setattr(description, "extract", overtaken)
    bench.publish(copies(1, 1))
    assert not files_held(tmp_path) and not bench.count(tables.features)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_takedown_while_the_tree_is_being_worked_out_is_not_undone(bench, monkeypatch, victim):
    files, add = copies(1, 2), Lineage.add
    bench.publish(files[:1])

    def overtaken(lineage, member):
        monkeypatch.undo()
        bench.write(corrections.take_down, image_id(files[victim]))
        bench.empty_trash()
        return add(lineage, member)

    monkeypatch.setattr(Lineage, "add", overtaken)
    bench.publish(files[1:])
    assert bench.members() == [[image_id(files[1 - victim])]]
    assert not bench.dead_letters()


@pytest.mark.parametrize("during_healing", [False, True])
def test_a_tree_heals_from_several_takedowns_without_the_files_of_any(bench, monkeypatch, during_healing):
    ids, remove = bench.publish(copies(1, 14)), Lineage.remove
    bench.restart()

    def take_down(images):
        for image in images:
            bench.write(corrections.take_down, image)
            bench.empty_trash()

    def overtaken(lineage, leaving):
        monkeypatch.undo()
        take_down(ids[2:12])
        return remove(lineage, leaving)

    take_down(ids[1:2] if during_healing else ids[1:12])
    if during_healing:
        monkeypatch.setattr(Lineage, "remove", overtaken)
    bench.settle()
    assert bench.members() == [sorted([ids[0], *ids[12:]])]
    assert not bench.dead_letters()


def test_a_removed_sighting_stays_removed_and_an_image_goes_unbanned_with_its_last(bench, tmp_path):
    [data] = copies(1, 1)
    for name in ("first", "second"):
        bench.send(data, sighting_id=name, source=name)
    bench.send(b'{"remove_sighting": "late"}', "removals")
    bench.send(data, sighting_id="late")
    bench.settle()
    bench.send(b'{"remove_sighting": "first"}', "removals")
    bench.settle()
    bench.redeliver()
    assert [sighting["source"] for sighting in bench.groups()[0]["images"][0]["sightings"]] == ["second"]
    assert bench.events()[0]["data"]["sighting"] is None
    assert bench.events()[-1]["data"]["removed_sighting_id"] == "first"

    bench.write(corrections.remove_sighting, "second")
    bench.settle()
    assert not bench.groups() and not files_held(tmp_path)
    bench.publish([data])
    assert bench.members() == [[image_id(data)]]


def test_detached_images_never_rejoin_even_when_a_later_image_links_them(bench):
    left, right, whole = halves_then_whole(2)
    ids = bench.publish([left, right, whole])
    group_id = bench.status(ids[0])["group_id"]
    with pytest.raises(RejectedError, match="leave at least one"):
        bench.write(corrections.detach, group_id, ids)
    with pytest.raises(NotFoundError):
        bench.write(corrections.detach, group_id, ["0" * 64])
    new_id = bench.write(corrections.detach, group_id, ids[:1])
    bench.settle()
    bench.restart()
    bench.publish([whole + b"\0"])
    assert sorted(map(len, bench.members())) in ([1, 3], [2, 2])
    assert (bench.status(ids[0])["group_id"], bench.status(ids[1])["group_id"]) == (new_id, group_id)


def test_a_source_that_leaves_with_a_detached_image_counts_again_when_it_returns(bench):
    original, copy = copies(1, 2)
    group_id = bench.send(original, source="first")
    bench.send(copy, source="second")
    bench.settle()
    bench.write(corrections.detach, group_id, [image_id(copy)])
    bench.send(original, source="second")
    bench.settle()
    assert [group.source_count for group in bench.rows(tables.groups)] == [2, 1]
