"""Change which images are in which group. Every change is logged for the index, and is news for the tree."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from phylostream.features.extraction import Features
from phylostream.geometry import Affine
from phylostream.store.database import upsert
from phylostream.store.rows import AnyRow, digest, pack_affine, unpack_affine
from phylostream.store.tables import DEPARTURES, Kind, features, groups, images, index_log, news, separations

INDEXED_PER_GROUP = 3  # kept searchable when others leave; more would only crowd the index

_LAST_SEQUENCE = select(func.coalesce(func.max(index_log.c.sequence), 0))
_GROUP_EXISTS = select(groups.c.number).where(groups.c.id == bindparam("group"))
_INSERT_GROUP, _INSERT_LOG, _INSERT_NEWS = groups.insert(), index_log.insert(), news.insert()
_RESIZE = (
    groups.update()
    .where(groups.c.id == bindparam("group"))
    .values(member_count=groups.c.member_count + bindparam("change"))
)
UPDATE_IMAGE = images.update().where(images.c.id == bindparam("image"))


def last_sequence(connection: Connection) -> int:
    return connection.scalar(_LAST_SEQUENCE) or 0


def log(connection: Connection, rows: Sequence[tuple[str, str | None, bytes]], after: int | None = None) -> range:
    """Append (image, its group or None, its index entries) to the index log, and return the rows' sequence numbers."""
    first = (last_sequence(connection) if after is None else after) + 1
    values = [
        {"sequence": sequence, "image_id": image_id, "group_id": group_id, "entries": entries}
        for sequence, (image_id, group_id, entries) in enumerate(rows, first)
    ]
    if values:
        connection.execute(_INSERT_LOG, values)
    return range(first, first + len(rows))


def announce(connection: Connection, group_id: str, kind: Kind, **columns: Any) -> None:
    connection.execute(_INSERT_NEWS, {"group_id": group_id, "kind": kind, "created_at": time.time(), **columns})


def found(connection: Connection, founder_id: str, member_count: int = 1) -> str:
    """Make a group. Its id is its founder's, unless a group has had that before."""
    group_id = founder_id
    while connection.scalar(_GROUP_EXISTS, {"group": group_id}):
        group_id = digest(group_id)
    connection.execute(_INSERT_GROUP, {"id": group_id, "member_count": member_count})
    return group_id


def resize(connection: Connection, group_id: str, change: int) -> None:
    connection.execute(_RESIZE, {"group": group_id, "change": change})


def move(connection: Connection, members: Sequence[AnyRow], group_id: str, to_frame: Affine) -> int:
    """Put images at the end of a group, given the map from their old frame to its. Returns the last one's position."""
    positions = log(connection, [(member.id, group_id, b"") for member in members])
    affines = [pack_affine(to_frame @ unpack_affine(member.to_frame)) for member in members]
    rows = [
        {"image": member.id, "group_id": group_id, "position": position, "to_frame": affine}
        for member, position, affine in zip(members, positions, affines, strict=True)
    ]
    connection.execute(UPDATE_IMAGE, rows)
    return positions.stop - 1


def absorb(connection: Connection, group_id: str, absorbed_id: str, to_frame: Affine) -> None:
    """Merge a group into another, with its unfinished news and the groups that it is kept apart from."""
    members = connection.execute(select(images).where(images.c.group_id == absorbed_id).order_by("position")).all()
    position = move(connection, members, group_id, to_frame)
    resize(connection, group_id, len(members))
    connection.execute(groups.update().where(groups.c.id == absorbed_id).values(member_count=0, merged_into=group_id))
    announce(connection, group_id, Kind.ABSORBED, position=position, detail=absorbed_id)
    # Numbered afresh, this comes after the merge, and a worker that is busy with it finds that it is gone.
    # Departures are left out: the absorbed group's last event lists them.
    unfinished = select(news).where(news.c.group_id == absorbed_id, news.c.kind.not_in(DEPARTURES))
    for item in connection.execute(unfinished.order_by("number")).all():
        subject = {"image_id": item.image_id, "sighting_id": item.sighting_id, "detail": item.detail}
        announce(connection, group_id, item.kind, **subject)
    connection.execute(news.delete().where(news.c.group_id == absorbed_id))
    keep_apart(connection, group_id, kept_from(connection, absorbed_id))


def kept_from(connection: Connection, group_id: str) -> Sequence[str]:
    return connection.scalars(select(separations.c.other_id).where(separations.c.group_id == group_id)).all()


def keep_apart(connection: Connection, group_id: str, others: Sequence[str]) -> None:
    pairs = [pair for other in others for pair in ((group_id, other), (other, group_id))]
    upsert(connection, separations, [{"group_id": one, "other_id": other} for one, other in pairs])


def keep_searchable(connection: Connection, group_id: str) -> None:
    """Index a group's largest images, if too few are left in the index."""
    best = connection.execute(
        select(images.c.id, images.c.indexed)
        .where(images.c.group_id == group_id)
        .order_by(images.c.indexed.desc(), (images.c.width * images.c.height).desc(), images.c.position)
        .limit(INDEXED_PER_GROUP)
    )
    for image_id in [row.id for row in best if not row.indexed]:
        data = connection.execute(select(features.c.data).where(features.c.image_id == image_id)).scalar_one()
        log(connection, [(image_id, group_id, Features.from_bytes(data).entries)])
        connection.execute(UPDATE_IMAGE, {"image": image_id, "indexed": True})
