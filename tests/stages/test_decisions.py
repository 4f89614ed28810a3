"""People's decisions hold against all that happens later, and can be undone."""

import time

import pytest
from pydantic import ValidationError

from phylostream.curation import deciding, retention, verdicts
from phylostream.decisions import Proposal
from phylostream.errors import RejectedError
from phylostream.imaging.decoding import image_id
from phylostream.stages.bridging import find_bridge
from phylostream.store import decision_log, groups, news, tables, visibility
from tests.pictures import copies, halves_then_whole
from tests.stages.test_donors import ASTRONAUT, COFFEE, COLLAGE, REPOST, donor_ids


def decide(bench, kind, **fields):
    bridge = None
    if kind == "join":
        bridge = find_bridge(bench.store, bench.index, fields["other_group_id"], fields["group_id"])
    made = bench.write(deciding.decide, Proposal(kind=kind, **fields), "desk", bridge)
    bench.settle()
    return made


def undo(bench, made):
    row, bridge = bench.write(decision_log.get, made.number), None
    if row.kind == "detach":
        bridge = find_bridge(bench.store, bench.index, row.other_group_id, row.group_id)
    undone = bench.write(deciding.undo, made.number, "editor", "a mistake", bridge)
    bench.settle()
    return undone


def parents(bench):
    return {image["id"]: image["parent"] for group in bench.groups() for image in group["images"]}


def test_a_set_root_outlasts_arrivals_restarts_and_a_rebuild_until_it_is_undone(bench):
    files = copies(1, 5)
    ids = bench.publish(files[:3])
    made = decide(bench, "root", image_id=ids[2])
    bench.restart()
    bench.publish(files[3:])
    bench.write(news.announce, ids[0], news.Repaired())
    bench.settle()
    assert [image for image, parent in parents(bench).items() if parent is None] == [ids[2]]
    assert bench.status(ids[2])["confidence"] == 1
    undo(bench, made)
    assert parents(bench)[ids[0]] is None and bench.status(ids[2])["confidence"] < 1


def test_a_set_parent_outlasts_a_merge_and_the_latest_decision_holds(bench):
    left, right, whole = halves_then_whole(2)
    ids = bench.publish([left, left + b"\0", right, right + b"\0", right + b"\0\0"])
    first = decide(bench, "parent", image_id=ids[0], parent_id=ids[1])
    decide(bench, "parent", image_id=ids[2], parent_id=ids[3])
    second = decide(bench, "parent", image_id=ids[2], parent_id=ids[4])
    bench.publish([whole])
    assert len(bench.groups()) == 1 and (parents(bench)[ids[0]], parents(bench)[ids[2]]) == (ids[1], ids[4])
    undo(bench, second)
    assert parents(bench)[ids[2]] == ids[3]
    with pytest.raises(RejectedError, match="descend from itself"):
        decide(bench, "parent", image_id=ids[1], parent_id=ids[0])
    undo(bench, first)
    with pytest.raises(RejectedError, match="undone already"):
        undo(bench, first)


def test_undoing_a_detach_takes_back_its_later_copies_too(bench):
    files = copies(1, 4)
    ids = bench.publish(files[:3])
    made = decide(bench, "detach", image_ids=[ids[2]])
    ids += bench.publish(files[3:])
    assert len(bench.groups()) == 2
    undo(bench, made)
    assert bench.members() == [sorted(ids)] and parents(bench)[ids[2]] == ids[1]
    assert not bench.count(tables.separations)


def test_unrelated_pictures_are_joined_and_parted_again_with_their_own_copies_and_verdicts(bench):
    ours, theirs = copies(1, 3), copies(2, 3)
    ids = bench.publish([*ours[:2], *theirs[:2]])
    decide(bench, "verdict", group_id=ids[2], verdict="staged")
    made = decide(bench, "join", group_id=ids[0], other_group_id=ids[2])
    later = bench.publish([ours[2], theirs[2]])
    assert bench.members() == [sorted(ids + later)]
    assert [each.verdict for each in bench.write(verdicts.of_group, ids[0])] == ["staged"]
    parted = undo(bench, made).other_group_id
    assert bench.members() == sorted([sorted([*ids[:2], later[0]]), sorted([*ids[2:], later[1]])])
    assert [len(bench.write(verdicts.of_group, each)) for each in (ids[0], parted)] == [0, 1]


