"""Watches. One image carries each, so that it follows merges, and a group is watched if it holds such an image."""

import time
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from phylostream.store.database import upsert
from phylostream.store.rows import digest, select_row
from phylostream.store.tables import images, watches


class WatchRow(NamedTuple):
    image_id: str  # that carries it
    origin_id: str  # the image or the private photo that it was put on
    actor: str
    label: str | None
    created_at: float

    @property
    def key(self) -> str:
        return digest(f"{self.image_id} {self.origin_id} {self.actor}")[:16]


_SELECT = select_row(WatchRow, watches)
_GROUP_OF = select(images.c.group_id).where(images.c.id == watches.c.image_id).scalar_subquery()
_CARRIED = _SELECT.where(watches.c.image_id == bindparam("image"))
_OF_GROUP = _SELECT.where(bindparam("group") == _GROUP_OF)


def listed(connection: Connection) -> list[WatchRow]:
    return [WatchRow._make(row) for row in connection.execute(_SELECT)]


def by_group(connection: Connection) -> dict[str, list[str]]:
    """The images that carry a watch, in each group that has any."""
    found: dict[str, list[str]] = {}
    for image_id, group_id in connection.execute(select(watches.c.image_id, _GROUP_OF).distinct()):
        found.setdefault(group_id, []).append(image_id)
    return found


def of_group(connection: Connection, group_id: str) -> list[WatchRow]:
    return [WatchRow._make(row) for row in connection.execute(_OF_GROUP, {"group": group_id})]


def is_carried_by(connection: Connection, image_id: str) -> bool:
    return connection.execute(_CARRIED, {"image": image_id}).first() is not None


def add(connection: Connection, image_id: str, label: str, actor: str = "") -> None:
    if not any(row.actor == actor for row in connection.execute(_CARRIED, {"image": image_id})):
        put(connection, WatchRow(image_id, image_id, actor, label, time.time()))


def put(connection: Connection, watch: WatchRow) -> None:
    upsert(connection, watches, [watch._asdict()])


def about(connection: Connection, image_id: str) -> list[WatchRow]:
    """Those that were put on an image, and then those that it has inherited."""
    either = _SELECT.where((watches.c.origin_id == image_id) | (watches.c.image_id == image_id))
    found = map(WatchRow._make, connection.execute(either))
    return sorted(found, key=lambda row: (row.origin_id != image_id, row.image_id != image_id, row.created_at))


def end(connection: Connection, watch: WatchRow) -> None:
    connection.execute(watches.delete().where(*(key == getattr(watch, key.name) for key in watches.primary_key)))


def bequeath(connection: Connection, group_id: str, leaving: Collection[str]) -> None:
    """Copy the watches that these images carry to one that stays in the group, if any does."""
    if not (carried := [watch for watch in of_group(connection, group_id) if watch.image_id in leaving]):
        return
    members = connection.scalars(select(images.c.id).where(images.c.group_id == group_id).order_by(images.c.position))
    if heir := next((image_id for image_id in members.all() if image_id not in leaving), None):
        inherited = {(watch.origin_id, watch.actor): watch._replace(image_id=heir)._asdict() for watch in carried}
        upsert(connection, watches, list(inherited.values()))


def drop(connection: Connection, image_ids: Collection[str]) -> None:
    connection.execute(watches.delete().where(watches.c.image_id.in_(image_ids)))
