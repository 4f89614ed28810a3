"""Read images and groups as they are published."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from phylostream.store.database import NotFoundError
from phylostream.store.rows import AnyRow, moment
from phylostream.store.tables import State, groups, images, inbox, news, placements, sightings

SIGHTINGS_PER_IMAGE = 20  # listed inside a group; the rest are paged

_GROUP = select(groups).where(groups.c.id == bindparam("group"))
_SIGHTING = [
    sightings.c[name]
    for name in ("sighting_id", "source", "page_url", "image_url", "text", "published_at", "observed_at")
]


def living_group(connection: Connection, group_id: str) -> AnyRow:
    """A group's row, or that of the group that it has ended up in."""
    while group := connection.execute(_GROUP, {"group": group_id}).first():
        if not group.merged_into:
            return group
        group_id = group.merged_into
    raise NotFoundError(f"there is no group {group_id}")


def published_group(connection: Connection, group_id: str) -> AnyRow:
    """As `living_group`, but going by the events so far."""
    while group := connection.execute(_GROUP, {"group": group_id}).first():
        if group.size:
            return group
        group_id = group.merged_into
    raise NotFoundError("there is no such group, or its last image has been removed")


def image_status(connection: Connection, image_id: str) -> dict[str, Any]:
    image = connection.execute(select(images).where(images.c.id == image_id)).first()
    if image is None:
        if not connection.scalar(select(inbox.c.number).where(inbox.c.image_id == image_id).limit(1)):
            raise NotFoundError(f"there is no image {image_id}")
        return {"id": image_id, "status": "pending"}
    if image.state in (State.REJECTED, State.REMOVED):
        return {"id": image_id, "status": image.state, "code": image.code, "reason": image.reason}
    status = {"id": image_id, "status": "pending"}
    status |= {name: getattr(image, name) for name in ("width", "height", "format", "length", "claims")}
    # For a moment after a detach, it is in two trees.
    latest = select(placements).where(placements.c.image_id == image_id).order_by(placements.c.position.desc())
    if image.state == State.GROUPED and (placed := connection.execute(latest).first()):
        return status | {
            "status": "placed",
            "group_id": placed.group_id,
            "parent": placed.parent_id,
            "confidence": placed.confidence,
            "edits": placed.edits,
        }
    return status


def backlog(connection: Connection) -> dict[str, int]:
    """How many things wait for each stage."""
    counts = {
        "inbox": select(func.count()).select_from(inbox),
        "feature": select(func.count()).where(images.c.state == State.RECEIVED),
        "detector": select(func.count()).where(images.c.state == State.EXTRACTED),
        "phylogeny": select(func.count()).select_from(news),
    }
    return {stage: connection.execute(count).scalar_one() for stage, count in counts.items()}


def group_page(connection: Connection, after: int, limit: int) -> Sequence[AnyRow]:
    """Groups in the order of their founding, which new ones do not disturb."""
    page = select(groups).where(groups.c.number > after, groups.c.size > 0).order_by(groups.c.number).limit(limit)
    return connection.execute(page).all()


def group_images(connection: Connection, group: AnyRow) -> list[dict[str, Any]]:
    """A group's tree, in the order of joining. These are plain dictionaries, since there can be thousands."""
    seen: dict[str, list[dict[str, Any]]] = defaultdict(list)
    counts: dict[str, int] = {}
    ranked = select(
        sightings.c.number,
        func.row_number().over(partition_by=sightings.c.image_id, order_by=sightings.c.number).label("rank"),
        func.count().over(partition_by=sightings.c.image_id).label("total"),
    )
    listed = select(sightings.c.image_id, *_SIGHTING).order_by(sightings.c.number)
    if group.sighting_count - group.size < SIGHTINGS_PER_IMAGE:  # then no image can have too many
        rows = connection.execute(listed.where(sightings.c.group_id == group.id)).all()
    else:
        ranks = ranked.where(sightings.c.group_id == group.id).subquery()
        listed = listed.add_columns(ranks.c.total).join(ranks, ranks.c.number == sightings.c.number)
        rows = connection.execute(listed.where(ranks.c.rank <= SIGHTINGS_PER_IMAGE)).all()
        counts = {row[0]: row[-1] for row in rows}
    for row in rows:
        seen[row[0]].append(_sighting(row[1:8]))
    columns = ("image_id", "parent_id", "confidence", "edits", "width", "height")
    tree = select(*(placements.c[name] for name in columns)).where(placements.c.group_id == group.id)
    return [
        {
            "id": image_id,
            "parent": parent,
            "confidence": confidence,
            "edits": edits,
            "width": width,
            "height": height,
            "sighting_count": counts.get(image_id, len(seen[image_id])),
            "sightings": seen[image_id],
        }
        for image_id, parent, confidence, edits, width, height in connection.execute(tree.order_by("position")).all()
    ]


def sighting_page(connection: Connection, image_id: str, after: int, limit: int) -> list[tuple[int, dict[str, Any]]]:
    """An image's sightings in the order of their arrival, each with its number."""
    page = select(sightings.c.number, *_SIGHTING).where(sightings.c.image_id == image_id, sightings.c.number > after)
    return [(row[0], _sighting(row[1:])) for row in connection.execute(page.order_by(sightings.c.number).limit(limit))]


def _sighting(values: Sequence[Any]) -> dict[str, Any]:
    sighting_id, source, page_url, image_url, text, published_at, observed_at = values
    return {
        "sighting_id": sighting_id,
        "source": source,
        "page_url": page_url,
        "image_url": image_url,
        "text": text,
        "published_at": moment(published_at),
        "observed_at": moment(observed_at),
    }
