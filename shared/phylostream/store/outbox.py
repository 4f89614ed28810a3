"""Events and dead letters. Each is a row in the transaction that caused it, and is sent from there."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, Table, bindparam, func, select

from phylostream.errors import RejectedError
from phylostream.messages import DeadLetter, Event, EventType, Position, Sighting, StageName, Update, storable
from phylostream.sighting_fields import redact, redacted
from phylostream.store.database import upsert
from phylostream.store.rows import AnyRow, digest
from phylostream.store.tables import dead_letters, events, marks

PAGE = 200  # rows read at once; an event can be 100 KB
EXPIRED = "events expired"  # the mark below which events are no longer held

_INSERT_EVENT = events.insert()
_AFTER = {
    table: select(table).where(table.c.number > bindparam("after")).order_by(table.c.number).limit(PAGE)
    for table in (events, dead_letters)
}


def add_event(connection: Connection, event_type: EventType, update: Update) -> None:
    now = datetime.now(UTC)
    event_id = f"{update.group_id}-{update.revision}"
    event = Event(id=event_id, type=event_type, subject=update.group_id, time=now, data=update)
    sighting_id = update.sighting and update.sighting.sighting_id
    values = {"group_id": update.group_id, "sighting_id": sighting_id, "created_at": now.timestamp()}
    connection.execute(_INSERT_EVENT, values | {"body": event.model_dump_json()})


def scrub_events(connection: Connection, which: ColumnElement[bool]) -> None:
    """Take the sightings out of stored events. The rest stays, so that a replay still rebuilds the trees."""
    for number, body in connection.execute(select(events.c.number, events.c.body).where(which)).all():
        event = Event.model_validate_json(body)
        event.data.sighting = None
        scrubbed = events.update().values(sighting_id=None, body=event.model_dump_json())
        connection.execute(scrubbed.where(events.c.number == number))


def add_dead_letter(
    connection: Connection,
    stage: StageName,
    error: RejectedError,
    sighting: Sighting | None = None,
    image_id: str | None = None,
    record: Position | None = None,
) -> None:
    """Record a failure, once however often it is redelivered."""
    sighting_id = sighting and sighting.sighting_id
    key = digest(repr((sighting_id or record, image_id, error.code)))
    if connection.scalar(select(dead_letters.c.number).where(dead_letters.c.digest == key)):
        return
    letter = DeadLetter(
        stage=stage,
        code=error.code,
        reason=reason_of(error),
        image_id=image_id,
        sighting=sighting and redacted(sighting),
        record=record,
        time=datetime.now(UTC),
    )
    values = {"sighting_id": sighting_id, "image_id": image_id, "image_url": sighting and sighting.image_url}
    body = letter.model_dump_json()
    connection.execute(dead_letters.insert().values(digest=key, created_at=time.time(), body=body, **values))


def reason_of(error: RejectedError) -> str:
    """A reason may quote the input, so it is made safe to store and to show."""
    return redact(storable(error.reason[:1000]))


def rows_after(connection: Connection, table: Table, number: int) -> Sequence[AnyRow]:
    """The next page of `events` or of `dead_letters`."""
    return connection.execute(_AFTER[table], {"after": number}).all()


def last_event(connection: Connection) -> int:
    return connection.scalar(select(func.max(events.c.number))) or mark(connection, EXPIRED)


def mark(connection: Connection, name: str) -> int:
    return connection.scalar(select(marks.c.value).where(marks.c.name == name)) or 0


def set_mark(connection: Connection, name: str, value: int) -> None:
    upsert(connection, marks, [{"name": name, "value": max(value, mark(connection, name))}])
