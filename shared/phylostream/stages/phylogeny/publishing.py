"""Turn an item of news, and what it did to the tree, into events and the group's new totals."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, select

from phylostream.messages import MAX_CHANGES, Change, EventType, Update
from phylostream.phylogeny.lineage import MODEL, Growth
from phylostream.stages.phylogeny.lineages import delete_members
from phylostream.store import outbox
from phylostream.store.rows import AnyRow, sighting_from
from phylostream.store.tables import DEPARTURES, Kind, groups, images, placements, sightings, watches

EVENT_TYPES: dict[str, EventType] = {
    Kind.SIGHTED: "phylostream.image.sighted.v1",
    Kind.WITHDRAWN: "phylostream.sighting.removed.v1",
    Kind.ABSORBED: "phylostream.group.merged.v1",
    Kind.FOUNDED: "phylostream.image.detached.v1",
    Kind.DETACHED: "phylostream.image.detached.v1",
    Kind.REMOVED: "phylostream.image.removed.v1",
}

_UPDATE_GROUP = groups.update().where(groups.c.id == bindparam("group"))
_PUBLISH_SIGHTING = sightings.update().where(sightings.c.sighting_id == bindparam("id")).returning(sightings)
_FROM_SOURCE = (
    select(sightings.c.number)
    .where(sightings.c.group_id == bindparam("group"), sightings.c.source == bindparam("source"))
    .limit(2)
)
_WATCHED = select(watches.c.image_id).where(
    select(images.c.group_id).where(images.c.id == watches.c.image_id).scalar_subquery() == bindparam("group")
)


@dataclass(frozen=True)
class Outcome:
    growth: Growth = field(default_factory=lambda: Growth({}, {}, {}))
    left: list[str] = field(default_factory=list)  # images that are no longer in the tree
    tree: dict[str, Any] = field(default_factory=dict)  # new values for the group's row, if the tree changed


def publish(connection: Connection, group: AnyRow, item: AnyRow, outcome: Outcome) -> int:
    """Write the events and update the group's row. Returns its `tree_revision`."""
    watched = connection.scalar(_WATCHED, {"group": group.id}) is not None
    cause: dict[str, Any] = {"image_id": item.image_id}
    if item.kind == Kind.SIGHTED:
        sighting = connection.execute(_PUBLISH_SIGHTING, {"id": item.sighting_id, "group_id": group.id}).one()
        cause |= {"sighting": sighting_from(sighting), "detection": item.detail}
        totals = _count_in(connection, group, sighting)
    else:
        if item.kind == Kind.ABSORBED:
            _close(connection, item.detail, group.id, watched)
        cause["removed_sighting_id"] = item.sighting_id
        if len(outcome.left) == 1:
            cause["image_id"] = outcome.left[0]
        totals = _recount(connection, group.id)
    state = {"size": group.size, "root_id": group.root_id, "revision": group.revision} | totals | outcome.tree
    changes = [
        Change(id=image_id, parent=placed.parent, confidence=placed.confidence, edits=placed.edits)
        for image_id, placed in outcome.growth.changes.items()
    ]
    # An image that left before it was ever placed is news to nobody.
    is_news = outcome.tree or item.kind not in DEPARTURES
    starts = range(0, max(len(changes), len(outcome.left), 1) if is_news else 0, MAX_CHANGES)
    for start in starts:
        state["revision"] += 1
        update = Update(
            group_id=group.id,
            revision=state["revision"],
            roots=[state["root_id"]] if state["root_id"] else [],
            size=state["size"],
            changes=changes[start : start + MAX_CHANGES],
            removed=outcome.left[start : start + MAX_CHANGES],
            more=start != starts[-1],
            watched=watched,
            **(cause if start == starts[-1] else {}),
        )
        outbox.add_event(connection, EVENT_TYPES[item.kind], update)
    state |= {"tree_revision": state["revision"], "model": MODEL} if outcome.tree else {}
    connection.execute(_UPDATE_GROUP, {"group": group.id} | state)
    return int(state.get("tree_revision", group.tree_revision))


def _close(connection: Connection, absorbed_id: str, survivor_id: str, watched: bool) -> None:
    """Publish an absorbed group's last event, and drop its tree."""
    held = select(placements.c.image_id).where(placements.c.group_id == absorbed_id)
    lost = connection.scalars(held.where(placements.c.image_id.not_in(_members(survivor_id)))).all()
    revision = connection.execute(select(groups.c.revision).where(groups.c.id == absorbed_id)).scalar_one() + 1
    last = Update(
        group_id=absorbed_id,
        revision=revision,
        roots=[],
        size=0,
        changes=[],
        removed=list(lost),
        merged_into=survivor_id,
        watched=watched,
    )
    outbox.add_event(connection, EVENT_TYPES[Kind.ABSORBED], last)
    delete_members(connection, absorbed_id)
    totals = {"sighting_count": 0, "source_count": 0, "first_seen_at": None, "last_seen_at": None}
    connection.execute(_UPDATE_GROUP, {"group": absorbed_id, "revision": revision, "size": 0, "root_id": None} | totals)


def _count_in(connection: Connection, group: AnyRow, sighting: AnyRow) -> dict[str, Any]:
    """The group's totals with one more sighting, at a cost that does not grow with the group."""
    is_new_source = sighting.source is not None and (
        not group.source_count
        or len(connection.execute(_FROM_SOURCE, {"group": group.id, "source": sighting.source}).all()) == 1
    )
    times = [time for time in (group.first_seen_at, group.last_seen_at, sighting.seen_at) if time is not None]
    return {
        "sighting_count": group.sighting_count + 1,
        "source_count": group.source_count + is_new_source,
        "first_seen_at": min(times),
        "last_seen_at": max(times),
    }


def _recount(connection: Connection, group_id: str) -> dict[str, Any]:
    """Gather the published sightings of the images in a group's tree, and count them afresh."""
    in_tree: ColumnElement[bool] = sightings.c.image_id.in_(
        _members(group_id).where(
            images.c.id.in_(select(placements.c.image_id).where(placements.c.group_id == group_id))
        )
    )
    connection.execute(sightings.update().where(in_tree, sightings.c.group_id != group_id).values(group_id=group_id))
    totals = select(
        func.count().label("sighting_count"),
        func.count(sightings.c.source.distinct()).label("source_count"),
        func.min(sightings.c.seen_at).label("first_seen_at"),
        func.max(sightings.c.seen_at).label("last_seen_at"),
    )
    return connection.execute(totals.where(in_tree, sightings.c.group_id == group_id)).one()._asdict()


def _members(group_id: str) -> Select[str]:
    return select(images.c.id).where(images.c.group_id == group_id)
