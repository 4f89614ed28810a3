"""How fast pictures spread, counted in distinct sources, so that one account cannot lift a picture alone."""

from collections import defaultdict

from sqlalchemy import Connection, func, select

from phylostream.store.rows import SightingRow
from phylostream.store.sightings import SELECT
from phylostream.store.tables import sightings

HOUR = 3600
SAMPLE = 20_000  # the latest sightings, from which a usual rate is taken

_IS_LIVE = sightings.c.archived.is_(None)


def recent_sources(connection: Connection, group_id: str, since: float) -> int:
    """An archive's rows are left out, since those without a date would seem to be of now."""
    recent = sightings.c.group_id == group_id, sightings.c.seen_at >= since, _IS_LIVE
    return connection.execute(select(func.count(sightings.c.source.distinct())).where(*recent)).scalar_one()


def hourly_sources(
    connection: Connection, since: float, until: float, group_id: str | None = None
) -> dict[tuple[str, int], int]:
    """By group, and by whole hours before `until`. Hours with no sighting are absent."""
    period = select(*sightings.c["group_id", "seen_at", "source"]).where(sightings.c.seen_at.between(since, until))
    period = period.where(sightings.c.group_id == group_id if group_id else sightings.c.group_id.is_not(None))
    sources = defaultdict[tuple[str, int], set[str]](set)
    for group, seen_at, source in connection.execute(period.order_by(sightings.c.seen_at.desc()).limit(SAMPLE)):
        sources[group, int((until - seen_at) // HOUR)].add(source)
    return {key: len(names) for key, names in sources.items()}


def seen_before(connection: Connection, sighting: SightingRow) -> float | None:
    """The latest time of those of its group's sightings that arrived before it."""
    earlier = select(sightings.c.seen_at).where(sightings.c.group_id == sighting.group_id)
    earlier = earlier.where(sightings.c.number + 0 < sighting.number)  # the `+` keeps the planner on the index of times
    return connection.scalar(earlier.order_by(sightings.c.seen_at.desc()).limit(1))


def latest_live(connection: Connection, image_id: str) -> SightingRow | None:
    published = SELECT.where(sightings.c.image_id == image_id, sightings.c.group_id.is_not(None), _IS_LIVE)
    row = connection.execute(published.order_by(sightings.c.number.desc()).limit(1)).first()
    return SightingRow._make(row) if row else None
