"""What the page shows of a group, of one version, and of a watch. Times are epoch seconds."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, Connection, func, select

from phylostream.messages import Group, Image, Sighting
from phylostream.store.database import NotFoundError
from phylostream.store.reading import image_status, published_group
from phylostream.store.rows import moment
from phylostream.store.tables import images, placements, sightings, watches

TIMELINE_END = 1500  # sightings sent from each end of a long timeline: more shows more, fewer loads faster
NEW_SHOWN = 10  # of a watch's new sightings

_SIGHTINGS = select(*sightings.c["image_id", "source", "page_url", "text", "seen_at", "published_at"])
_IN_TIME = sightings.c.seen_at, sightings.c.number


def _described(rows: Sequence[Any]) -> list[dict[str, Any]]:
    return [
        {"image_id": image_id, "source": source, "page_url": page_url, "text": text, "at": at, "stated": at == stated}
        for image_id, source, page_url, text, at, stated in rows
    ]


def earliest(connection: Connection, column: Column[str], value: str) -> dict[str, Any] | None:
    """The first sighting of a group or of an image, according to `column`."""
    rows = connection.execute(_SIGHTINGS.where(column == value).order_by(*_IN_TIME).limit(1)).all()
    return next(iter(_described(rows)), None)


def watched_groups(connection: Connection) -> dict[str, list[str]]:
    """The watched images in each group that has any."""
    found: dict[str, list[str]] = {}
    group_of = select(images.c.group_id).where(images.c.id == watches.c.image_id).scalar_subquery()
    for image_id, group_id in connection.execute(select(watches.c.image_id, group_of)):
        found.setdefault(group_id, []).append(image_id)
    return found


def story(connection: Connection, group_id: str) -> dict[str, Any]:
    """A group's tree, and its sightings from the earliest on."""
    group = published_group(connection, group_id)
    columns = placements.c["image_id", "parent_id", "confidence", "width", "height"]
    tree = select(*columns, placements.c.edits["summary"].as_string()).where(placements.c.group_id == group.id)
    own = _SIGHTINGS.where(sightings.c.group_id == group.id)
    rows = list(connection.execute(own.order_by(*_IN_TIME).limit(TIMELINE_END)).all())
    if (rest := min(group.sighting_count - len(rows), TIMELINE_END)) > 0:
        rows += reversed(connection.execute(own.order_by(*(key.desc() for key in _IN_TIME)).limit(rest)).all())
    return {
        "id": group.id,
        "images": [
            dict(zip(("id", "parent", "confidence", "width", "height", "summary"), row, strict=True))
            for row in connection.execute(tree.order_by(placements.c.position)).all()
        ],
        "sightings": _described(rows),
        "sighting_count": group.sighting_count,
        "source_count": group.source_count,
        "watches": watched_groups(connection).get(group.id, []),
    }


def overview(connection: Connection, group_id: str) -> dict[str, Any]:
    group = published_group(connection, group_id)
    first = earliest(connection, sightings.c.group_id, group.id)
    return {"id": group.id, "root": group.root_id, "versions": group.size, "earliest": first}


def version(connection: Connection, image_id: str) -> dict[str, Any]:
    """An image that is in a tree: its file, its place, and where it was first seen."""
    status = image_status(connection, image_id)
    if status["status"] != "placed":
        raise NotFoundError(f"this image is not in any tree, as it is {status['status']}")
    return status | {
        "earliest": earliest(connection, sightings.c.image_id, image_id),
        "sighting_count": connection.scalar(select(func.count()).where(sightings.c.image_id == image_id)),
    }


def watch_list(connection: Connection) -> list[dict[str, Any]]:
    """Every watch with the sightings that have arrived since it began, the one with the latest news first."""
    listed = []
    for image_id, label, since in connection.execute(select(*watches.c["image_id", "label", "created_at"])).all():
        watch = {"image_id": image_id, "label": label, "since": since, "new": [], "new_count": 0, "news_at": since}
        try:
            status = image_status(connection, image_id)
        except NotFoundError:
            status = {"status": "removed"}
        watch |= {"status": status["status"], "reason": status.get("reason")}
        if group_id := status.get("group_id"):
            arrived = sightings.c.group_id == group_id, sightings.c.observed_at > since
            count, last = connection.execute(
                select(func.count(), func.max(sightings.c.observed_at)).where(*arrived)
            ).one()
            new = connection.execute(_SIGHTINGS.where(*arrived).order_by(sightings.c.number.desc()).limit(NEW_SHOWN))
            watch |= {"new": _described(new.all()), "new_count": count, "news_at": last or since}
            watch["group"] = overview(connection, group_id)
        listed.append(watch)
    return sorted(listed, key=lambda watch: watch["news_at"], reverse=True)


def whole_group(connection: Connection, group_id: str) -> Group:
    """A group with every one of its sightings, for export."""
    group = published_group(connection, group_id)
    tree = select(*placements.c["image_id", "parent_id", "confidence", "edits"]).where(
        placements.c.group_id == group.id
    )
    found = {
        image_id: Image(id=image_id, parent=parent, confidence=confidence, edits=edits, sightings=[])
        for image_id, parent, confidence, edits in connection.execute(tree.order_by(placements.c.position))
    }
    seen = select(sightings).where(sightings.c.group_id == group.id).order_by(*_IN_TIME)
    for row in connection.execute(seen).mappings():
        if image := found.get(row["image_id"]):
            times = {name: moment(row[name]) for name in ("published_at", "observed_at")}
            image.sightings.append(Sighting.model_validate({**row, **times}))
    return Group(id=group.id, revision=group.revision, images=list(found.values()))
