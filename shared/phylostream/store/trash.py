"""The images that are forgotten, and whose sightings, features or files are still to be erased."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from phylostream.store.database import upsert
from phylostream.store.rows import State
from phylostream.store.tables import images, trash

CLAIM_SECONDS = 90  # longer than any request to the object store can take

_HOLDS = select(trash.c.image_id).where(trash.c.image_id == bindparam("image"))


def add(connection: Connection, image_ids: Sequence[str]) -> None:
    """One that is being deleted just now is deleted again once that claim has run out, as it may be stored anew."""
    rows = [{"image": image_id} for image_id in image_ids]
    this = trash.c.image_id == bindparam("image")
    connection.execute(trash.update().where(this).values(claimed_at=trash.c.claimed_at + 0.001), rows)
    upsert(connection, trash, [{"image_id": image_id} for image_id in image_ids])


def holds(connection: Connection, image_id: str) -> bool:
    return connection.scalar(_HOLDS, {"image": image_id}) is not None


def unclaimed(connection: Connection, limit: int, among: Sequence[str] | None = None) -> Sequence[str]:
    now = time.time()
    is_free = trash.c.claimed_at.is_(None) | ~trash.c.claimed_at.between(now - CLAIM_SECONDS, now + CLAIM_SECONDS)
    free = select(trash.c.image_id).where(is_free).limit(limit)
    return connection.scalars(free if among is None else free.where(trash.c.image_id.in_(among))).all()


def still_unwanted(connection: Connection, image_ids: Sequence[str]) -> dict[str, bool]:
    """Whether each is banned. One that is held again is taken out of the trash instead."""
    state = select(images.c.state).where(images.c.id == trash.c.image_id).scalar_subquery()
    these = trash.c.image_id.in_(image_ids)
    connection.execute(trash.delete().where(these, state != State.REMOVED))
    return {
        image_id: bool(state) for image_id, state in connection.execute(select(trash.c.image_id, state).where(these))
    }


def claim(connection: Connection, image_ids: Sequence[str], at: float) -> Sequence[str]:
    """Those that no other process is deleting. Until they are let go, nothing may store their files again."""
    ids = unclaimed(connection, len(image_ids), image_ids)
    connection.execute(trash.update().where(trash.c.image_id.in_(ids)).values(claimed_at=at))
    return ids


def let_go(connection: Connection, image_ids: Sequence[str], claimed_at: float, deleted: Sequence[str]) -> None:
    ours = trash.c.claimed_at == claimed_at
    connection.execute(trash.delete().where(ours, trash.c.image_id.in_(deleted)))
    connection.execute(trash.update().where(ours, trash.c.image_id.in_(image_ids)).values(claimed_at=None))
