import json

import pytest

from phylostream.curation import admission, corrections
from phylostream.errors import RejectedError
from phylostream.messages import Sighting
from phylostream.store import inbox, tables
from tests.pictures import copies

SIGNED = "https://cdn.example/a.jpg?token=hunter2"


def everything_stored(bench):
    return repr([[tuple(row) for row in bench.rows(table)] for table in tables.metadata.sorted_tables])


def test_an_id_reused_with_other_bytes_is_a_dead_letter_or_is_refused(bench):
    first, second, third = (copies(seed, 1)[0] for seed in (1, 2, 3))
    ids = bench.publish([first, second], sighting_id="one")
    assert [(letter["code"], letter["image_id"]) for letter in bench.dead_letters()] == [("sighting_id_reused", ids[1])]
    admission.admit_file(bench.store.database, Sighting(sighting_id="waiting"), second)
    for sighting_id in ("one", "waiting"):
        with pytest.raises(RejectedError, match="already names"):
            admission.admit_file(bench.store.database, Sighting(sighting_id=sighting_id), third)
    bench.settle()
    assert bench.members() == sorted([image] for image in ids)


def test_an_id_reused_with_another_url_is_a_dead_letter_if_that_gives_other_bytes(bench):
    [image] = bench.publish(copies(1, 1), sighting_id="one", image_url=SIGNED)
    assert bench.write(admission.admit_url, Sighting(sighting_id="one", image_url=SIGNED + "3")).image_id == image
    bench.write(admission.admit_url, Sighting(sighting_id="one", image_url="https://cdn.example/b.jpg"))
    waiting = bench.write(inbox.of_sighting, "one")
    admission.fill(bench.store.database, waiting, [waiting.sighting], copies(2, 1)[0])
    assert [letter["code"] for letter in bench.dead_letters()] == ["sighting_id_reused"]


def test_a_secret_in_an_id_is_never_stored_and_either_form_of_the_id_removes_it(bench):
    [data] = copies(1, 1)
    for suffix in "abc":
        bench.publish([data], sighting_id=SIGNED + suffix)
    assert "hunter2" not in everything_stored(bench)
    shown = [each["sighting_id"] for each in bench.groups()[0]["images"][0]["sightings"]]
    assert bench.write(corrections.remove_sighting, SIGNED + "a") and bench.write(corrections.remove_sighting, shown[1])
    bench.redeliver()
    assert [each["sighting_id"] for each in bench.groups()[0]["images"][0]["sightings"]] == shown[2:]


@pytest.mark.parametrize("removed", [["private-1"], ["private-1", "private-2"]])
@pytest.mark.parametrize("is_published", [True, False])
def test_a_takedown_also_erases_the_ids_of_sightings_that_were_removed_before(bench, removed, is_published):
    [data] = copies(1, 1)
    for sighting_id in ("private-1", "private-2"):
        [image] = bench.publish([data], sighting_id=sighting_id)
    for sighting_id in removed:
        bench.write(corrections.remove_sighting, sighting_id)
    if is_published:
        bench.settle()
    bench.write(corrections.take_down, image)
    bench.settle()
    assert "private" not in everything_stored(bench)


def test_only_the_removals_topic_removes(bench):
    bench.publish(copies(1, 1), sighting_id="one")
    removal = json.dumps({"remove_sighting": "one"}).encode()
    bench.publish([removal])
    bench.publish(copies(2, 1), topic="removals")
    assert [letter["code"] for letter in bench.dead_letters()] == ["wrong_topic", "bad_record"]
    assert bench.count(tables.sightings) == 1
    bench.publish([removal], topic="removals")
    assert not bench.groups()
