import pytest

from phylostream.curation import corrections, watching
from phylostream.store import tables, watches
from tests.pictures import copies

DEPARTURES = {
    "takedown": lambda connection, image: corrections.take_down(connection, image),
    "last sighting": lambda connection, _: corrections.remove_sighting(connection, "0"),
    "detach": lambda connection, image: corrections.detach(connection, image, [image]),
}


@pytest.mark.parametrize("departure", DEPARTURES)
def test_a_watch_outlasts_the_image_that_it_was_put_on(bench, departure):
    files = copies(1, 3)
    ids = [bench.send(data, sighting_id=str(number)) for number, data in enumerate(files)]
    bench.settle()
    bench.write(watches.add, ids[0], "the bridge")
    bench.write(DEPARTURES[departure], ids[0])
    bench.settle()
    bench.publish(files[2:])
    assert bench.events()[-1]["data"]["watched"]
    assert [watch.label for watch in bench.write(watches.of_group, ids[0])] == ["the bridge"]

    for _ in range(1 + (departure == "detach")):  # a detached image takes a watch of its own with it
        bench.write(watching.stop, ids[0])
    assert not bench.count(tables.watches)


def test_a_watch_ends_with_the_last_version(bench):
    ids = bench.publish(copies(1, 3))
    bench.write(watches.add, ids[0], "")
    for image in ids:
        assert bench.count(tables.watches) == 1
        bench.write(corrections.take_down, image)
    assert not bench.count(tables.watches)
