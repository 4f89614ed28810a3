"""Uploads, and URLs to be fetched. Each is a row from before it is acknowledged until its features are stored."""

import contextlib
import time
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sqlalchemy import Connection, Row, bindparam, func, select

from phylostream.messages import Position, Sighting
from phylostream.sighting_fields import address_of
from phylostream.store import uploads
from phylostream.store.rows import digest, select_row
from phylostream.store.tables import IS_FILE, inbox
from phylostream.store.uploads import Upload

PAGE = 200  # rows read at once
MAX_URLS = 10_000  # due, beyond which HTTP takes no more; those of a failing host must not shut out the rest
LONGEST_WAIT = 2 * 86_400  # seconds; a row that is due later than this was written under a wrong clock


class InboxRow(NamedTuple):
    number: int
    image_id: str | None  # None until its URL is fetched
    upload: str | None
    length: int
    lane: str
    attempts: int
    sighting: Sighting
    record: Position | None


class Depth(NamedTuple):
    uploads: int
    length: int  # of those uploads, in bytes
    urls: int  # that are due, counted up to MAX_URLS


_SELECT = select_row(InboxRow, inbox)
_THIS = inbox.c.number == bindparam("row")
_GET, _INSERT = _SELECT.where(_THIS), inbox.insert()
_OF_SIGHTING = _SELECT.where(inbox.c.sighting_id == bindparam("id"))
_DELETE = inbox.delete().where(_THIS).returning(inbox.c.upload, inbox.c.length)
_IS_DUE = ~IS_FILE & (inbox.c.due_at <= bindparam("now"))
_URLS = select(func.count()).select_from(select(inbox.c.number).where(_IS_DUE).limit(MAX_URLS).subquery())
_DEPTH = select(func.count(), func.coalesce(func.sum(inbox.c.length), 0), _URLS.scalar_subquery()).where(IS_FILE)
_UPLOADS = (
    select(inbox.c.number, inbox.c.lane)
    .where(inbox.c.number > bindparam("after"), IS_FILE)
    .order_by(inbox.c.number)
    .limit(PAGE)
)


def add_url(connection: Connection, sighting: Sighting, record: Position | None) -> None:
    connection.execute(_INSERT, _values(sighting, record) | {"lane": _host(address_of(sighting))})


def add_file(
    connection: Connection, sighting: Sighting, record: Position | None, image_id: str, upload: Upload, lane: str
) -> None:
    file = {"image_id": image_id, "upload": upload.key, "length": len(upload.data), "lane": digest(lane)[:16]}
    connection.execute(_INSERT, _values(sighting, record) | file)
    uploads.keep(connection, upload)


def get(connection: Connection, number: int) -> InboxRow | None:
    return _typed(connection.execute(_GET, {"row": number}).first())


def of_sighting(connection: Connection, sighting_id: str) -> InboxRow | None:
    return _typed(connection.execute(_OF_SIGHTING, {"id": sighting_id}).first())


def of_image(connection: Connection, image_id: str) -> dict[int, str]:
    """The ids of its waiting sightings, by their rows' numbers."""
    waiting = select(inbox.c.number, inbox.c.sighting_id).where(inbox.c.image_id == image_id)
    return dict(connection.execute(waiting).all())


def remove(connection: Connection, number: int) -> bool:
    row = connection.execute(_DELETE, {"row": number}).first()
    if row and row.upload:
        uploads.discard(connection, row.upload, row.length)
    return row is not None


def depth(connection: Connection) -> Depth:
    count, length, urls = connection.execute(_DEPTH, {"now": time.time()}).one()
    return Depth(count, int(length), urls)


def lanes_after(connection: Connection, number: int) -> dict[int, str]:
    """The lanes of the next uploads, by their rows' numbers."""
    return dict(connection.execute(_UPLOADS, {"after": number}).all())


def next_url(connection: Connection, busy: Sequence[int], full_hosts: Sequence[str]) -> InboxRow | None:
    now = time.time()
    free = _SELECT.where(~IS_FILE, inbox.c.number.not_in(busy), inbox.c.lane.not_in(full_hosts))
    for is_due in (inbox.c.due_at <= now, inbox.c.due_at > now + LONGEST_WAIT):  # apart, so that each uses the index
        if row := connection.execute(free.where(is_due).order_by(inbox.c.due_at).limit(1)).first():
            return _typed(row)
    return None


def postpone(connection: Connection, number: int, seconds: float) -> None:
    later = inbox.update().values(attempts=inbox.c.attempts + 1, due_at=time.time() + seconds)
    connection.execute(later.where(inbox.c.number == number))


def _values(sighting: Sighting, record: Position | None) -> dict[str, Any]:
    return {
        "sighting_id": sighting.sighting_id,
        "due_at": time.time(),
        "sighting": sighting.model_dump(mode="json"),
        "record": record and record.model_dump(),
    }


def _typed(row: Row[Any] | None) -> InboxRow | None:
    if row is None:
        return None
    *plain, sighting, record = list(row)
    return InboxRow._make([*plain, Sighting.model_validate(sighting), record and Position.model_validate(record)])


def _host(url: str) -> str:
    with contextlib.suppress(ValueError):  # the fetcher says what is wrong with it
        return urlsplit(url).netloc.rpartition("@")[2].lower()
    return ""
