import time
from random import Random

import pytest

from phylostream.store import ranking
from phylostream.store.database import Database
from phylostream.store.tables import groups, placements, sightings
from phylostream_services.monitor.views import spreading


@pytest.fixture(params=["sqlite", "postgresql"])
def connection(request, tmp_path):
    on_server = request.param == "postgresql"
    database = Database(request.getfixturevalue("postgresql").new_database() if on_server else tmp_path / "test.db")
    database.migrate()
    with database.write() as connection:
        yield connection
    database.engine.dispose()


def add(connection, name, sources, hours_ago=0.5, versions=1):
    """A group with a sighting for each letter of `sources`."""
    ages = hours_ago if isinstance(hours_ago, list) else [hours_ago] * len(sources)
    times = [time.time() - 3600 * age for age in ages]
    counts = {"size": versions, "sighting_count": len(sources), "source_count": len(set(sources))}
    connection.execute(groups.insert().values(id=name, first_seen_at=min(times), last_seen_at=max(times), **counts))
    connection.execute(placements.insert().values(group_id=name, image_id=name))
    for index, (source, at) in enumerate(zip(sources, times, strict=True)):
        seen = {"source": source, "seen_at": at, "observed_at": time.time()}
        connection.execute(
            sightings.insert().values(sighting_id=f"{name}{index}", image_id=name, group_id=name, **seen)
        )


def ranked(connection, hours=24, source=None, limit=10):
    return [group["id"] for group in spreading(connection, hours, source, limit)["groups"]]


def test_recent_sightings_rank_a_picture_and_old_ones_do_not(connection):
    add(connection, "archive", "abcdefgh", hours_ago=9000)
    add(connection, "fading", "abcde", hours_ago=[50, 40, 30, 20.5, 0.5])
    add(connection, "rising", "abc")
    add(connection, "single", "d", hours_ago=5)
    assert ranked(connection) == ["rising", "fading", "single"]
    assert ranked(connection, hours=72) == ["fading", "rising", "single"]
    assert ranked(connection, hours=1) == ["rising", "fading"]
    assert ranked(connection, source="d") == ["fading", "single"]
    fading = spreading(connection, 24, None, 10)["groups"][1]
    assert (fading["sightings"], fading["sources"], fading["earliest"]["source"]) == (2, 2, "a")
    assert fading["activity"] == [0, 0, 0, 1] + [0] * 19 + [1]


def test_a_short_list_is_the_top_of_the_long_one(connection, monkeypatch):
    rng = Random(0)
    for number in range(40):
        sources = rng.choices("abcdefghijklmnop"[: rng.choice([1, 3, 16])], k=rng.choice([1, 1, 2, 3, 5, 20, 70]))
        add(connection, f"{number}-", sources, [rng.uniform(0, 60) for _ in sources])
    for source in (None, "c"):
        everything = ranked(connection, source=source, limit=100)
        monkeypatch.setattr(ranking, "QUIET_SOURCE", 0 if source else ranking.QUIET_SOURCE)
        assert all(ranked(connection, source=source, limit=limit) == everything[:limit] for limit in range(1, 30))


def test_a_placeholder_does_not_top_the_list(connection):
    add(connection, "placeholder", "a" * 40, versions=2)
    add(connection, "logo of two sister outlets", "ab" * 20)
    add(connection, "news", "abcde")
    add(connection, "one outlet's edits", "aaa", versions=3)
    add(connection, "single", "b")
    assert ranked(connection) == ["news", "logo of two sister outlets", "one outlet's edits", "single", "placeholder"]


def test_a_picture_that_is_back_shows_what_is_spreading_now_and_counts_only_that(connection):
    add(connection, "old", "abcdeff", hours_ago=[90_000, 89_999, 89_998, 0.5, 0.4, 0.3, 0.2], versions=3)
    connection.execute(groups.update().values(returned_at=time.time() - 1800))
    is_recent = sightings.c.seen_at > time.time() - 3600
    connection.execute(sightings.update().values(text="Sandy, 2012"))
    connection.execute(sightings.update().where(is_recent).values(text="Today's storm", image_id="new"))
    [row] = spreading(connection, 1, "f", 10)["groups"]
    assert (row["caption"], row["image"], row["resurfaced"]) == ("Today's storm", "new", True)
    assert (row["sightings"], row["sources"], row["versions"], row["at_source"]) == (4, 3, 1, 2)
