"""Features from another codebook, in the orders of events that a running service makes hard to arrange."""

import pytest

from phylostream.curation import corrections, rebuilds
from phylostream.imaging.decoding import image_id
from phylostream.stages import description
from phylostream.stages.detector import reindexing
from phylostream.stages.stage import MAX_ATTEMPTS
from phylostream.store import groups, ledger, tables
from tests.pictures import copies
from tests.replay import trees_of


def outdate(bench):
    def change(connection):
        connection.execute(tables.images.update().values(codebook="earlier"))
        connection.execute(tables.features.update().values(model="earlier", data=b"unreadable"))
        connection.execute(tables.groups.update().values(model="earlier"))
        connection.execute(tables.cells.update().values(data=b"unreadable"))
        ledger.set_fact(connection, "blind", {"after_group": groups.last_number(connection)})

    bench.write(change)
    bench.restart()


def die(*_):
    raise SystemExit


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_copies_that_came_while_a_picture_was_out_of_the_index_end_up_in_its_group(bench, is_interrupted):
    files = copies(1, 5)
    [original] = bench.publish(files[:1])
    outdate(bench)
    bench.publish(files[1:])
    assert len(bench.groups()) == 2
    if is_interrupted:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(reindexing, "_merge_with_a_blind_group", die)
            bench.finish_upgrade()
    bench.finish_upgrade()
    [group] = bench.groups()
    assert (group["id"], [image["parent"] for image in group["images"]]) == (
        original,
        [None, *map(image_id, files[:4])],
    )
    assert bench.write(rebuilds.founded_blind_after) is None


def test_a_rebuild_that_changes_nothing_tells_nobody_and_keeps_a_detach(bench):
    ids = bench.publish(copies(1, 4))
    bench.write(corrections.detach, ids[0], ids[3:])
    bench.settle()
    outdate(bench)
    bench.finish_upgrade()
    before = trees_of(bench.groups()), bench.events()
    outdate(bench)
    bench.finish_upgrade()
    assert (trees_of(bench.groups()), bench.events()) == before
    assert sorted(map(len, bench.members())) == [1, 3]


def test_an_image_that_waited_for_the_detector_is_described_again(bench):
    bench.send(copies(1, 1)[0])
    bench.drain("images")
    outdate(bench)
    bench.publish(copies(1, 2)[1:])
    assert list(map(len, bench.members())) == [2]


def test_a_file_that_kills_the_rebuild_is_reported_and_the_rest_is_finished(bench, monkeypatch):
    files = [copies(seed, 1)[0] for seed in range(3)]
    ids, extract = bench.publish(files), description.extract
    outdate(bench)
    monkeypatch.setattr(description, "extract", lambda data: (die if data == files[1] else extract)(data))
    for _ in range(MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            bench.finish_upgrade()
    bench.finish_upgrade()
    assert [(letter["image_id"], letter["code"]) for letter in bench.dead_letters()] == [(ids[1], "crashed")]
    assert bench.write(rebuilds.progress).features == 0 and len(bench.groups()) == 3
