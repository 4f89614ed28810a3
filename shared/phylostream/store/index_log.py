"""The log of which image is in which group, with its index entries. Every detector's index follows it."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from phylostream.features.extraction import CODEBOOK
from phylostream.store.tables import images, index_log

PAGE = 2000  # rows

_LAST = select(func.coalesce(func.max(index_log.c.sequence), 0))
_INSERT = index_log.insert()
_AFTER = (
    select(index_log, select(images.c.codebook).where(images.c.id == index_log.c.image_id).scalar_subquery())
    .where(index_log.c.sequence > bindparam("after"))
    .order_by(index_log.c.sequence)
    .limit(PAGE)
)


class Entry(NamedTuple):
    image_id: str
    group_id: str | None  # None: the image is gone
    entries: bytes = b""


def last_sequence(connection: Connection) -> int:
    return connection.execute(_LAST).scalar_one()


def append(connection: Connection, entries: Sequence[Entry], after: int | None = None) -> range:
    """Returns their sequence numbers."""
    first = (last_sequence(connection) if after is None else after) + 1
    if entries:
        rows = [{"sequence": sequence, **entry._asdict()} for sequence, entry in enumerate(entries, first)]
        connection.execute(_INSERT, rows)
    return range(first, first + len(entries))


def replace(connection: Connection, entries: Sequence[Entry]) -> None:
    """Append, and delete all that the log said of these images before."""
    last = last_sequence(connection)
    if entries:
        earlier = index_log.delete().where(index_log.c.image_id == bindparam("image"))
        connection.execute(earlier, [{"image": entry.image_id} for entry in entries])
    append(connection, entries, after=last)


def entries_of(connection: Connection, image_id: str) -> bytes:
    own = select(index_log.c.entries).where(index_log.c.image_id == image_id).order_by(index_log.c.sequence.desc())
    return next(filter(None, connection.scalars(own).all()), b"")


def page_after(connection: Connection, sequence: int) -> dict[int, Entry]:
    """By sequence number. Entries that another codebook made would match at random, and are left out."""
    return {
        number: Entry(image_id, group_id, entries if codebook == CODEBOOK else b"")
        for number, image_id, group_id, entries, codebook in connection.execute(_AFTER, {"after": sequence})
    }
