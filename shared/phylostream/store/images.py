"""The record of each image: how far it has come, and what is wrong with it if anything is."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, func, select

from phylostream.store.rows import ImageRow, State, select_row
from phylostream.store.tables import HAS_CODE, images, inbox, sightings

SELECT = select_row(ImageRow, images)
UPDATE = images.update().where(images.c.id == bindparam("image"))
_GET = SELECT.where(images.c.id == bindparam("image"))
_INSERT = images.insert().returning(*SELECT.selected_columns)
_FAULTY = HAS_CODE & images.c.state.in_([State.EXTRACTED, State.GROUPED])


def get(connection: Connection, image_id: str) -> ImageRow | None:
    row = connection.execute(_GET, {"image": image_id}).first()
    return ImageRow._make(row) if row else None


def in_group(connection: Connection, group_id: str, after: int = 0, until: int = 2**62) -> list[ImageRow]:
    """In the order of joining, and between two positions in that order."""
    members = SELECT.where(images.c.group_id == group_id, images.c.position > after, images.c.position <= until)
    return [ImageRow._make(row) for row in connection.execute(members.order_by(images.c.position))]


def receive(connection: Connection, image_id: str, stated_at: float | None, observed_at: float) -> ImageRow:
    times = {"changed_at": time.time(), "stated_at": stated_at, "observed_at": observed_at}
    return ImageRow._make(connection.execute(_INSERT, {"id": image_id, "state": State.RECEIVED} | times).one())


def set_state(
    connection: Connection, image_id: str, state: State, code: str | None = None, reason: str | None = None
) -> None:
    values = {"state": state, "code": code, "reason": reason, "attempts": 0, "changed_at": time.time()}
    connection.execute(UPDATE, {"image": image_id} | values)


def set_fault(connection: Connection, image_id: str, code: str | None, reason: str | None) -> None:
    connection.execute(UPDATE, {"image": image_id, "code": code, "reason": reason, "attempts": 0})


def set_attempts(connection: Connection, image_id: str, attempts: int) -> None:
    connection.execute(UPDATE, {"image": image_id, "attempts": attempts})


def set_stated_at(connection: Connection, image_id: str, stated_at: float | None) -> None:
    connection.execute(UPDATE, {"image": image_id, "stated_at": stated_at})


def set_pinned(connection: Connection, image_id: str, pinned: str | None) -> None:
    connection.execute(UPDATE, {"image": image_id, "pinned": pinned})


def lift_bans(connection: Connection, image_ids: Sequence[str]) -> None:
    lifted = images.delete().where(images.c.id == bindparam("image"), images.c.state == State.REMOVED)
    connection.execute(lifted, [{"image": image_id} for image_id in image_ids])


def ban(connection: Connection, image_id: str) -> None:
    connection.execute(_INSERT, {"id": image_id, "state": State.REMOVED, "changed_at": time.time()}).all()


def delete(connection: Connection, image_ids: Sequence[str]) -> None:
    connection.execute(images.delete().where(images.c.id == bindparam("image")), [{"image": id} for id in image_ids])


def faulty(connection: Connection, after: str = "", limit: int | None = None) -> list[ImageRow]:
    """The held images whose pixels cannot be had, by id."""
    page = SELECT.where(_FAULTY, images.c.id > after).order_by(images.c.id).limit(limit)
    return [ImageRow._make(row) for row in connection.execute(page)]


def count_faulty(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(_FAULTY)).scalar_one()


def with_files(connection: Connection, after: str, limit: int) -> list[ImageRow]:
    """By id, which is as good as a random order."""
    held = (images.c.state + "").in_([State.EXTRACTED, State.GROUPED])  # the `+` keeps the planner on the ids' index
    page = SELECT.where(held, images.c.id > after).order_by(images.c.id).limit(limit)
    return [ImageRow._make(row) for row in connection.execute(page)]


def pardon_faults(connection: Connection, keep: Sequence[str]) -> None:
    connection.execute(images.update().where(_FAULTY, images.c.code.not_in(keep)).values(code=None, reason=None))


def waiting_for_detector(connection: Connection, before: float, limit: int | None) -> Sequence[str]:
    waiting = select(images.c.id).where(images.c.state == State.EXTRACTED, images.c.changed_at < before)
    return connection.scalars(waiting.order_by(images.c.changed_at).limit(limit)).all()


def never_stored(connection: Connection, before: float) -> Sequence[str]:
    """Images that the feature stage began on long ago, and whose files wait nowhere in the store."""
    waiting = select(inbox.c.number).where(inbox.c.image_id == images.c.id).exists()
    begun = select(images.c.id).where(images.c.state == State.RECEIVED, images.c.changed_at < before, ~waiting)
    return connection.scalars(begun).all()


def rejected_before(connection: Connection, cutoff: float, limit: int) -> list[ImageRow]:
    """Only those with no sighting: one that was set aside for a fault of ours keeps its own."""
    sighted = select(sightings.c.number).where(sightings.c.image_id == images.c.id).exists()
    old = SELECT.where(images.c.state == State.REJECTED, images.c.changed_at < cutoff, ~sighted)
    return [ImageRow._make(row) for row in connection.execute(old.limit(limit))]
