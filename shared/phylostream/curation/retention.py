"""Forget what is old. Nothing is banned: an expired image that is seen again is a new image."""

from sqlalchemy import Connection, Table, func, select

from phylostream.curation import corrections
from phylostream.store import outbox
from phylostream.store.tables import State, dead_letters, events, images, watches

BATCH = 100  # images, or ten times as many events, in one transaction; other writers wait meanwhile


def expire(connection: Connection, cutoff: float, relayed: bool) -> bool:
    """Forget some of what was last seen before `cutoff`, and return whether there was any.

    Watched images stay. With `relayed`, so do events and dead letters that have yet to reach Kafka.
    """
    old = select(images.c.id).where(
        images.c.state.in_([State.GROUPED, State.REJECTED]),
        images.c.changed_at < cutoff,
        images.c.id.not_in(select(watches.c.image_id)),
    )
    if image_ids := connection.scalars(old.limit(BATCH)).all():
        corrections.forget(connection, image_ids)
    if last_event := _delete_oldest(connection, events, cutoff, relayed):
        outbox.set_mark(connection, outbox.EXPIRED, last_event)
    last_letter = _delete_oldest(connection, dead_letters, cutoff, relayed)
    return bool(image_ids or last_event or last_letter)


def _delete_oldest(connection: Connection, table: Table, cutoff: float, relayed: bool) -> int | None:
    oldest = select(table.c.number, table.c.created_at).order_by(table.c.number).limit(10 * BATCH).subquery()
    expired = select(func.max(oldest.c.number)).where(oldest.c.created_at < cutoff)
    if relayed:
        expired = expired.where(oldest.c.number <= outbox.mark(connection, table.name))
    last: int | None = connection.scalar(expired)
    if last:
        connection.execute(table.delete().where(table.c.number <= last))
    return last
