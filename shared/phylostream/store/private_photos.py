"""Photos that someone watches for without publishing them. They are in no group, index or count."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, select

from phylostream.store.database import upsert
from phylostream.store.rows import select_row
from phylostream.store.tables import private_photos


class PrivatePhoto(NamedTuple):
    id: str
    actor: str
    label: str
    created_at: float


_LISTED = select_row(PrivatePhoto, private_photos).order_by(private_photos.c.created_at)


def listed(connection: Connection) -> list[PrivatePhoto]:
    return [PrivatePhoto._make(row) for row in connection.execute(_LISTED)]


def add(connection: Connection, photo_id: str, actor: str, label: str, reduced: bytes) -> PrivatePhoto:
    photo = PrivatePhoto(photo_id, actor, label, time.time())
    upsert(connection, private_photos, [photo._asdict() | {"reduced": reduced}])
    return photo


def reduced_copy(connection: Connection, photo_id: str) -> bytes | None:
    return connection.scalar(select(private_photos.c.reduced).where(private_photos.c.id == photo_id).limit(1))


def delete(connection: Connection, photo_id: str, actor: str | None = None) -> bool:
    """One person's, or with None everyone's."""
    this = private_photos.delete().where(private_photos.c.id == photo_id)
    return connection.execute(this if actor is None else this.where(private_photos.c.actor == actor)).rowcount > 0
