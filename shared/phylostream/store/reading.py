"""Read images and groups as they are published."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from phylostream.messages import Status
from phylostream.store import groups, images, inbox, sightings, tables, trees
from phylostream.store.database import NotFoundError
from phylostream.store.rows import GroupRow, ImageRow, PlacementRow, SightingRow, State

SIGHTINGS_PER_IMAGE = 20  # listed inside a group; the rest are paged


class Sightings(Enum):
    """Which of a group's to read."""

    FIRST_OF_EACH_IMAGE = auto()  # in the order of arrival
    ALL = auto()  # in the order of time


@dataclass(frozen=True)
class PublishedGroup:
    row: GroupRow
    entries: list[PlacementRow]  # in the order of joining
    sightings: list[SightingRow]
    sighting_counts: dict[str, int]  # by image

    def sightings_by_image(self) -> dict[str, list[SightingRow]]:
        found: dict[str, list[SightingRow]] = {entry.image_id: [] for entry in self.entries}
        for sighting in self.sightings:
            found[sighting.image_id].append(sighting)
        return found


class PublishedImage(NamedTuple):
    id: str
    status: Status
    row: ImageRow | None = None  # None while it is in the inbox
    entry: PlacementRow | None = None


def read_group(connection: Connection, group_id: str, wanted: Sightings) -> PublishedGroup:
    """A group's tree and sightings. An absorbed group's id gives its successor. It needs a snapshot."""
    group = groups.published(connection, group_id)
    entries, column = trees.entries(connection, group.id), tables.sightings.c
    own, counts = sightings.SELECT.where(column.group_id == group.id), None
    if wanted is Sightings.ALL:
        rows = list(connection.execute(own.order_by(*sightings.IN_TIME)))
    else:
        if group.sighting_count - group.size >= SIGHTINGS_PER_IMAGE:  # or else no image can have too many
            rank = func.row_number().over(partition_by=column.image_id, order_by=column.number).label("rank")
            ranked = select(column.number, rank).where(column.group_id == group.id).subquery()
            own = own.join(ranked, ranked.c.number == column.number).where(ranked.c.rank <= SIGHTINGS_PER_IMAGE)
            by_image = select(column.image_id, func.count()).where(column.group_id == group.id)
            counts = dict(connection.execute(by_image.group_by(column.image_id)).all())
        rows = list(connection.execute(own.order_by(column.number)))
    placed = {entry.image_id for entry in entries}
    seen = [sighting for sighting in map(SightingRow._make, rows) if sighting.image_id in placed]
    return PublishedGroup(group, entries, seen, counts or Counter(sighting.image_id for sighting in seen))


def read_image(connection: Connection, image_id: str) -> PublishedImage:
    image = images.get(connection, image_id)
    if image is None:
        if not inbox.of_image(connection, image_id):
            raise NotFoundError(f"there is no image {image_id}")
        return PublishedImage(image_id, "pending")
    if image.state == State.REMOVED:
        return PublishedImage(image_id, "removed", image)
    if image.state == State.REJECTED:
        return PublishedImage(image_id, "pending" if inbox.of_image(connection, image_id) else "rejected", image)
    entry = trees.entry_of(connection, image_id) if image.state == State.GROUPED else None
    return PublishedImage(image_id, "placed" if entry else "pending", image, entry)
