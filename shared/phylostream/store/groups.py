"""The record of each group: its revision, its totals, and the model that made its tree."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from phylostream.limits import SILENCE
from phylostream.store.database import NotFoundError
from phylostream.store.rows import GroupRow, SightingRow, digest, select_row
from phylostream.store.tables import (
    HAS_EDGES,
    HAS_MEMBERS,
    STANDS,
    decisions,
    groups,
    images,
    news,
    placements,
    sightings,
    watches,
)

SELECT = select_row(GroupRow, groups)
_THIS = groups.c.id == bindparam("group")
_GET, _INSERT, _UPDATE = SELECT.where(_THIS), groups.insert(), groups.update().where(_THIS)
_RESIZE = _UPDATE.values(member_count=groups.c.member_count + bindparam("change"))
_FROM_SOURCE = (
    select(sightings.c.number)
    .where(sightings.c.group_id == bindparam("group"), sightings.c.source == bindparam("source"))
    .limit(2)
)


class Totals(NamedTuple):
    sighting_count: int = 0
    source_count: int = 0
    first_seen_at: float | None = None
    last_seen_at: float | None = None
    returned_at: float | None = None


def get(connection: Connection, group_id: str) -> GroupRow | None:
    row = connection.execute(_GET, {"group": group_id}).first()
    return GroupRow._make(row) if row else None


def living(connection: Connection, group_id: str) -> GroupRow:
    """A group, or the one that it has ended up in."""
    while group := get(connection, group_id):
        if not group.merged_into:
            return group
        group_id = group.merged_into
    raise NotFoundError(f"there is no group {group_id}")


def published(connection: Connection, group_id: str) -> GroupRow:
    """As `living`, but going by the events so far."""
    while group := get(connection, group_id):
        if group.size:
            return group
        group_id = group.merged_into or ""
    raise NotFoundError("there is no such group, or its last image has been removed")


def with_successors(connection: Connection, group_ids: Sequence[str]) -> set[str]:
    found, fresh = set(group_ids), set(group_ids)
    while fresh:
        fresh = set(connection.scalars(select(groups.c.merged_into).where(groups.c.id.in_(fresh)))) - found - {None}
        found |= fresh
    return found


def last_number(connection: Connection) -> int:
    return connection.scalar(select(func.max(groups.c.number))) or 0


def found(connection: Connection, founder_id: str, member_count: int = 1) -> str:
    """Make a group. Its id is its founder's, unless a group has had that before."""
    group_id = founder_id
    while get(connection, group_id):
        group_id = digest(group_id)
    connection.execute(_INSERT, {"id": group_id, "member_count": member_count, "active_at": time.time()})
    return group_id


def resize(connection: Connection, group_id: str, change: int) -> None:
    connection.execute(_RESIZE, {"group": group_id, "change": change})


def close(connection: Connection, group_id: str, merged_into: str) -> None:
    connection.execute(_UPDATE, {"group": group_id, "member_count": 0, "merged_into": merged_into})


def save_published(connection: Connection, group: GroupRow, *, sighted: bool = False) -> None:
    """Store the part of a group that the phylogeny stage owns."""
    values: dict[str, Any] = group._asdict() | ({"active_at": time.time()} if sighted else {})
    for name in ("number", "id", "member_count", "merged_into"):
        del values[name]
    connection.execute(_UPDATE, {"group": group.id} | values)


def totals_with(connection: Connection, group: GroupRow, sighting: SightingRow) -> Totals:
    """The totals with a sighting that has just been published, at a cost that does not grow with the group."""
    is_new_source = sighting.source is not None and (
        not group.source_count
        or len(connection.execute(_FROM_SOURCE, {"group": group.id, "source": sighting.source}).all()) == 1
    )
    times = [seen for seen in (group.first_seen_at, group.last_seen_at, sighting.seen_at) if seen is not None]
    returned_at = _return_with(connection, group, sighting.seen_at)
    return Totals(group.sighting_count + 1, group.source_count + is_new_source, min(times), max(times), returned_at)


def recount(connection: Connection, group_id: str) -> Totals:
    """Gather the published sightings of the images in a group's tree, and count them afresh."""
    placed = select(placements.c.image_id).where(placements.c.group_id == group_id)
    in_tree = sightings.c.image_id.in_(
        select(images.c.id).where(images.c.group_id == group_id, images.c.id.in_(placed))
    )
    connection.execute(sightings.update().where(in_tree, sightings.c.group_id != group_id).values(group_id=group_id))
    seen_at = sightings.c.seen_at
    totals = select(func.count(), func.count(sightings.c.source.distinct()), func.min(seen_at), func.max(seen_at))
    count, sources, first, last = connection.execute(totals.where(in_tree, sightings.c.group_id == group_id)).one()
    returned_at = _latest_return(connection, group_id) if count and last - first > SILENCE else None
    return Totals(count, sources, first, last, returned_at)


def made_by_others(connection: Connection, models: Sequence[str], limit: int) -> Sequence[str]:
    """Groups with edges that none of these models made."""
    return connection.scalars(select(groups.c.id).where(_made_by_others(models)).limit(limit)).all()


def count_made_by_others(connection: Connection, models: Sequence[str]) -> int:
    return connection.execute(select(func.count()).where(_made_by_others(models))).scalar_one()


def count_made_by(connection: Connection, model: str) -> int:
    return connection.execute(select(func.count()).where(HAS_EDGES, groups.c.model == model)).scalar_one()


def dormant(connection: Connection, cutoff: float, limit: int) -> Sequence[str]:
    """Groups that nobody watches or has given a verdict on, and in which nothing has arrived since a time."""
    has_news = select(news.c.number).where(news.c.group_id == groups.c.id).exists()
    watched = select(images.c.group_id).join(watches, watches.c.image_id == images.c.id)
    old = select(groups.c.id).where(HAS_MEMBERS, groups.c.active_at < cutoff, ~has_news)
    unwatched = old.where(groups.c.id.not_in(watched.where(images.c.group_id.is_not(None))))
    judged = select(decisions.c.number).where(
        decisions.c.group_id == groups.c.id, STANDS, decisions.c.kind == "verdict"
    )
    return connection.scalars(unwatched.where(~judged.exists()).limit(limit)).all()


def _return_with(connection: Connection, group: GroupRow, seen_at: float) -> float | None:
    """The end of a group's latest silence, once it has this sighting too."""
    if group.first_seen_at is None or group.last_seen_at is None:
        return None
    if seen_at - group.last_seen_at > SILENCE:
        return seen_at
    if group.returned_at is None:
        return group.first_seen_at if group.first_seen_at - seen_at > SILENCE else None
    if not 0 < group.returned_at - seen_at <= SILENCE:
        return group.returned_at
    earlier = sightings.c.group_id == group.id, sightings.c.seen_at < seen_at
    before = connection.scalar(select(func.max(sightings.c.seen_at)).where(*earlier))
    return seen_at if before is not None and seen_at - before > SILENCE else _latest_return(connection, group.id)


def _latest_return(connection: Connection, group_id: str) -> float | None:
    seen_at = sightings.c.seen_at
    gap = (seen_at - func.lag(seen_at).over(order_by=seen_at)).label("gap")
    gaps = select(seen_at, gap).where(sightings.c.group_id == group_id).subquery()
    latest: float | None = connection.scalar(select(func.max(gaps.c.seen_at)).where(gaps.c.gap > SILENCE))
    return latest


def _made_by_others(models: Sequence[str]) -> ColumnElement[bool]:
    return HAS_EDGES & func.coalesce(groups.c.model, "").not_in(models)
