"""A photo that is uploaded to be watched is published nowhere."""

from phylostream.curation import corrections, watching
from phylostream.imaging.decoding import image_id
from phylostream.imaging.thumbnails import thumbnail
from phylostream.store import tables, watches
from tests.pictures import copies
from tests.stages.test_donors import COFFEE, COLLAGE


def watch(bench, data, actor="desk"):
    bench.write(watching.watch_privately, image_id(data), actor, "mine.jpg", thumbnail(data, 1024), [])
    return image_id(data)


def test_only_its_copies_are_watched_and_nothing_tells_of_the_photo_itself(bench):
    files = copies(1, 3)
    photo = watch(bench, files[0])
    assert [len(bench.write(watching.everything, actor)) for actor in ("desk", "another")] == [1, 0]
    copy_ids = bench.publish([copies(2, 1)[0], *files[1:]])[1:]
    assert [event["data"]["watched"] for event in bench.events()] == [False, True, True]
    assert photo not in str(bench.events()) and sorted(copy_ids) in bench.members()
    assert [(each.image_id, each.origin_id) for each in bench.write(watching.everything, "desk")] == [
        (copy_ids[0], photo)
    ]
    bench.write(watching.stop, copy_ids[0], "desk")
    assert not bench.count(tables.private_photos) and not bench.count(tables.watches)


def test_a_composite_that_has_a_part_of_it_is_watched(bench):
    watch(bench, COFFEE)
    bench.publish([COLLAGE])
    assert bench.events()[-1]["data"]["watched"]


def test_a_takedown_erases_it(bench):
    bench.write(corrections.take_down, watch(bench, copies(1, 1)[0]))
    assert not bench.count(tables.private_photos)


def test_stopping_a_watch_twice_ends_nobody_elses(bench):
    [image] = bench.publish(copies(1, 1))
    for actor in ("desk", "night desk"):
        bench.write(watches.add, image, "", actor)
    for _ in range(2):
        bench.write(watching.stop, image, "desk")
    assert [each.actor for each in bench.write(watches.listed)] == ["night desk"]
