"""Watches. One image carries each, so that it follows merges, and a group is watched if it holds such an image."""

import time
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from phylostream.store.database import upsert
from phylostream.store.rows import select_row
from phylostream.store.tables import images, watches


class WatchRow(NamedTuple):
    image_id: str  # that carries it
    origin_id: str  # the image that it was put on
    label: str | None
    created_at: float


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


def add(connection: Connection, image_id: str, label: str) -> None:
    if not is_carried_by(connection, image_id):
        connection.execute(watches.insert(), WatchRow(image_id, image_id, label, time.time())._asdict())


def end(connection: Connection, image_id: str) -> None:
    """End the watch that was put on an image or, failing that, one that it has inherited."""
    own, carried = watches.c.origin_id == image_id, watches.c.image_id == image_id
    for which in (own & carried, own, carried):
        if row := connection.execute(_SELECT.where(which).order_by(watches.c.created_at)).first():
            this = watches.c.image_id == row.image_id, watches.c.origin_id == row.origin_id
            connection.execute(watches.delete().where(*this))
            return


def bequeath(connection: Connection, group_id: str, leaving: Collection[str]) -> None:
    """Copy the watches that these images carry to one that stays in the group, if any does."""
    if not (carried := [watch for watch in of_group(connection, group_id) if watch.image_id in leaving]):
        return
    members = connection.scalars(select(images.c.id).where(images.c.group_id == group_id).order_by(images.c.position))
    if heir := next((image_id for image_id in members.all() if image_id not in leaving), None):
        inherited = {watch.origin_id: watch._replace(image_id=heir)._asdict() for watch in carried}
        upsert(connection, watches, list(inherited.values()))


def drop(connection: Connection, image_ids: Collection[str]) -> None:
    connection.execute(watches.delete().where(watches.c.image_id.in_(image_ids)))