def test_a_ruling_on_a_donor_covers_later_copies_and_is_undone(bench):
    coffee, astronaut, collage = bench.publish([COFFEE, ASTRONAUT, COLLAGE])
    decide(bench, "confirm_donor", image_id=collage, donor_id=coffee)
    rejection = decide(bench, "reject_donor", image_id=collage, donor_id=coffee)
    [repost] = bench.publish([REPOST])
    assert donor_ids(bench) == {collage: {astronaut}, repost: {astronaut}}
    undo(bench, rejection)
    confidences = {donor["id"]: donor["confidence"] for donor in bench.status(repost)["donors"]}
    assert confidences[coffee] == 1 > confidences[astronaut]


def test_a_later_copy_carries_the_verdicts_that_bear_on_it_and_no_others(bench):
    files = copies(1, 3)
    ids = bench.publish(files[:2], text="Flood in Leeds")
    decide(bench, "verdict", group_id=ids[0], verdict="unverified")
    final = decide(bench, "verdict", group_id=ids[0], verdict="authentic", url="https://checks.example/1")
    decide(bench, "verdict", group_id=ids[0], caption="Flood in York!", verdict="miscaptioned")
    decide(bench, "verdict", image_id=ids[1], verdict="doctored")

    def carried(data, text):
        bench.publish([data], text=text)
        return [each["verdict"] for each in bench.events()[-1]["data"]["verdicts"]]

    assert carried(files[0], "Flood in Leeds") == ["authentic"]
    assert carried(files[0], "RT @wire: flood in york https://t.example/a") == ["authentic", "miscaptioned"]
    assert carried(files[1], "Flood in Leeds") == ["authentic", "doctored"]
    undo(bench, final)
    assert carried(files[0], "Flood in Leeds") == ["unverified"]
    told = [event["data"]["decision"] for event in bench.events() if event["type"] == "phylostream.decision.made.v1"]
    assert [(each["actor"], each["kind"]) for each in told] == [("desk", "verdict")] * 4 + [("editor", "undo")]


def test_a_verdict_on_a_version_leaves_with_it_and_keeps_its_picture_from_expiring(bench):
    ids = bench.publish(copies(1, 3))
    decide(bench, "verdict", image_id=ids[2], verdict="doctored")
    new_id = decide(bench, "detach", image_ids=[ids[2]]).other_group_id
    assert [len(bench.write(verdicts.of_group, each)) for each in (ids[0], new_id)] == [0, 1]
    assert bench.write(retention.expire, time.time() + 1, False).images == 2
    assert bench.write(groups.get, new_id).member_count == 1


def test_a_graphic_mark_covers_later_copies(bench):
    files = copies(1, 2)
    [first] = bench.publish(files[:1])
    made = decide(bench, "graphic", group_id=first)
    [later] = bench.publish(files[1:])
    assert bench.write(visibility.is_graphic, later)
    undo(bench, made)
    assert not bench.write(visibility.is_graphic, later)


def test_a_whole_picture_is_taken_down_in_one_step_and_undoing_lifts_only_the_ban(bench):
    files, [other] = copies(1, 3), copies(2, 1)
    ids = bench.publish([*files, other], text="A caption")
    made = decide(bench, "takedown", group_id=ids[0])
    bench.publish(files)
    assert bench.members() == [[image_id(other)]]
    assert bench.count(tables.sightings) == bench.count(tables.sighting_terms) == 1
    undo(bench, made)
    assert bench.members() == [[image_id(other)]]
    bench.publish(files[:1])
    assert bench.status(ids[0])["status"] == "placed"


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"kind": "parent", "image_id": "a" * 64}, "needs parent_id"),
        ({"kind": "verdict", "verdict": "staged"}, "either a group_id or an image_id"),
        ({"kind": "root", "image_id": "a" * 64, "note": "why"}, "takes no note"),
        ({"kind": "note", "group_id": "a" * 64, "note": "a", "url": "javascript:alert(1)"}, "starts with https"),
        ({"kind": "graphic", "group_id": "the shark"}, "64 hexadecimal"),
    ],
)
def test_a_proposal_that_makes_no_sense_says_why(fields, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Proposal(**fields)
