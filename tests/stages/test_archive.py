"""Both databases find the same groups, by words in any script, outlets, URLs and dates."""

import itertools
from datetime import UTC, datetime
from random import Random

import pytest

from phylostream.curation import corrections, hiding
from phylostream.exports import spread
from phylostream.limits import SILENCE
from phylostream.store import archive, groups, reading
from phylostream.store.archive import Traits, Wanted
from tests.pictures import copies

SEEN = {
    "shark": {"text": "A shark swims in New Jersey #HurricaneSandy", "source": "The Daily Planet"},
    "café": {"text": "Inondation au CAFÉ de l'Étoile", "page_url": "https://www.news.example/a/b/?utm_source=x&id=7"},
    "tokyo": {"text": "東京で大地震が発生しました", "source": "NHK"},
    "cairo": {"text": "فَيَضان في القاهرة", "source": "Planète"},
    "delhi": {"text": "दिल्ली में बाढ़", "source": "AP"},
}
SEARCHES = [
    ({"words": "jersey SHARK"}, {"shark"}),
    ({"words": "sandy"}, {"shark"}),
    ({"words": "#hurricanesandy"}, {"shark"}),
    ({"words": "shark tokyo"}, set()),
    ({"words": "cafe etoile"}, {"café"}),
    ({"words": "地震"}, {"tokyo"}),
    ({"words": "京"}, {"tokyo"}),
    ({"words": "فيضان"}, {"cairo"}),
    ({"words": "बाढ़"}, {"delhi"}),
    ({"words": "http://news.example/a/b?id=7"}, {"café"}),
    ({"words": "https://news.example/a/c"}, set()),
    ({"words": "news.example"}, {"café"}),
    ({"words": "nhk"}, {"tokyo"}),
    ({"words": "\" OR * ' ; --"}, set()),
    ({"words": "%"}, set()),
    ({"source": "PLANET"}, {"shark", "cairo"}),
    ({"source": "aily pl"}, {"shark"}),
    ({"source": "planet", "since": 0}, {"shark", "cairo"}),
    ({"words": "shark", "until": 0}, set()),
    ({"source": "ap"}, {"delhi"}),
    ({"source": "planet", "words": "shark"}, {"shark"}),
]


def found(bench, sort="founded", after=None, limit=100, traits=Traits(), **wanted):  # noqa: B008  (it is frozen)
    rows = bench.write(archive.find_groups, Wanted(**wanted), traits, sort, after, limit)
    assert all(seen.group_id == row.id and seen.seen_at >= wanted.get("since", 0) for row, seen in rows.items())
    return list(rows)


def dated(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def test_words_outlets_and_addresses_are_found_by_either_plan(bench, monkeypatch):
    names = {bench.publish(copies(seed, 1), **said)[0]: name for seed, (name, said) in enumerate(SEEN.items())}
    for many in (10_000, 0):
        monkeypatch.setattr(archive, "MANY_SIGHTINGS", many)
        monkeypatch.setattr(archive, "SCATTERED", many)
        for wanted, expected in SEARCHES:
            assert {names[row.id] for row in found(bench, **wanted)} == expected, wanted


def test_what_is_removed_or_hidden_is_not_found(bench):
    [data] = copies(1, 1)
    for name in ("kept", "removed", "hidden"):
        bench.publish([data], sighting_id=name, text=name)
    bench.write(corrections.remove_sighting, "removed")
    bench.write(hiding.set_hidden, "hidden", True)
    bench.settle()
    assert [len(found(bench, words=name)) for name in ("kept", "removed", "hidden")] == [1, 0, 0]


def test_pages_cover_each_order_once_and_dates_mean_a_sighting_within_them(bench):
    rng, days = Random(0), {}
    for seed in range(6):
        own = [rng.randrange(10_000, 10_004) for _ in range(rng.randint(1, 3))]
        for day in own:
            [image] = bench.publish(copies(seed, 1), published_at=dated(day * 86_400))
        days[image] = own
    keys = {"spread": lambda own: -len(own), "first_seen": min, "last_seen": lambda own: -max(own)}
    for sort, key in keys.items():
        listed, after = [], None
        while page := found(bench, sort, after, limit=2):
            listed, after = listed + [row.id for row in page], archive.cursor_of(page[-1], sort)
        assert sorted(listed) == sorted(days) and [key(days[each]) for each in listed] == sorted(
            map(key, days.values())
        )
    for day in range(10_000, 10_004):
        within = found(bench, since=day * 86_400, until=(day + 1) * 86_400)
        assert {row.id for row in within} == {image for image, own in days.items() if day in own}


@pytest.mark.parametrize("seed", range(3))
def test_the_latest_return_is_right_in_whatever_order_sightings_come(bench, seed):
    rng, [data] = Random(seed), copies(1, 1)
    times = list(itertools.accumulate(rng.choice([0.3, 0.7, 1.4]) * SILENCE for _ in range(8)))
    for seconds in rng.sample(times, len(times)):
        [image] = bench.publish([data], published_at=dated(1e9 + round(seconds)))
        seen = bench.write(reading.read_group, image, reading.Sightings.ALL).sightings
        expected = None if (back := spread.return_of(seen)) is None else seen[back].seen_at
        assert bench.write(groups.get, image).returned_at == expected == bench.write(groups.recount, image).returned_at
        assert len(found(bench, traits=Traits(resurfaced=True))) == (expected is not None)
