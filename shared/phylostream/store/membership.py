"""Change which images are in which group. Every change is logged for the index, and is news for the tree."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, func, select

from phylostream.detection.assignment import Assignment
from phylostream.geometry import Affine
from phylostream.store import decision_log, donors, groups, images, index_log, news, stored_features, tables
from phylostream.store.database import upsert
from phylostream.store.index_log import Entry
from phylostream.store.rows import ImageRow, State, pack_affine, unpack_affine
from phylostream.store.tables import separations

INDEXED_PER_GROUP = 3  # kept searchable when others leave; more would only crowd the index

_APART = select(separations).where(
    separations.c.group_id == bindparam("group"), separations.c.other_id == bindparam("other")
)


def join(connection: Connection, image_id: str, assignment: Assignment, sequence: int) -> tuple[str, int]:
    """Put an image in its group, or in a new one, after `sequence` in the log. Returns the group and its position."""
    if assignment.group_id:
        groups.resize(connection, assignment.group_id, 1)
    group_id = assignment.group_id or groups.found(connection, image_id)
    [position] = index_log.append(connection, [Entry(image_id, group_id, assignment.entries)], after=sequence)
    member = {"position": position, "to_frame": pack_affine(assignment.to_frame), "anchor_id": assignment.anchor_id}
    state = {"state": State.GROUPED, "group_id": group_id, "indexed": bool(assignment.entries), "attempts": 0}
    connection.execute(images.UPDATE, {"image": image_id} | state | member)
    if again := [Entry(held_id, group_id, entries) for held_id, entries in assignment.reindexed.items()]:
        index_log.replace(connection, again)
    return group_id, position


def move(connection: Connection, members: Sequence[ImageRow], group_id: str, to_frame: Affine) -> int:
    """Put images at the end of a group, given the map from their old frame to its. Returns the last one's position."""
    positions = index_log.append(connection, [Entry(member.id, group_id) for member in members])
    affines = [pack_affine(to_frame @ unpack_affine(member.to_frame)) for member in members]
    rows = [
        {"image": member.id, "group_id": group_id, "position": position, "to_frame": affine}
        for member, position, affine in zip(members, positions, affines, strict=True)
    ]
    connection.execute(images.UPDATE, rows)
    return positions.stop - 1


def move_sightings(connection: Connection, image_ids: Sequence[str], group_id: str) -> None:
    sightings = tables.sightings
    published = sightings.update().where(sightings.c.image_id.in_(image_ids), sightings.c.group_id.is_not(None))
    connection.execute(published.values(group_id=group_id))


def absorb(connection: Connection, group_id: str, absorbed_id: str, to_frame: Affine) -> None:
    """Merge a group into another, with its unfinished news and the groups that it is kept apart from."""
    members = images.in_group(connection, absorbed_id)
    position = move(connection, members, group_id, to_frame)
    groups.resize(connection, group_id, len(members))
    groups.close(connection, absorbed_id, merged_into=group_id)
    news.announce(connection, group_id, news.Absorbed(absorbed_id), position)
    news.hand_over(connection, absorbed_id, group_id)
    keep_apart(connection, group_id, kept_from(connection, absorbed_id))
    decision_log.follow_merge(connection, absorbed_id, group_id)
    links = donors.touching(connection, [member.id for member in members])
    donors.announce(connection, [link for link in links if link.group_id == link.donor_group_id])


def last_position(connection: Connection, group_id: str) -> int:
    image = tables.images.c
    return connection.scalar(select(func.max(image.position)).where(image.group_id == group_id)) or 0


def kept_from(connection: Connection, group_id: str) -> Sequence[str]:
    return connection.scalars(select(separations.c.other_id).where(separations.c.group_id == group_id)).all()


def are_kept_apart(connection: Connection, group_id: str, other_id: str) -> bool:
    return connection.execute(_APART, {"group": group_id, "other": other_id}).first() is not None


def keep_apart(connection: Connection, group_id: str, others: Sequence[str]) -> None:
    pairs = [pair for other in others for pair in ((group_id, other), (other, group_id))]
    upsert(connection, separations, [{"group_id": one, "other_id": other} for one, other in pairs])


def stop_keeping_apart(connection: Connection, group_id: str, other_id: str) -> None:
    pair = [group_id, other_id]
    connection.execute(separations.delete().where(separations.c.group_id.in_(pair), separations.c.other_id.in_(pair)))


def keep_searchable(connection: Connection, group_id: str) -> None:
    """Index a group's largest images, if too few are left in the index."""
    image = tables.images.c
    best = connection.execute(
        select(image.id, image.indexed)
        .where(image.group_id == group_id)
        .order_by(image.indexed.desc(), (image.width * image.height).desc(), image.position)
        .limit(INDEXED_PER_GROUP)
    )
    for image_id in [row.id for row in best if not row.indexed]:
        if found := stored_features.get(connection, image_id):  # or else it enters the index when they are recomputed
            index_log.append(connection, [Entry(image_id, group_id, found.entries)])
        connection.execute(images.UPDATE, {"image": image_id, "indexed": True})
