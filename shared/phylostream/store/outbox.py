"""Events and dead letters. Each is a row in the transaction that caused it, and is sent from there."""

import itertools
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from phylostream.errors import RejectedError
from phylostream.messages import DeadLetter, Event, EventType, Position, Sighting, StageName, Update
from phylostream.plain_text import storable
from phylostream.redaction import redact, redacted
from phylostream.store import ledger
from phylostream.store.rows import digest
from phylostream.store.tables import dead_letters, events

PAGE = 200  # rows read at once
PAGE_LENGTH = 2**17  # characters read at once, or one row; each open event stream holds a page

Box = Literal["events", "dead_letters"]

_BOXES = {"events": (events, events.c.group_id), "dead_letters": (dead_letters, dead_letters.c.digest)}
_INSERT_EVENT = events.insert()
_LENGTHS = {
    box: select(table.c.number, func.length(table.c.body))
    .where(table.c.number > bindparam("after"))
    .order_by(table.c.number)
    .limit(PAGE)
    for box, (table, _) in _BOXES.items()
}
_BETWEEN = {
    box: select(table.c.number, key, table.c.body)
    .where(table.c.number > bindparam("after"), table.c.number <= bindparam("until"))
    .order_by(table.c.number)
    for box, (table, key) in _BOXES.items()
}


class Outgoing(NamedTuple):
    number: int
    key: str
    body: str


class KeptLetter(NamedTuple):
    letter: DeadLetter
    image_url: str | None  # as given, with any credentials


def add_event(connection: Connection, event_type: EventType, update: Update) -> None:
    now = datetime.now(UTC)
    event_id = f"{update.group_id}-{update.revision}"
    event = Event(id=event_id, type=event_type, subject=update.group_id, time=now, data=update)
    image_id = update.image_id if update.removed_sighting_id else None
    subject = {"sighting_id": update.sighting and update.sighting.sighting_id, "image_id": image_id}
    values = {"group_id": update.group_id, "created_at": now.timestamp(), "body": event.model_dump_json()}
    connection.execute(_INSERT_EVENT, values | subject)


def scrub_sightings(connection: Connection, sighting_ids: Sequence[str]) -> None:
    """Take sightings out of stored events. The rest stays, so that a replay still rebuilds the trees."""
    _scrub(connection, events.c.sighting_id.in_(sighting_ids), "sighting")


def scrub_removed_ids(connection: Connection, image_ids: Sequence[str], limit: int) -> int:
    """Take the ids of these images' removed sightings out of some events, and return how many."""
    return _scrub(connection, events.c.image_id.in_(image_ids), "removed_sighting_id", limit)


def _scrub(connection: Connection, which: ColumnElement[bool], field: str, limit: int | None = None) -> int:
    rows = []
    for number, body in connection.execute(select(events.c.number, events.c.body).where(which).limit(limit)).all():
        event = orjson.loads(body)
        event["data"][field] = None
        rows.append({"event": number, "sighting_id": None, "image_id": None, "body": orjson.dumps(event).decode()})
    if rows:
        connection.execute(events.update().where(events.c.number == bindparam("event")), rows)
    return len(rows)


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


def dead_letter(connection: Connection, number: int) -> KeptLetter | None:
    row = connection.execute(select(dead_letters).where(dead_letters.c.number == number)).first()
    return KeptLetter(DeadLetter.model_validate_json(row.body), row.image_url) if row else None


def delete_dead_letter(connection: Connection, number: int) -> None:
    connection.execute(dead_letters.delete().where(dead_letters.c.number == number))


def delete_letters_of_sighting(connection: Connection, sighting_id: str) -> None:
    connection.execute(dead_letters.delete().where(dead_letters.c.sighting_id == sighting_id))


def delete_letters_of_image(connection: Connection, image_id: str) -> list[str]:
    """Returns the ids of their sightings."""
    deleted = dead_letters.delete().where(dead_letters.c.image_id == image_id).returning(dead_letters.c.sighting_id)
    return list(filter(None, connection.scalars(deleted)))


def delete_fault_reports(connection: Connection, image_id: str) -> None:
    """The dead letters that are about an image's file, and no sighting of it."""
    reports = dead_letters.c.image_id == image_id, dead_letters.c.sighting_id.is_(None)
    connection.execute(dead_letters.delete().where(*reports))


def page_after(connection: Connection, box: Box, number: int) -> list[Outgoing]:
    """The next rows. It is empty only if there are none."""
    lengths = connection.execute(_LENGTHS[box], {"after": number}).all()
    if not lengths:
        return []
    totals = itertools.accumulate(length for _, length in lengths)
    count = max(1, sum(total <= PAGE_LENGTH for total in totals))
    rows = connection.execute(_BETWEEN[box], {"after": number, "until": lengths[count - 1].number})
    return [Outgoing._make(row) for row in rows]


def is_full(page: Sequence[Outgoing]) -> bool:
    """Whether more rows are likely to be waiting behind it."""
    return len(page) == PAGE or sum(len(row.body) for row in page) > PAGE_LENGTH / 4


def last_event(connection: Connection) -> int:
    return connection.scalar(select(func.max(events.c.number))) or ledger.get(connection, ledger.EXPIRED)


def delete_oldest(connection: Connection, box: Box, cutoff: float, limit: int, *, relayed: bool) -> int:
    """Delete rows from before a time, and return how many. With `relayed`, only those that have reached Kafka."""
    table, _ = _BOXES[box]
    oldest = connection.execute(select(table.c.number, table.c.created_at).order_by(table.c.number).limit(limit))
    sent = ledger.get(connection, box) if relayed else 2**63
    expired = [number for number, created_at in oldest if created_at < cutoff and number <= sent]
    if not expired:
        return 0
    if box == "events":
        ledger.raise_to(connection, ledger.EXPIRED, expired[-1])
    return connection.execute(table.delete().where(table.c.number <= expired[-1])).rowcount
