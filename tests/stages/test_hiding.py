import json

from phylostream.curation import corrections, hiding
from phylostream.store import sightings, tables, visibility, watches
from tests.photos import family

ORIGINAL, COPY = family(0, 2)


def shown(bench):
    return sorted(
        each["sighting_id"] for group in bench.groups() for image in group["images"] for each in image["sightings"]
    )


def set_hidden(bench, sighting_id, hidden):
    bench.write(hiding.set_hidden, sighting_id, hidden)
    bench.settle()


def test_a_hidden_sighting_is_nowhere_to_be_read_and_returns_whole(bench):
    bench.publish([ORIGINAL], sighting_id="kept")
    [image] = bench.publish([COPY], sighting_id="away", text="private words", source="@away")
    bench.write(watches.add, image, "")
    before = bench.groups()
    set_hidden(bench, "away", True)
    bench.redeliver()
    assert shown(bench) == ["kept"] and "private words" not in json.dumps(bench.events())
    assert bench.write(visibility.is_withheld, image) and not bench.write(sightings.earliest_of_image, image)
    for _ in range(2):
        set_hidden(bench, "away", False)
    assert bench.groups() == before and bench.count(tables.watches) == 1
    assert bench.events()[-1]["data"]["sighting"]["text"] == "private words"


def test_a_sighting_can_be_hidden_before_it_arrives_and_by_a_record(bench):
    bench.send(b'{"hide_sighting": "early"}', "removals")
    bench.publish([ORIGINAL], sighting_id="early", text="private words")
    assert not shown(bench) and "private words" not in json.dumps(bench.events())
    bench.send(b'{"hide_sighting": "early", "hidden": false}', "removals")
    bench.send(b'{"hide_sighting": "early"}')
    bench.settle()
    assert shown(bench) == ["early"]
    assert [letter["code"] for letter in bench.dead_letters()] == ["wrong_topic"]


def test_hiding_and_showing_before_the_event_counts_it_once(bench):
    bench.send(ORIGINAL, sighting_id="quick")
    bench.drain("images", "features")
    for hidden in (True, False):
        bench.write(hiding.set_hidden, "quick", hidden)
    bench.settle()
    assert shown(bench) == ["quick"]


def test_a_hidden_sighting_keeps_its_image_and_can_still_be_removed(bench):
    for sighting_id in ("away", "deleted"):
        bench.publish([ORIGINAL], sighting_id=sighting_id)
    set_hidden(bench, "away", True)
    bench.write(corrections.remove_sighting, "deleted")
    bench.settle()
    assert bench.count(tables.images) == 1
    bench.write(corrections.remove_sighting, "away")
    set_hidden(bench, "away", False)
    assert [bench.count(table) for table in (tables.images, tables.sightings, tables.hidden_sightings)] == [0, 0, 0]
