import pytest
from PIL import ImageOps

from phylostream.curation import corrections
from phylostream.stages import lookup
from phylostream.stages.phylogeny.lineages import Lineages
from phylostream.store import donors, tables, watches
from phylostream.store.donors import Ruling
from tests.drawings import side_by_side, with_inset
from tests.photos import encode, photo
from tests.replay import trees_of
from tests.stages.bench import analyzed

COFFEE, ASTRONAUT = encode(photo("coffee")), encode(photo("astronaut"))
_COLLAGE = side_by_side(photo("coffee"), photo("astronaut"))
COLLAGE, REPOST = encode(_COLLAGE), encode(ImageOps.scale(_COLLAGE, 0.8))
INSET = encode(with_inset(photo("coffee"), photo("astronaut")))


def donor_ids(bench):
    images = (image for group in bench.groups() for image in group["images"])
    return {image["id"]: {donor["id"] for donor in image["donors"]} for image in images if image["donors"]}


def link_events(bench):
    return [event["data"] for event in bench.events() if event["type"] == "phylostream.group.linked.v1"]


@pytest.mark.parametrize("files", [[COFFEE, ASTRONAUT, COLLAGE, REPOST], [INSET, COLLAGE, REPOST, ASTRONAUT, COFFEE]])
def test_the_service_finds_the_donors_that_analyze_does(bench, tmp_path, files):
    bench.publish(files)
    assert len(donor_ids(bench)) == len(files) - 2
    assert trees_of(bench.groups()) == analyzed(files, tmp_path)


def test_a_link_that_is_found_late_is_an_event_on_both_groups(bench):
    collage, repost = bench.publish([COLLAGE, REPOST])
    [coffee] = bench.publish([COFFEE])
    events = {event["group_id"]: event for event in link_events(bench)}
    assert events[coffee]["used_in"] == sorted([collage, repost])
    assert [change["id"] for change in events[collage]["changes"]] == [collage, repost]


def test_a_watch_follows_its_picture_into_composites(bench):
    [coffee] = bench.publish([COFFEE])
    bench.write(watches.add, coffee, "")
    collage, astronaut = bench.publish([COLLAGE, ASTRONAUT])
    watched = {event["data"]["image_id"]: event["data"]["watched"] for event in bench.events()}
    assert (watched[collage], watched[astronaut]) == (True, False)


@pytest.mark.parametrize("gone", [0, 2])
def test_a_takedown_takes_its_links_with_it(bench, gone):
    ids = coffee, astronaut, collage = bench.publish([COFFEE, ASTRONAUT, COLLAGE])
    bench.write(corrections.take_down, ids[gone])
    bench.settle()
    assert donor_ids(bench) == ({collage: {astronaut}} if ids[gone] == coffee else {})
    assert not any(ids[gone] in row for row in bench.rows(tables.donations))


def test_a_composite_keeps_its_link_if_another_copy_of_the_donor_is_held(bench):
    coffee, copy, collage = bench.publish([COFFEE, encode(ImageOps.scale(photo("coffee"), 0.9)), COLLAGE])
    [linked] = donor_ids(bench)[collage]
    bench.write(corrections.take_down, linked)
    bench.settle()
    assert donor_ids(bench) == {collage: {coffee, copy} - {linked}}


def test_a_detached_composite_keeps_its_links(bench):
    coffee, collage, repost = bench.publish([COFFEE, COLLAGE, REPOST])
    bench.write(corrections.detach, collage, [repost])
    bench.settle()
    assert donor_ids(bench) == {collage: {coffee}, repost: {coffee}}


def test_a_ruling_covers_later_reposts_and_can_be_taken_back(bench):
    coffee, collage = bench.publish([COFFEE, COLLAGE])
    assert bench.write(donors.rule, collage, coffee, Ruling.REJECTED) is None
    [repost] = bench.publish([REPOST])
    assert donor_ids(bench) == {}
    assert link_events(bench)[-1]["no_longer_used_in"] == [collage]
    assert lookup.search(bench.store, bench.index, Lineages(bench.store), encode(_COLLAGE, quality=70)).donors == []
    bench.write(donors.rule, collage, coffee, Ruling.CONFIRMED)
    bench.settle()
    assert [donor["confidence"] for donor in bench.status(repost)["donors"]] == [1]


def test_a_search_finds_sources_and_uses(bench):
    coffee, collage = bench.publish([COFFEE, COLLAGE])

    def search(data):
        return lookup.search(bench.store, bench.index, Lineages(bench.store), data)

    assert [donor.id for donor in search(REPOST).placement.donors] == [coffee]
    assert [donor.id for donor in search(encode(side_by_side(photo("chelsea"), photo("coffee")))).donors] == [coffee]
    assert [use.image_id for use in search(COFFEE).used_in] == [collage]
    assert [use.image_id for use in search(ASTRONAUT).used_in] == [collage]


def test_resaves_of_a_detached_image_follow_it(bench):
    original = photo("coffee")
    edited = ImageOps.scale(original.crop((12, 8, 590, 395)), 0.9)
    *old, detached = bench.publish(
        [encode(original, quality=quality) for quality in (95, 85, 75, 65)] + [encode(edited)]
    )
    bench.write(corrections.detach, old[0], [detached])
    resaves = bench.publish([encode(edited, quality=quality) for quality in (50, 60, 70, 80, 92)])
    again = bench.publish([encode(original, quality=55)])
    assert bench.members() == sorted([sorted(old + again), sorted([detached, *resaves])])
