from collections import namedtuple

from hypothesis import given, settings
from hypothesis import strategies as st

from phylostream import terms
from phylostream.exports import spread

Seen = namedtuple("Seen", "seen_at image_id source text")
QUICK = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@QUICK
@given(st.lists(st.tuples(st.floats(0, 2e9) | st.floats(1e9, 1e9 + 1e5), st.sampled_from("abcdefghij")), min_size=1))
def test_a_chart_counts_every_sighting_once_in_the_bar_that_holds_its_time(drawn):
    sightings = [Seen(at, name, None, None) for at, name in sorted(drawn)]
    chart = spread.by_version(sightings)
    assert len(chart.bars) <= spread.MOST_BARS
    counts = [sum(bar.start <= seen.seen_at < bar.end for seen in sightings) for bar in chart.bars]
    assert [sum(bar.counts) for bar in chart.bars] == counts
    assert sum(counts) == len(sightings) and counts[chart.peak] == max(counts)


def test_one_old_sighting_does_not_squeeze_a_days_spread_into_one_bar():
    today = [Seen(1.7e9 + 600 * number, "a", None, None) for number in range(144)]
    chart = spread.by_version([Seen(1.35e9, "a", None, None), *today])
    assert chart.span == "half hour" and sum(chart.bars[chart.peak].counts) == 3


def test_retweets_make_one_claim():
    captions = ["Shark in NJ! http://t.example/1", "RT @ann: shark in nj http://t.example/2", "Shark in Miami", "@bob"]
    claims = spread.claims([Seen(at, "a", f"outlet {at}", text) for at, text in enumerate(captions)])
    assert [(claim.first, claim.sightings, claim.sources) for claim in claims] == [(0, 2, 2), (2, 1, 1)]


@QUICK
@given(st.text(max_size=40), st.text(max_size=12))
def test_a_sighting_is_found_by_its_own_caption_and_source(text, source):
    assert set(terms.of_query(text, source.strip())) <= set(terms.of_sighting(text, source.strip(), None, None))
