"""The files that wait in the inbox.

They are kept in parts: drivers copy a value several times, and a whole large file would keep other writers waiting.
Parts that no row of the inbox names, yet or any more, are *loose*.
"""

import io
import time
import uuid
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from phylostream.store.database import Database, upsert
from phylostream.store.tables import loose_uploads, upload_parts

PART_BYTES = 2**20
PARTS_AT_ONCE = 4  # written or deleted in one transaction
WRITING_SECONDS = 600  # after which the process that began an upload is taken to have died

_INSERT = upload_parts.insert()
_OF_UPLOAD = upload_parts.c.upload == bindparam("key")
_PART = select(upload_parts.c.data).where(_OF_UPLOAD, upload_parts.c.start == bindparam("start"))
_DELETE = upload_parts.delete().where(_OF_UPLOAD)


@dataclass(frozen=True)
class Upload:
    key: str
    data: bytes

    @classmethod
    def of(cls, data: bytes) -> "Upload":
        return cls(uuid.uuid4().hex, data)

    @property
    def is_large(self) -> bool:
        return is_large(len(self.data))


def is_large(length: int) -> bool:
    return length > PARTS_AT_ONCE * PART_BYTES


def write_ahead(database: Database, upload: Upload) -> None:
    """Store a large file a few parts at a time, as a loose one."""
    starts = range(0, len(upload.data), PART_BYTES)
    for first in range(0, len(starts), PARTS_AT_ONCE):
        with database.write_in_turn() as connection:
            upsert(connection, loose_uploads, [{"upload": upload.key, "keep_until": time.time() + WRITING_SECONDS}])
            _write(connection, upload, starts[first : first + PARTS_AT_ONCE])


def keep(connection: Connection, upload: Upload) -> None:
    """In the transaction that adds its row to the inbox. A large one must have been written ahead."""
    if upload.is_large:
        connection.execute(loose_uploads.delete().where(loose_uploads.c.upload == upload.key))
    else:
        _write(connection, upload, range(0, len(upload.data), PART_BYTES))


def read(connection: Connection, key: str, length: int) -> bytes:
    file = io.BytesIO()
    for start in range(0, length, PART_BYTES):
        file.write(connection.execute(_PART, {"key": key, "start": start}).scalar_one())
    return file.getvalue()


def discard(connection: Connection, key: str, length: int) -> None:
    if is_large(length):
        upsert(connection, loose_uploads, [{"upload": key, "keep_until": 0}])
    else:
        connection.execute(_DELETE, {"key": key})


def next_loose(connection: Connection) -> str | None:
    return connection.scalar(select(loose_uploads.c.upload).where(loose_uploads.c.keep_until < time.time()).limit(1))


def delete_some(connection: Connection, key: str) -> None:
    """A few parts of a loose file."""
    some = select(upload_parts.c.start).where(_OF_UPLOAD).limit(PARTS_AT_ONCE).correlate(None)
    if connection.execute(_DELETE.where(upload_parts.c.start.in_(some)), {"key": key}).rowcount < PARTS_AT_ONCE:
        connection.execute(loose_uploads.delete().where(loose_uploads.c.upload == key))


def _write(connection: Connection, upload: Upload, starts: range) -> None:
    file = memoryview(upload.data)
    for start in starts:
        connection.execute(_INSERT, {"upload": upload.key, "start": start, "data": file[start : start + PART_BYTES]})
