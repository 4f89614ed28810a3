"""What dates and people's pins may, and may not, do to a tree."""

import math
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from phylostream.geometry import Member
from phylostream.messages import SURE
from phylostream.phylogeny.accuracy import ancestors
from phylostream.phylogeny.lineage import Lineage
from phylostream.phylogeny.pins import pins_in_force
from phylostream.phylogeny.solve.timing import HOUR, head_start
from tests.phylogeny import scenes

FAMILY = scenes.family(6, side=256)
IMAGES, MEMBERS = scenes.images(FAMILY), scenes.members(FAMILY)
DAY = 24 * HOUR
times = st.none() | st.floats(0, 2e9)


def lead_of(first, second):
    """The log-odds that times add to the first being the second's parent, rather than its child."""
    members = [Member("", (1, 1), np.eye(3), None, *each) for each in (first, second)]
    forward, backward = head_start(members, np.array([0, 1]), np.array([1, 0]))
    return forward - backward


@settings(derandomize=True, database=None)
@given(times, times, times, times)
def test_no_dates_can_reverse_a_sure_edge(stated, observed, other_stated, other_observed):
    assert abs(lead_of((stated, observed), (other_stated, other_observed))) < math.log(SURE / (1 - SURE))


def test_two_days_count_for_much_and_arrival_within_an_hour_for_nothing():
    assert lead_of((0, 9 * DAY), (2 * DAY, 3 * DAY)) > math.log(6)
    assert 0 < lead_of((None, 0), (None, 2 * DAY)) < lead_of((0, None), (2 * DAY, None))
    assert lead_of((None, 0), (None, HOUR)) == 0
    assert lead_of((DAY, DAY + 60), (None, DAY)) > 0


def test_a_forged_date_does_not_take_the_root():
    lineage = Lineage(IMAGES)
    lineage.extend([replace(member, stated_at=0 if place == 3 else 1e9) for place, member in enumerate(MEMBERS)])
    assert scenes.parents(lineage.placements) == scenes.truth(FAMILY)


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=4), st.booleans(), st.integers(0, 5))
def test_pins_hold_whenever_they_are_made_and_leave_no_trace_when_undone(wishes, before_arrival, removed):
    members = list(MEMBERS)
    for child, parent in wishes:
        members[child] = replace(members[child], pinned=members[parent].image_id)
    lineage = Lineage(IMAGES)
    lineage.extend(members if before_arrival else MEMBERS)
    for member in members:
        lineage.redate(member)

    def assert_obeyed():
        found = scenes.parents(lineage.placements)
        assert len({[each, *ancestors(found, each)][-1] for each in found}) == 1
        pinned = {
            members[child].image_id: None if child == parent else members[parent].image_id
            for child, parent in pins_in_force(members).items()
        }
        assert {key: placed.parent for key, placed in lineage.placements.items() if placed.confidence == 1} == pinned
        assert all(placed.edits for placed in lineage.placements.values() if placed.parent)

    assert_obeyed()
    if before_arrival:
        lineage.remove([members.pop(removed).image_id])
        assert_obeyed()
    else:
        for member in MEMBERS:
            lineage.redate(member)
        assert scenes.parents(lineage.placements) == scenes.truth(FAMILY)
