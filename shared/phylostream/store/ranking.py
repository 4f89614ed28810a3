"""Which pictures are spreading: groups ranked by their recent sightings."""

import heapq
import itertools
import time
from collections import Counter
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    bindparam,
    case,
    cast,
    distinct,
    exists,
    func,
    literal,
    select,
)

from phylostream.store import archive
from phylostream.store.tables import groups, placements, sightings

BARS = 24  # in a sparkline
# Sightings of each version from which a picture that only one source carries is taken for its logo or placeholder.
REUSE = 3
# Sightings that count for each source or version. It lets an outlet run a photo twice, but not lift it alone.
REPEATS = 2
BANDS = (2**62, 64, 16, 4, 2, 1)  # groups are searched in bands of this many sightings, from the most
QUIET_SOURCE = 2000  # sightings, below which it is quicker to score all of a source's groups than to search the bands
LATEST = 50  # sightings of a group, from which the caption and the version that are spreading are told
SOURCES_SAMPLE = 2000  # the latest sightings, from which sources are suggested as filters

_REUSED = (groups.c.source_count == 1) & (groups.c.sighting_count >= REUSE * groups.c.size)
_BREADTH = case((groups.c.source_count > groups.c.size, groups.c.source_count), else_=groups.c.size)
_LATEST = (
    select(sightings.c.image_id, sightings.c.text)
    .where(sightings.c.group_id == bindparam("group"), sightings.c.seen_at >= bindparam("since"))
    .order_by(sightings.c.seen_at.desc())
    .limit(LATEST)
)


class Leader(NamedTuple):
    id: str
    root_id: str
    doctored: bool
    returned_at: float | None
    last_seen_at: float
    sightings: int  # this and the rest are for the period
    sources: int
    versions: int
    at_source: int
    activity: list[int]
    reused: bool
    latest: list[tuple[str, str | None]]  # the image and the caption of each of its last sightings


def spreading(connection: Connection, hours: int, source: str | None, limit: int) -> list[Leader]:
    since = time.time() - hours * 3600
    rows = _leaders(connection, since, source, limit)
    ids = [row.id for row in rows]
    activity = _activity(connection, ids, since, hours * 3600 // BARS)
    named_sources = _recent(func.count(distinct(sightings.c.source)), groups.c.source_count, since)
    images = _recent(func.count(distinct(sightings.c.image_id)), groups.c.size, since)
    own = sightings.c.group_id == groups.c.id, sightings.c.source == source, sightings.c.seen_at + 0 >= since
    at_source = select(func.count()).where(*own).scalar_subquery() if source else literal(0)
    counted = select(groups.c.id, named_sources, images, at_source).where(groups.c.id.in_(ids))
    counts = {group_id: (sources, versions, own) for group_id, sources, versions, own in connection.execute(counted)}
    return [
        Leader(
            row.id,
            row.root_id,
            row.doctored,
            row.returned_at,
            row.last_seen_at,
            row.recent,
            *counts[row.id],
            activity[row.id],
            bool(row.reused),
            [(seen.image_id, seen.text) for seen in connection.execute(_LATEST, {"group": row.id, "since": since})],
        )
        for row in rows
    ]


def busiest_sources(connection: Connection, limit: int) -> list[str]:
    shown = select(sightings.c.source).where(sightings.c.group_id.is_not(None))
    latest = shown.order_by(sightings.c.seen_at.desc()).limit(SOURCES_SAMPLE)
    return [name for name, _ in Counter(filter(None, connection.scalars(latest).all())).most_common(limit)]


def spelling_of(connection: Connection, source: str) -> str:
    """A source's name as it is stored, given in any case or in part. Of several, it is the busiest."""
    if connection.scalar(select(sightings.c.number).where(sightings.c.source == source).limit(1)):
        return source
    names = archive.sources_like(connection, source, SOURCES_SAMPLE)
    whole = [name for name in names if name.casefold() == source.casefold()]
    return next((name for name, _ in Counter(whole or names).most_common(1)), source)


def is_empty(connection: Connection) -> bool:
    return connection.scalar(select(placements.c.image_id).limit(1)) is None


def _recent(aggregate: ColumnElement[int], total: ColumnElement[int], since: float) -> ColumnElement[int]:
    """A count over a group's sightings in the period. Most groups lie wholly within it, and have the total ready."""
    counted = (
        select(aggregate).where(sightings.c.group_id == groups.c.id, sightings.c.seen_at >= since).correlate(groups)
    )
    return case((groups.c.first_seen_at >= since, total), else_=counted.scalar_subquery())


def _leaders(connection: Connection, since: float, source: str | None, limit: int) -> list[Any]:
    """The best groups. None scores more than its sightings ever, so the many small ones are seldom looked at."""
    recent = _recent(func.count(), groups.c.sighting_count, since)
    capped = (groups.c.source_count > 0) & (recent > REPEATS * _BREADTH)
    score = case((_REUSED, 0), (capped, REPEATS * _BREADTH), else_=recent).label("score")
    columns = groups.c["id", "root_id", "doctored", "returned_at", "source_count", "last_seen_at"]
    # Each `+ 0` keeps SQLite's planner off an index that would have it read all the rows of a busy day.
    active = select(*columns, score, recent.label("recent"), _REUSED.label("reused")).limit(limit)
    active = active.where(groups.c.size > 0, groups.c.last_seen_at + 0 >= since)
    carried = (sightings.c.group_id == groups.c.id) & (sightings.c.source == source)
    latest = groups.c.last_seen_at.desc()
    order = score.desc(), groups.c.source_count.desc(), latest
    if source:
        own = select(sightings.c.group_id).where(sightings.c.source == source, sightings.c.seen_at >= since)
        if len(group_ids := connection.scalars(own.limit(QUIET_SOURCE)).all()) < QUIET_SOURCE:
            return list(connection.execute(active.where(groups.c.id.in_(group_ids)).order_by(*order)))

    best: list[Any] = []
    for above, least in itertools.pairwise(BANDS):
        band = active.where(groups.c.sighting_count.between(least, above - 1))
        if least > 1:
            band = band.order_by(*order)
            band = band.where(exists().where(carried, sightings.c.seen_at + 0 >= since)) if source else band
        elif source:
            band = active.join_from(sightings, groups, carried).where(groups.c.sighting_count + 0 == 1)
            band = band.where(sightings.c.seen_at >= since).order_by(sightings.c.seen_at.desc())
        else:
            band = active.where(groups.c.sighting_count == 1, groups.c.last_seen_at >= since).order_by(latest)
        best += connection.execute(band)
        best = heapq.nlargest(limit, best, key=lambda row: (row.score, row.source_count, row.last_seen_at))
        if len(best) == limit and best[-1].score >= least:
            break
    return best


def _activity(connection: Connection, ids: list[str], since: float, seconds: int) -> dict[str, list[int]]:
    """Each group's sightings in successive spans of `seconds`."""
    bar = (cast(sightings.c.seen_at - since, BigInteger) // seconds).label("bar")
    counts = select(sightings.c.group_id, bar, func.count()).group_by(sightings.c.group_id, bar)
    activity = {group_id: [0] * BARS for group_id in ids}
    for group_id, index, count in connection.execute(
        counts.where(sightings.c.group_id.in_(ids), sightings.c.seen_at >= since)
    ):
        activity[group_id][min(index, BARS - 1)] += count
    return activity
