"""Uploads, and URLs to be fetched. Each is a row from before it is acknowledged until its features are stored."""

import contextlib
import io
import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import urlsplit

from sqlalchemy import Connection, bindparam, func, select

from phylostream.errors import RejectedError
from phylostream.imaging import decoding
from phylostream.messages import Position, Receipt, Sighting
from phylostream.store.rows import AnyRow, digest
from phylostream.store.tables import IS_FILE, State, images, inbox, inbox_parts, sightings, withdrawals

PAGE = 200  # rows read at once
MAX_URLS = 10_000  # waiting, beyond which HTTP takes no more
PART_BYTES = 2**20

_INSERT, _INSERT_PART = inbox.insert().returning(inbox.c.number), inbox_parts.insert()
_PART = select(inbox_parts.c.data).where(
    inbox_parts.c.inbox_number == bindparam("row"), inbox_parts.c.start == bindparam("start")
)
_DELETE = inbox.delete().where(inbox.c.number == bindparam("row"))
_ROW = select(inbox).where(inbox.c.number == bindparam("row"))
_URLS = select(func.count()).select_from(select(inbox.c.number).where(~IS_FILE).limit(MAX_URLS).subquery())
_DEPTH = select(func.count(), func.coalesce(func.sum(inbox.c.length), 0), _URLS.scalar_subquery()).where(IS_FILE)
_UPLOADS = (
    select(inbox.c.number, inbox.c.lane)
    .where(inbox.c.number > bindparam("after"), IS_FILE)
    .order_by(inbox.c.number)
    .limit(PAGE)
)
_KNOWN = select(
    select(images.c.state).where(images.c.id == bindparam("image")).scalar_subquery().label("state"),
    select(withdrawals.c.digest).where(withdrawals.c.digest == bindparam("digest")).exists().label("withdrawn"),
    select(sightings.c.image_id).where(sightings.c.sighting_id == bindparam("id")).scalar_subquery().label("held"),
    select(inbox.c.number).where(inbox.c.sighting_id == bindparam("id")).exists().label("waiting"),
    select(inbox.c.image_id).where(inbox.c.sighting_id == bindparam("id")).scalar_subquery().label("waiting_image"),
)


class Depth(NamedTuple):
    uploads: int
    length: int  # of those uploads, in bytes
    urls: int  # counted up to MAX_URLS


def add(
    connection: Connection, sighting: Sighting, data: bytes | None, lane: str = "", record: Position | None = None
) -> Receipt:
    """Take in a file, or with None the sighting's `image_url`. A repeated sighting changes nothing."""
    sighting_id = sighting.sighting_id or uuid.uuid4().hex
    image_id = None if data is None else decoding.image_id(data)
    known = connection.execute(_KNOWN, {"image": image_id, "id": sighting_id, "digest": digest(sighting_id)}).one()
    if known.state == State.REMOVED:
        raise RejectedError("removed", "this image has been taken down")
    if known.withdrawn:
        raise RejectedError("removed", "this sighting has been removed")
    if known.held or known.waiting:
        return Receipt(image_id=known.held or known.waiting_image, sighting_id=sighting_id)
    stamps = {"sighting_id": sighting_id, "observed_at": sighting.observed_at or datetime.now(UTC)}
    values = {
        "sighting_id": sighting_id,
        "image_id": image_id,
        "length": len(data or b""),
        "lane": _host(sighting.image_url or "") if data is None else digest(lane)[:16],
        "due_at": time.time(),
        "sighting": sighting.model_copy(update=stamps).model_dump(mode="json"),
        "record": record and record.model_dump(),
    }
    number = connection.execute(_INSERT, values).scalar_one()
    file = memoryview(data or b"")
    for start in range(0, len(file), PART_BYTES):
        part = {"inbox_number": number, "start": start, "data": file[start : start + PART_BYTES]}
        connection.execute(_INSERT_PART, part)
    return Receipt(image_id=image_id, sighting_id=sighting_id)


def get(connection: Connection, number: int) -> AnyRow | None:
    return connection.execute(_ROW, {"row": number}).first()


def read_file(connection: Connection, row: AnyRow) -> bytes:
    """The file of a row that was read in the same transaction."""
    file = io.BytesIO()
    for start in range(0, row.length, PART_BYTES):
        file.write(connection.execute(_PART, {"row": row.number, "start": start}).scalar_one())
    return file.getvalue()


def remove(connection: Connection, number: int) -> bool:
    return connection.execute(_DELETE, {"row": number}).rowcount > 0


def depth(connection: Connection) -> Depth:
    uploads, length, urls = connection.execute(_DEPTH).one()
    return Depth(uploads, int(length), urls)


def uploads_after(connection: Connection, number: int) -> Sequence[AnyRow]:
    return connection.execute(_UPLOADS, {"after": number}).all()


def next_url(connection: Connection, busy: Sequence[int], full_hosts: Sequence[str]) -> AnyRow | None:
    due = select(inbox).where(~IS_FILE, inbox.c.due_at <= time.time())
    free = due.where(inbox.c.number.not_in(busy), inbox.c.lane.not_in(full_hosts))
    return connection.execute(free.order_by(inbox.c.number).limit(1)).first()


def fill(connection: Connection, row: AnyRow, data: bytes) -> None:
    """Replace a URL by the file that it gave, unless either has been removed meanwhile."""
    with contextlib.suppress(RejectedError):
        if remove(connection, row.number):
            record = row.record and Position.model_validate(row.record)
            add(connection, Sighting.model_validate(row.sighting), data, row.sighting_id, record)


def postpone(connection: Connection, number: int, seconds: float) -> None:
    later = inbox.update().values(attempts=inbox.c.attempts + 1, due_at=time.time() + seconds)
    connection.execute(later.where(inbox.c.number == number))


def _host(url: str) -> str:
    with contextlib.suppress(ValueError):  # the fetcher says what is wrong with it
        return urlsplit(url).netloc.rpartition("@")[2].lower()
    return ""
